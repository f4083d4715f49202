package core

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

// idle has n nodes, and nobody in the queue.
func idle(t *testing.T, n int) *ct.Scope {
	s := alone(t, n)
	s.WaitAdmitted(s.Pod("probe").Gang("probe").Set("size", fmt.Sprint(n)).GPUs(8), ungated)
	return s
}

func TestAGangThatFitsGoesThroughTheBarrierWithoutAGate(t *testing.T) {
	s := idle(t, 3)
	pods, hold := s.Gang("train").GPUs(8).Pods(3), s.Hold(faults.Bind, "train-1")
	s.CreatePods(pods...)
	if slices.ContainsFunc(pods, ct.Gated) {
		t.Fatal("a member has a gate")
	}
	s.WaitHeld(hold, 1)
	s.Consistently(moment, s.NoneBound("train"))
	hold.Release()
	checkWiring(s, s.WaitRunning("train", 3))
}

func TestAnIncompleteGangKeepsNoRoomAndEvictsNobody(t *testing.T) {
	s := idle(t, 2)
	pods := s.Gang("slow").GPUs(8).Priority(s.PriorityClass(100)).Pods(2)
	if s.Create(pods[0]); ct.Gated(pods[0]) {
		t.Fatal("its first pod has a gate")
	}
	s.CreatePods(s.Gang("whole").GPUs(8).Pods(2)...)
	whole := s.WaitRunning("whole", 2)
	s.WaitReason("slow", gang.Assembling, gang.ReasonMembersMissing, "1 of 2")
	s.Consistently(moment, s.Undisturbed(whole...))
	s.Must(s.NoneBound("slow")())

	s.ExitAll(whole, 0)
	s.Create(pods[1])
	checkWiring(s, s.WaitRunning("slow", 2))
}

func TestAGangWhosePodsTurnOutToDifferStillStarts(t *testing.T) {
	s := idle(t, 2)
	pods := s.Gang("train").GPUs(8).Pods(2)
	pods[1].Spec.NodeSelector[corev1.LabelHostname] = s.NodeName("n-0")
	s.CreatePods(pods...)
	s.Equal("nodes", each(s.WaitRunning("train", 2), nodeOf), []string{s.NodeName("n-1"), s.NodeName("n-0")})
}

func TestAGateIsKeptWhereItMayBeNeeded(t *testing.T) {
	s := idle(t, 2)
	one := func(name string) cluster.PodBuilder { return s.Pod(name).Gang(name).Set("size", "1").GPUs(8) }
	gated := func(what string, b cluster.PodBuilder) {
		pod := b.Pod()
		if s.Must(s.Objects.Create(t.Context(), pod, client.DryRunAll)); !ct.Gated(pod) {
			t.Errorf("%s has no gate", what)
		}
	}
	gated("a gang that does not fit", one("large").Set("size", "3"))
	gated("a pod with another gate", one("held").Edit(func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/a"}} }))
	gated("a gang with roles", one("roles").Set("roles", "worker=1"))

	runs(s, one("first"))
	s.WaitPhase("first", gang.Running)
	gated("a replacement", one("first").Name("again"))

	s.WaitAdmitted(one("next"), ungated)
	s.CreatePods(s.Gang("head").GPUs(8).Pods(2)...)
	s.WaitAdmitted(one("next").GPUs(0), ct.Gated)
}
