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
	"errors"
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
// It has to outlast a back-off of a minute, such as the Job controller's after a refused pod, and the backlog behind that.
var Patience = 4 * time.Minute

// lazyCluster starts when the first test needs it.
type lazyCluster struct {
	options cluster.Options
	once    sync.Once
	started *cluster.Cluster
	err     error
}

func (l *lazyCluster) get(t testing.TB) *cluster.Cluster {
	t.Helper()
	l.once.Do(func() { l.started, l.err = cluster.Start(context.Background(), l.options) })
	if l.err != nil {
		t.Fatalf("starting the cluster: %v", l.err)
	}
	return l.started
}

func (l *lazyCluster) stop() error {
	if l.started != nil && l.err == nil {
		return l.started.Stop()
	}
	return nil
}

var (
	shared, sharedOwn lazyCluster
	silence           = sync.OnceFunc(cluster.Silence)
)

// Main runs a package's tests. Their cluster starts when the first one needs it.
func Main(m *testing.M, o cluster.Options) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	flag.DurationVar(&Patience, "patience", Patience, "how long to wait for what a test expects")
	silence()
	shared.options, sharedOwn.options = o, o
	sharedOwn.options.OwnScheduler = true
	code := m.Run()
	if err := errors.Join(shared.stop(), sharedOwn.stop()); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		code = 1
	}
	os.Exit(code)
}

// Shared is the cluster of Main.
func Shared(t testing.TB) *cluster.Cluster {
	t.Helper()
	return shared.get(t)
}

// SharedOwnScheduler is a second cluster with the options of Main, in which
// Muster is registered in the cluster's own scheduler.
func SharedOwnScheduler(t testing.TB) *cluster.Cluster {
	t.Helper()
	return sharedOwn.get(t)
}

// Start gives a test a cluster of its own.
func Start(t testing.TB, o cluster.Options) *cluster.Cluster {
	t.Helper()
	silence()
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
