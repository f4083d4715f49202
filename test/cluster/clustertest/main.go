// Package clustertest is what the integration tests share: one cluster for a
// package, a namespace and a pool of nodes for each test, and ways to wait.
//
//	func TestMain(m *testing.M) { clustertest.Main(m, cluster.Options{}) }
//
//	func TestRuns(t *testing.T) {
//		s := clustertest.Parallel(t)
//		s.AddNodes(s.Node("n").Nodes(2)...)
//		s.Create(s.Gang("train").GPUs(8).Job(2))
//		for _, pod := range s.WaitRunning("train", 2) {
//			s.Exit(pod, 0)
//		}
//		s.WaitPhase("train", gang.Succeeded)
//	}
package clustertest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/process"
)

// Patience is how long Eventually waits. Only a failing test spends it.
var Patience = 90 * time.Second

var shared struct {
	start   func() (*cluster.Cluster, error)
	started *cluster.Cluster
}

// Main runs a package's tests. Their cluster starts when the first one needs it.
func Main(m *testing.M, o cluster.Options) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	flag.DurationVar(&Patience, "patience", Patience, "how long to wait for what a test expects")
	cluster.Silence()
	shared.start = sync.OnceValues(func() (_ *cluster.Cluster, err error) {
		shared.started, err = cluster.Start(context.Background(), o)
		return shared.started, err
	})
	code := m.Run()
	if shared.started != nil {
		if err := shared.started.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "FAIL:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// Shared is the cluster of Main.
func Shared(t testing.TB) *cluster.Cluster {
	t.Helper()
	c, err := shared.start()
	if err != nil {
		t.Fatalf("starting the cluster: %v", err)
	}
	return c
}

// Start gives a test a cluster of its own.
func Start(t testing.TB, o cluster.Options) *cluster.Cluster {
	t.Helper()
	c, err := cluster.Start(t.Context(), o)
	if err != nil {
		t.Fatalf("starting a cluster: %v", err)
	}
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Eventually waits until check returns nil, and fails with its last error after Patience.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := process.Poll(t.Context(), Patience, func(context.Context) error { return check() }); err != nil {
		t.Fatal(err)
	}
}

// Consistently fails as soon as check returns an error within d.
func Consistently(t testing.TB, d time.Duration, check func() error) {
	t.Helper()
	started := time.Now()
	for range time.Tick(100 * time.Millisecond) {
		last := time.Since(started) >= d
		if err := check(); err != nil {
			t.Fatalf("after %s: %v", time.Since(started).Round(time.Millisecond), err)
		}
		if last {
			return
		}
	}
}
