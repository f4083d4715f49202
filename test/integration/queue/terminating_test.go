package queue_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

const longGrace = 10 * time.Minute

// deleteSlowly runs a pod that fills a node, and leaves it terminating.
func (s scene) deleteSlowly(b cluster.PodBuilder) *corev1.Pod {
	s.T.Helper()
	pod := b.GPUs(8).IgnoreSIGTERM(longGrace).Pods(1)[0]
	s.CreatePods(pod)
	pod = s.WaitPod(pod.Name, clustertest.Running)
	s.WaitLogged(pod)
	s.Must(s.Objects.Delete(s.T.Context(), pod))
	return pod
}

func TestASlowExitIdlesNoOtherNode(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]func(*clustertest.Scope, string) cluster.PodBuilder{
		"unlabelled": (*clustertest.Scope).Pod, "member": (*clustertest.Scope).Gang,
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t, 2)
			slow := s.deleteSlowly(kind(s.Scope, "slow"))
			s.Enqueue(s.Gang("head").GPUs(8), 2, gang.ReasonNoRoom)
			s.Enqueue(s.Gang("long").GPUs(1).Set("max-runtime", "11m"), 1, gang.ReasonBehindOthers)
			s.ExitAll(s.Run(s.Gang("short").GPUs(1).Set("max-runtime", "1m"), 1), 0)
			s.Exit(slow, 143)
			s.WaitRunning("head", 2)
		})
	}
}

func TestAnOverduePodIsNotCountedOn(t *testing.T) {
	s := serial(t, 2)
	slow := s.deleteSlowly(s.Pod("slow"))
	s.Enqueue(s.Gang("head").GPUs(8), 2, gang.ReasonNoRoom)
	s.Enqueue(s.Gang("long").GPUs(1), 1, gang.ReasonBehindOthers)
	s.Muster.Advance(longGrace + 2*time.Minute)
	s.WaitRunning("long", 1)
	s.Exit(slow, 143)
}
