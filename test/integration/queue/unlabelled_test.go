package queue_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

func TestAPreemptorGetsTheRoomThatItCleared(t *testing.T) {
	inBoth(t, 4, func(s scene) {
		var low []*corev1.Pod
		for i := range 4 {
			low = append(low, s.Run(s.Gang(fmt.Sprint("low-", i)).GPUs(8), 1)...)
		}
		pending := s.Pod("pending").GPUs(8).Pods(4)
		s.CreatePods(pending...)
		for _, pod := range pending {
			s.WaitPod(pod.Name, unschedulable("Insufficient"))
		}

		urgent := s.Run(s.urgent(), 1)
		spared := slices.DeleteFunc(low, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == urgent[0].Spec.NodeName })
		s.Equal("gangs on other nodes", len(spared), 3)
		s.Consistently(aWhile, s.Undisturbed(spared...))
	})
}

// While one member's bind call is held, its scheduler has chosen all four nodes, and the API server knows of none.
func TestAGangAndUnlabelledPodsNeverShareGPUs(t *testing.T) {
	inBoth(t, 4, func(s scene) {
		last := s.Hold(faults.Bind, "train-3")
		s.CreatePods(s.Gang("train").GPUs(8).Pods(4)...)
		s.WaitHeld(last, 1)
		others := s.Pod("other").GPUs(8).Pods(2)
		s.CreatePods(others...)
		for _, pod := range others {
			pod = s.WaitPod(pod.Name, func(pod *corev1.Pod) bool { return clustertest.Bound(pod) || unschedulable("")(pod) })
			s.Equal("the node of "+pod.Name, pod.Spec.NodeName, "")
		}
		last.Release()
		members := s.WaitRunning("train", 4)
		s.Equal("bound pods", len(clustertest.Where(s.Pods(), clustertest.Bound)), len(members))
	})
}

// The notebooks come at once, so the later ones are scheduled before Muster has seen the first bound.
func TestNotebooksLeaveWholeNodes(t *testing.T) {
	inBoth(t, 4, func(s scene) {
		notebooks := s.Pod("notebook").GPUs(1).Request(corev1.ResourceCPU, "4").Pods(6)
		s.CreatePods(notebooks...)
		for i, pod := range notebooks {
			notebooks[i] = s.WaitPod(pod.Name, clustertest.Running)
		}
		if nodes := s.nodesOf(notebooks); len(slices.Compact(slices.Clone(nodes))) > 1 {
			s.T.Fatalf("the notebooks are on %v", nodes)
		}
		s.Run(s.Gang("large").GPUs(8), 3)
	})
}
