package queue_test

import (
	"testing"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

// A pod with a nodeName gets past every scheduler.
func TestAGangWhoseClearedRoomWasTakenEvictsNoMore(t *testing.T) {
	s := serial(t, 2)
	spared := s.Run(s.Gang("spared").GPUs(8).Priority(s.PriorityClass(50)), 1)
	victim := s.Run(s.Gang("victim").GPUs(8).IgnoreSIGTERM(longGrace), 1)[0]
	s.WaitLogged(victim)
	s.Enqueue(s.urgent(), 1, gang.ReasonPreempting)
	s.WaitPod(victim.Name, clustertest.Stopping)
	s.Create(s.Pod("intruder").GPUs(8).On(victim.Spec.NodeName).Pod())
	s.WaitReason("urgent", gang.Queued, gang.ReasonNoRoom, "evicts no more")
	s.Exit(victim, 143)
	s.Consistently(aWhile, s.Undisturbed(spared...))

	s.Must(s.Muster.Restart(t.Context()))
	s.Enqueue(s.Gang("witness").GPUs(8), 1, gang.ReasonNoRoom)
	s.Consistently(aWhile, s.Undisturbed(spared...))

	cleared := s.Node("n").Node()
	cleared.Name = victim.Spec.NodeName
	s.Patch(cleared, func() { cleared.Spec.Unschedulable = true })
	s.expectOn(s.WaitRunning("urgent", 1), "n-0")
}
