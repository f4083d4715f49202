package queue_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestPriorityAndThenLeastWorkGoFirst(t *testing.T) {
	s := parallel(t, 1)
	// The oldest gang of a namespace with no history would not be deferred.
	s.ExitAll(s.Run(s.Gang("history").GPUs(8), 1), 0)
	s.WaitPhase("history", gang.Succeeded)
	busy := s.Run(s.Gang("busy").GPUs(8).Priority(s.PriorityClass(100)), 1)
	s.Enqueue(s.Gang("head").GPUs(8), 1, gang.ReasonNoRoom)
	s.Enqueue(s.Gang("long").GPUs(8).Set("max-runtime", "10h"), 1, gang.ReasonNoRoom)
	s.Enqueue(s.Gang("short").GPUs(8).Set("max-runtime", "1h"), 1, gang.ReasonNoRoom)
	s.expectOrder("head", "short", "long")
	s.Enqueue(s.Gang("urgent").GPUs(8).Priority(s.PriorityClass(100)), 1, gang.ReasonNoRoom)
	s.ExitAll(busy, 0)
	s.ExitAll(s.WaitRunning("urgent", 1), 0)
	s.WaitRunning("short", 1)
}

func TestAgeingReordersButNeverPreempts(t *testing.T) {
	s := serial(t, 1)
	s.RestartWith("--priority-ageing=3600000") // 1,000 a second
	busy := s.Run(s.Gang("busy").GPUs(8).Priority(s.PriorityClass(100)), 1)
	s.Enqueue(s.Gang("old").GPUs(8), 1, gang.ReasonNoRoom)
	s.Consistently(aWhile, s.Undisturbed(busy...))
	s.Enqueue(s.Gang("new").GPUs(8).Priority(s.PriorityClass(100)), 1, gang.ReasonNoRoom)
	s.expectOrder("old", "new")
	s.ExitAll(busy, 0)
	s.WaitRunning("old", 1)
}

func TestFairShareGoesByWeight(t *testing.T) {
	s := serial(t, 3)
	other := scene{clustertest.NewScope(t, s.Cluster)}
	s.RestartWith("--namespace-weight=" + other.Namespace + "=2")
	guest := func(name string) cluster.PodBuilder {
		return other.Gang(name).GPUs(8).Select(clustertest.PoolLabel, s.Namespace)
	}
	s.Run(s.Gang("mine").GPUs(8), 1)
	other.Run(guest("theirs"), 1)
	filler := s.Pod("filler").GPUs(8).Pod()
	s.Create(filler)
	s.WaitPod("filler", clustertest.Running)
	s.Enqueue(s.Gang("earlier").GPUs(8), 1, gang.ReasonNoRoom)
	other.Enqueue(guest("later"), 1, gang.ReasonNoRoom)
	s.Delete(filler)
	other.WaitRunning("later", 1)
}

func TestCapHoldsANamespaceAndNobodyElse(t *testing.T) {
	s := serial(t, 2)
	other := scene{clustertest.NewScope(t, s.Cluster)}
	s.RestartWith("--namespace-cap="+s.Namespace+":nvidia.com/gpu=8", "--autoscaler-delay=1ms")
	first := s.Run(s.Gang("first").GPUs(4), 2)
	s.Enqueue(s.Gang("second").GPUs(4), 1, gang.ReasonNamespaceCap, "over its cap of 8")
	s.Enqueue(s.Gang("huge").GPUs(8), 2, gang.ReasonNamespaceCap, "its 16 nvidia.com/gpu alone would exceed the cap of 8")
	other.Run(other.Gang("guest").GPUs(8).Select(clustertest.PoolLabel, s.Namespace), 1)
	if !clustertest.Gated(s.Members("second")[0]) {
		t.Error("a gang that waits for its cap was shown to the autoscaler")
	}
	s.ExitAll(first, 0)
	s.WaitRunning("second", 1)
}

func TestAutoscalerSeesAGangThatStillBindsWhole(t *testing.T) {
	s := serial(t, 1)
	s.RestartWith("--autoscaler-delay=100ms")
	s.KeepGates()
	s.CreatePods(s.Gang("partial").Set("size", "2").Pods(1)...)
	inHours := func(n int) string { return fmt.Sprintf("CRON_TZ=UTC 0 %d * * *", (s.Muster.Now().UTC().Hour()+n)%24) }
	s.Enqueue(s.Gang("nightly").GPUs(8).Set("start", inHours(6)).Set("stop", inHours(12)), 2, gang.ReasonOutsideWindow)
	s.Submit(s.Gang("wide").GPUs(8), 3)
	s.WaitMembers("wide", 3, unschedulable(""))
	s.AddNodes(s.Node("more").Node())
	s.WaitReason("wide", gang.Queued, "", "2 of 3 pods fit")
	s.Consistently(aWhile, s.NoneBound("wide"))
	s.AddNodes(s.Node("last").Node())
	s.WaitRunning("wide", 3)
	if !clustertest.Gated(s.Members("partial")[0]) {
		t.Error("a gang that lacks members was shown to the autoscaler")
	}
	s.Equal("gated pods of a gang outside its window", len(clustertest.Where(s.Members("nightly"), clustertest.Gated)), 2)
}

func TestAPoolWithoutNodesIsAskedForSomeByAFewGangs(t *testing.T) {
	s := serial(t, 0)
	const gangs, size, asking = 6, 16, 3
	for i := range gangs {
		s.CreatePods(s.Gang(fmt.Sprint("gang", i)).GPUs(1).Pods(size)...)
	}
	s.CreatePods(s.Gang("other").GPUs(2).Pods(1)...)
	for i := range gangs {
		s.WaitPhase(fmt.Sprint("gang", i), gang.Queued)
	}
	seen := func() error {
		if n := len(clustertest.Where(s.Pods(), unschedulable(""))); n != asking*size+1 {
			return fmt.Errorf("an autoscaler sees %d pods", n)
		}
		return nil
	}
	s.Eventually(seen)
	s.Consistently(aWhile, seen)
	s.WithNodes(13)
	for i := range gangs {
		pod := s.WaitRunning(fmt.Sprint("gang", i), size)[0]
		s.Equal("what autoscalers are told", pod.Annotations["karpenter.sh/do-not-disrupt"]+" "+pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"], "true false")
	}
}

func TestWaitersShowPositionShortfallAndEstimateAndThenRest(t *testing.T) {
	s := serial(t, 2)
	s.Run(s.Gang("busy").GPUs(6).Set("max-runtime", "2h"), 2)
	started := s.WaitPhase("busy", gang.Running).State.Started
	s.Enqueue(s.Gang("next").GPUs(8).Set("max-runtime", "1h"), 2, gang.ReasonNoRoom, "0 of 2 pods fit: short of 16 nvidia.com/gpu")
	s.Enqueue(s.Gang("last").GPUs(8).Set("max-runtime", "1h"), 2, gang.ReasonNoRoom)
	versions := map[*corev1.ConfigMap]string{}
	for i, name := range []string{"next", "last"} {
		s.WaitRecord(name, func(r *gang.Record) error {
			if want := started.Add(time.Duration(2+i) * time.Hour); r.Position != i+1 || r.NextStart.Sub(want).Abs() > time.Minute {
				return fmt.Errorf("position %d and start %v, want %d and %v", r.Position, r.NextStart, i+1, want)
			}
			return nil
		})
		record := &corev1.ConfigMap{}
		record.Namespace, record.Name = s.Namespace, gang.RecordName(name)
		s.Refresh(record)
		versions[record] = record.ResourceVersion
	}
	s.Muster.Advance(10 * time.Minute)
	backfill := s.Run(s.Gang("backfill").GPUs(1).Set("max-runtime", "10m"), 1)
	// Its limit is tight, so it changes no estimate.
	s.Muster.Advance(5 * time.Minute)
	s.ExitAll(backfill, 0)
	s.WaitPhase("backfill", gang.Succeeded)
	for record, version := range versions {
		if s.Refresh(record); record.ResourceVersion != version {
			t.Errorf("%s was written again with nothing new to say", record.Name)
		}
	}
}
