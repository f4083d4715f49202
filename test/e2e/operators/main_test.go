//go:build e2e

// Package operators runs examples/operators under the real controllers, in the
// default install, on simulated nodes. It needs root for its sandbox.
package operators

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/operator"
	"github.com/muster/muster/test/cluster/process"
	"github.com/muster/muster/test/e2e/rig"
)

// selected are the operators that the variable OPERATORS names.
var selected []*operator.Operator

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "operators:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	if selected, err = operator.Select(cmp.Or(os.Getenv("OPERATORS"), "jobset,lws")); err != nil {
		return 0, err
	}
	if process.Sandboxed() {
		bin, err := filepath.Abs("testdata/bin")
		if err == nil {
			clustertest.Main(m, cluster.Options{Path: []string{bin}})
		}
		return 0, err
	}
	ctx := context.Background()
	controlPlane, err := binaries.ControlPlane(ctx, "", os.Stderr)
	if err != nil {
		return 0, err
	}
	if _, err := binaries.Build(ctx, "./cmd/muster", os.Stderr); err != nil {
		return 0, err
	}
	if err := operator.Build(ctx, selected...); err != nil {
		return 0, err
	}
	return rig.Reexec("KUBE_BIN_DIR=" + controlPlane)
}

var (
	starting sync.Mutex
	daemons  = map[*operator.Operator]*process.Daemon{}
)

// with gives a parallel test its scope. Each operator is installed when it is first needed, and so after Muster has started.
func with(t *testing.T, operators ...*operator.Operator) *scope {
	t.Helper()
	for _, o := range operators {
		if !slices.Contains(selected, o) {
			t.Skipf("OPERATORS does not name %s", o.Name)
		}
	}
	s := &scope{clustertest.Parallel(t)}
	starting.Lock()
	defer starting.Unlock()
	for _, o := range operators {
		if daemons[o] == nil {
			daemon, err := o.Start(context.Background(), s.ControlPlane, []string{"HTTP_PROXY=" + dashboard().URL})
			s.Must(err)
			daemons[o] = daemon
		}
		daemon := daemons[o]
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("the end of the log of %s:\n%s", o.Name, daemon.Tail(8))
			}
		})
	}
	return s
}

// finishedRayJobs has the IDs of the jobs that dashboard reports as done.
var finishedRayJobs sync.Map

// dashboard answers for every Ray head, which KubeRay reaches through it as a proxy.
var dashboard = sync.OnceValue(func() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := "RUNNING"
		if _, done := finishedRayJobs.Load(path.Base(r.URL.Path)); done {
			status = "SUCCEEDED"
		}
		fmt.Fprintf(w, `{"status": %q, "stopped": true}`, status)
	}))
})
