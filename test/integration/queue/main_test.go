// Package queue_test tries the queue and placement on the real kube-scheduler.
package queue_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestMain(m *testing.M) {
	clustertest.Main(m, cluster.Options{FakeClock: true, PatientFilter: true})
}

// aWhile is how long a test watches for something that must not happen.
const aWhile = 1500 * time.Millisecond

type scene struct{ *clustertest.Scope }

// parallel has a pool of nodes with 8 GPUs, named n-0 and up.
func parallel(t *testing.T, nodes int) scene { return scene{clustertest.Parallel(t).WithNodes(nodes)} }

// inBoth runs a test in both ways of registering. Unlabelled pods take another path in each.
func inBoth(t *testing.T, nodes int, test func(scene)) {
	t.Parallel()
	for name, parallel := range map[string]func(*testing.T) *clustertest.Scope{"bundled": clustertest.Parallel, "own": clustertest.ParallelOwnScheduler} {
		t.Run(name, func(t *testing.T) { test(scene{parallel(t).WithNodes(nodes)}) })
	}
}

// serial is for a test that moves the clock or sets flags.
func serial(t *testing.T, nodes int) scene {
	c := clustertest.Shared(t)
	t.Cleanup(func() {
		c.Muster.Kill()
		c.Muster.ResetClock()
		if err := c.Muster.Start(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return scene{clustertest.SerialIn(t, c).WithNodes(nodes)}
}

// expectOn compares the nodes of some pods, by their short names.
func (s scene) expectOn(pods []*corev1.Pod, want string) {
	s.T.Helper()
	if got := strings.Join(s.nodesOf(pods), " "); got != want {
		s.T.Fatalf("%s and its siblings are on %s, want %s", pods[0].Name, got, want)
	}
}

func (s scene) nodesOf(pods []*corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, strings.TrimPrefix(pod.Spec.NodeName, s.NodeName("")))
	}
	return names
}

// expectOrder waits until some gangs have rising positions. Other tests' gangs may lie between them.
func (s scene) expectOrder(names ...string) {
	s.T.Helper()
	s.Eventually(func() error {
		last := 0
		for _, name := range names {
			r, err := s.Record(name)
			if err != nil {
				return err
			}
			if r.Position <= last {
				return fmt.Errorf("%s has position %d, and the one before it %d", name, r.Position, last)
			}
			last = r.Position
		}
		return nil
	})
}

// unschedulable is the state of a pod for which kube-scheduler found no node, and said some text.
func unschedulable(text string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable && strings.Contains(c.Message, text)
		})
	}
}
