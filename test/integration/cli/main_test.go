// Package cli runs the muster command against a real control plane.
package cli

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
)

func TestMain(m *testing.M) {
	clustertest.Main(m, cluster.Options{Flags: []string{"--leader-elect", "--leader-elect-namespace=" + cluster.Namespace}})
}

// shell runs the command as one user.
type shell struct {
	*clustertest.Scope
	program string
	// flags go after the arguments, and before any command.
	flags      []string
	kubeconfig string
	// user and client are a researcher's.
	user   string
	client kubernetes.Interface
}

func admin(s *clustertest.Scope) shell {
	return shell{Scope: s, program: s.Muster.Binary, kubeconfig: s.Kubeconfig, flags: []string{"-n", s.Namespace}}
}

// researcher may do only this to these resources, and only in the scope's namespace.
func researcher(s *clustertest.Scope, verbs []string, resources ...string) shell {
	s.T.Helper()
	name := fmt.Sprint(s.Namespace, "-", len(verbs), "-", len(resources))
	meta := metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
	s.Create(
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"", "batch", "apps"}, Verbs: verbs, Resources: resources}}},
		&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}}},
	)
	config, err := s.User(name)
	s.Must(err)
	client, err := kubernetes.NewForConfig(config)
	s.Must(err)
	s.Eventually(func() error {
		_, err := client.CoreV1().Pods(s.Namespace).List(s.T.Context(), metav1.ListOptions{})
		return err
	})
	sh := admin(s)
	sh.user, sh.client, sh.kubeconfig = name, client, filepath.Join(s.T.TempDir(), "kubeconfig")
	s.Must(controlplane.WriteKubeconfig(sh.kubeconfig, config))
	return sh
}

var reading = []string{"get", "list", "watch"}

// output is written by the command while the test reads it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type run struct {
	shell
	cmd         *exec.Cmd
	out, errOut output
	done        chan struct{}
}

func (sh shell) start(args ...string) *run {
	sh.T.Helper()
	end := slices.Index(append(slices.Clip(args), "--"), "--")
	r := &run{shell: sh, cmd: exec.CommandContext(sh.T.Context(), sh.program, slices.Concat(args[:end], sh.flags, args[end:])...), done: make(chan struct{})}
	r.cmd.Env = append(os.Environ(), "KUBECONFIG="+sh.kubeconfig, "GORACE=atexit_sleep_ms=0", "TZ=UTC")
	r.cmd.Stdout, r.cmd.Stderr = &r.out, &r.errOut
	sh.Must(r.cmd.Start())
	go func() {
		defer close(r.done)
		_ = r.cmd.Wait() // exits reads the code.
	}()
	return r
}

func (r *run) String() string {
	return fmt.Sprintf("%s\nstdout:\n%sstderr:\n%s", strings.Join(r.cmd.Args[1:], " "), &r.out, &r.errOut)
}

// killedBySignal is the exit code that package os gives for that.
const killedBySignal = -1

func (r *run) exits(code int) *run {
	r.T.Helper()
	r.Eventually(func() error {
		select {
		case <-r.done:
			return nil
		default:
			return fmt.Errorf("still running: %s", r)
		}
	})
	if got := r.cmd.ProcessState.ExitCode(); got != code {
		r.T.Fatalf("exit code %d, want %d: %s", got, code, r)
	}
	return r
}

func (sh shell) succeeds(args ...string) *run {
	sh.T.Helper()
	return sh.start(args...).exits(0)
}

func (sh shell) fails(args ...string) *run {
	sh.T.Helper()
	return sh.start(args...).exits(1)
}

// matches looks for the patterns in order. In a pattern, a space stands for any run of spaces.
func (r *run) matches(text *output, patterns []string) error {
	rest := text.String()
	for _, pattern := range patterns {
		at := regexp.MustCompile("(?m)" + strings.ReplaceAll(pattern, " ", " +")).FindStringIndex(rest)
		if at == nil {
			return fmt.Errorf("no match, in its turn, for %q: %s", pattern, r)
		}
		rest = rest[at[1]:]
	}
	return nil
}

func (r *run) prints(patterns ...string) *run {
	r.T.Helper()
	r.Must(r.matches(&r.out, patterns))
	return r
}

func (r *run) notes(patterns ...string) *run {
	r.T.Helper()
	r.Must(r.matches(&r.errOut, patterns))
	return r
}

func (r *run) printsExactly(want string) *run {
	r.T.Helper()
	if r.out.String() != want {
		r.T.Fatalf("want %q: %s", want, r)
	}
	return r
}

// shows runs a command again and again, until it prints the patterns.
func (sh shell) shows(args []string, patterns ...string) {
	sh.T.Helper()
	sh.Eventually(func() error {
		r := sh.succeeds(args...)
		return r.matches(&r.out, patterns)
	})
}

// awaits is prints for a command that still runs.
func (r *run) awaits(patterns ...string) {
	r.T.Helper()
	r.Eventually(func() error { return r.matches(&r.out, patterns) })
}

func (r *run) awaitsNote(patterns ...string) {
	r.T.Helper()
	r.Eventually(func() error { return r.matches(&r.errOut, patterns) })
}
