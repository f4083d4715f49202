//go:build e2e

package operators

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/operator"
)

func TestALeaderWorkerSetRollsGroupByGroup(t *testing.T) {
	s := with(t, operator.LeaderWorkerSet)
	s.WithNodes(4)
	o := s.submit(s.set(s.example("leaderworkerset", "serve"), "spec.replicas", "2"))
	before := slices.Concat(s.waitWhole("serve-0", 2), s.waitWhole("serve-1", 2))
	s.waitCondition(o, "Available")
	neverStarted := s.bystander()

	s.jsonPatch(o, "[{op: replace, path: /spec/leaderWorkerTemplate/workerTemplate/spec/containers/0/image, value: my/server:2}]")
	s.Eventually(func() error {
		running := clustertest.Where(s.Pods(), clustertest.Running)
		if len(running) < 2 {
			t.Fatalf("only %d pods serve", len(running))
		}
		if updated := clustertest.Where(running, func(p *corev1.Pod) bool { return p.Spec.Containers[0].Image == "my/server:2" }); len(updated) < 4 {
			return fmt.Errorf("%d pods are updated", len(updated))
		}
		return nil
	})
	s.waitWhole("serve-0", 2, before...)
	s.waitWhole("serve-1", 2, before...)
	neverStarted()
}

func TestALeaderWorkerSetScales(t *testing.T) {
	s := with(t, operator.LeaderWorkerSet)
	s.WithNodes(5)
	o := s.submit(s.example("leaderworkerset", "serve"))
	first := s.waitWhole("serve-0", 2)

	s.jsonPatch(o, "[{op: replace, path: /spec/replicas, value: 3}]")
	s.Eventually(func() error {
		if n := len(clustertest.Where(s.Pods(), clustertest.Running)); n != 4 || len(s.Pods()) != 6 {
			return fmt.Errorf("%d pods run", n)
		}
		return nil
	})
	s.Consistently(time.Second, func() error {
		if n := len(clustertest.Where(s.Pods(), clustertest.Bound)); n != 4 {
			return fmt.Errorf("%d pods are bound", n)
		}
		return nil
	})

	s.jsonPatch(o, "[{op: replace, path: /spec/replicas, value: 1}]")
	s.Create(s.Gang("next").GPUs(8).Job(3))
	s.WaitRunning("next", 3)
	s.Must(s.Undisturbed(first...)())
}

func TestWorkersThatWaitForTheirLeaderHaveRoom(t *testing.T) {
	s := with(t, operator.LeaderWorkerSet)
	s.WithNodes(1)
	s.submit(s.set(s.example("leaderworkerset", "serve"), "spec.startupPolicy", "LeaderReady"))
	s.WaitPhase("serve-0", gang.Queued)
	s.Consistently(time.Second, s.NoneBound("serve-0"))
	s.AddNodes(s.Node("second").Nodes(1)...)
	before := s.waitWhole("serve-0", 2)

	neverStarted := s.bystander()
	s.Exit(before[1], 1)
	s.waitWhole("serve-0", 2, before...)
	neverStarted()
}

func TestAGroupCanChangeItsSize(t *testing.T) {
	s := with(t, operator.LeaderWorkerSet)
	s.WithNodes(3)
	o := s.submit(s.example("leaderworkerset", "serve"))
	before := s.waitWhole("serve-0", 2)
	s.jsonPatch(o, "[{op: replace, path: /spec/leaderWorkerTemplate/size, value: 3}]")
	s.waitWhole("serve-0", 3, before...)
}
