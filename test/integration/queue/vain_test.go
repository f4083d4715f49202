package queue_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

// A pod with a nodeName gets past every scheduler.
func TestAGangWhoseClearedRoomWasTakenEvictsNoMore(t *testing.T) {
	s := serial(t, 2)
	spared := s.run(s.Gang("spared").GPUs(8).Priority(s.PriorityClass(50)), 1)
	victim := s.run(slowToExit(s.Gang("victim").GPUs(8)), 1)[0]
	s.waitUntilDeaf(victim)
	s.enqueue(s.urgent(), 1, gang.ReasonPreempting)
	s.WaitPod(victim.Name, clustertest.Stopping)
	s.Create(s.Pod("intruder").GPUs(8).On(victim.Spec.NodeName).Pod())
	s.WaitReason("urgent", gang.Queued, gang.ReasonNoRoom, "evicts no more")
	s.Exit(victim, 143)
	s.Consistently(aWhile, s.Undisturbed(spared...))

	s.Must(s.Muster.Restart(t.Context()))
	s.enqueue(s.Gang("witness").GPUs(8), 1, gang.ReasonNoRoom)
	s.Consistently(aWhile, s.Undisturbed(spared...))

	cleared := s.Node("n").Node()
	cleared.Name = victim.Spec.NodeName
	s.Patch(cleared, func() { cleared.Spec.Unschedulable = true })
	s.expectOn(s.WaitRunning("urgent", 1), "n-0")
}

// The Job controller waits 10 s before it replaces a deleted pod, and the test's clock makes that a minute.
func TestTheHeadKeepsItsRoomUntilItsJobReplacesItsPods(t *testing.T) {
	s := serial(t, 1)
	small := s.run(s.Gang("small").GPUs(1), 1)
	s.enqueue(s.Gang("head").GPUs(8), 1, gang.ReasonNoRoom)
	s.enqueue(s.Gang("later").GPUs(1), 1, gang.ReasonBehindOthers)

	s.Delete(s.Members("head")[0])
	s.WaitReason("head", gang.Assembling, gang.ReasonMembersMissing)
	s.Muster.Advance(time.Minute)
	s.ExitAll(small, 0)
	s.WaitRunning("head", 1)
	s.Must(s.NoneBound("later")())
}

func TestTheHeadKeepsItsRoomWhileOtherPodsComeAndGo(t *testing.T) {
	inBoth(t, 2, func(s scene) {
		var running []*corev1.Pod
		for i := range 6 {
			name := fmt.Sprint("small-", i)
			s.CreatePods(s.Gang(name).GPUs(1).Pods(1)...)
			running = append(running, s.WaitRunning(name, 1)...)
		}
		s.enqueue(s.Gang("head").GPUs(8), 2, gang.ReasonNoRoom)
		s.enqueue(s.Gang("later").GPUs(1), 1, gang.ReasonBehindOthers)

		own := s.Members("head")[0]
		s.Delete(own)
		s.WaitMembers("head", 2, func(pod *corev1.Pod) bool { return pod.UID != own.UID && clustertest.Waits(pod) })
		for _, pod := range slices.Backward(running) {
			s.Must(s.NoneBound("later")())
			s.Delete(pod)
			s.WaitMembers(pod.Annotations[gang.AnnotationGang], 0, clustertest.Exists)
		}
		s.WaitRunning("head", 2)
		s.Must(s.NoneBound("later")())
	})
}
