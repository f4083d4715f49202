package core

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

var bindings = faults.Request{Verb: "create", Resource: "pods/binding"}

func ungating(pod string) faults.Request {
	return faults.Request{Verb: "patch", Resource: "pods", Name: pod}
}

func oneAfterTheOther(s *ct.Scope) {
	const size = 4
	s.AddNodes(s.Node("n").Nodes(size)...)
	a, b := s.Gang("a").GPUs(8).Pods(size), s.Gang("b").GPUs(8).Pods(size)
	for i := range size {
		s.Create(a[i], b[i])
	}
	first, second := "a", "b"
	s.Eventually(func() error {
		if first, second = second, first; s.NoneBound(first)() == nil {
			return errors.New("neither gang is bound")
		}
		return nil
	})
	members := s.WaitRunning(first, size)
	s.WaitReason(second, gang.Queued, gang.ReasonNoRoom)

	s.ExitAll(members[1:], 0)
	s.WaitMembers(first, size-1, ct.Ended)
	s.Consistently(moment, s.NoneBound(second))
	s.Exit(members[0], 0)
	s.WaitPhase(first, gang.Succeeded)

	members = s.WaitRunning(second, size)
	checkWiring(s, members)
	s.ExitAll(members, 0)
	s.WaitPhase(second, gang.Succeeded)
}

func TestInterleavedGangsRunOneAfterTheOther(t *testing.T) { oneAfterTheOther(ct.Parallel(t)) }

func TestOwnSchedulerRunsGangsOneAfterTheOther(t *testing.T) {
	oneAfterTheOther(ct.ParallelOwnScheduler(t))
}

func TestPlansThatExpire(t *testing.T) {
	ct.Serial(t).RestartWith("--barrier-timeout=" + shortBarrier.String())
	t.Run("nobody is bound until all have arrived", nobodyIsBoundUntilAllHaveArrived)
	t.Run("a refused gang says so and starts later", refusedGangSaysSoAndStartsLater)
}

func nobodyIsBoundUntilAllHaveArrived(t *testing.T) {
	s := ct.Parallel(t).WithNodes(3)
	late := s.Hold(faults.Bind, "train-2")
	pods := s.Gang("train").GPUs(8).Pods(3)
	s.CreatePods(pods...)
	s.WaitHeld(late, 1)
	// The barrier times out, which releases the others and deletes nobody.
	s.Eventually(func() error {
		s.Must(s.NoneBound("train")())
		if len(s.Events(gang.ReasonSchedulerRefused)) == 0 {
			return errors.New("the barrier has not timed out")
		}
		return nil
	})
	late.Release()
	members := s.WaitRunning("train", 3)
	s.Equal("pods", each(members, uidOf), each(pods, uidOf))
	s.Equal("the first Binding", s.Muster.API.Exchanges(faults.Request{Resource: bindings.Resource, Namespace: s.Namespace})[0].Name, members[0].Name)
}

// takeHostBeforeFilter lets one member reach the barrier, and gives the other's host away before it is ungated.
func takeHostBeforeFilter(s *ct.Scope) *corev1.Pod {
	s.KeepGates()
	late, early := s.Inject(faults.Rule{Match: ungating("train-1"), Hold: true}), s.Hold(faults.Bind, "train-0")
	s.CreatePods(s.Gang("train").GPUs(8).Pods(2)...)
	taken := s.WaitHeld(early, 1)[0].Nodes[0]
	early.Release()
	thief := runs(s, s.Pod("thief").GPUs(1).On(s.Nodes[1-slices.Index(s.Nodes, taken)]))
	late.Lift()
	return thief
}

// takeHostBeforeBind gives a host away when kube-scheduler has already assumed both members.
func takeHostBeforeBind(s *ct.Scope) *corev1.Pod {
	all := s.Hold(faults.Bind, "train")
	s.CreatePods(s.Gang("train").GPUs(8).Pods(2)...)
	s.WaitHeld(all, 2)
	thief := runs(s, s.Pod("thief").GPUs(1).On(s.Nodes[1]))
	s.WaitReason("train", gang.Queued, gang.ReasonNoRoom)
	all.Release()
	return thief
}

func TestHostTakenBetweenPlanAndBindLeavesNoMemberBound(t *testing.T) {
	t.Parallel()
	for name, take := range map[string]func(*ct.Scope) *corev1.Pod{"before the filter": takeHostBeforeFilter, "before the bind": takeHostBeforeBind} {
		t.Run(name, func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(2)
			thief := take(s)
			s.WaitReason("train", gang.Queued, gang.ReasonNoRoom, "1 of 2 pods fit")
			s.Consistently(moment, s.NoneBound("train"))

			s.AddNodes(s.Node("spare").Node())
			members := s.WaitRunning("train", 2)
			checkWiring(s, members)
			if slices.Contains(each(members, nodeOf), nodeOf(thief)) {
				t.Errorf("a member shares %s with the pod that took it", nodeOf(thief))
			}
			s.Must(s.Undisturbed(thief)())
		})
	}
}

func TestMemberDeletedAtTheBarrierLeavesNoneBound(t *testing.T) {
	s := ct.Parallel(t).WithNodes(3)
	late := s.Hold(faults.Bind, "train-2")
	pods := s.Gang("train").GPUs(8).Pods(3)
	for rank, pod := range pods {
		pod.Annotations[gang.KeyRank] = fmt.Sprint(rank)
		s.Create(pod.DeepCopy())
	}
	s.WaitHeld(late, 1)
	s.Delete(pods[1])
	// The record may still say that rank 2 has yet to come.
	s.WaitReason("train", gang.Assembling, gang.ReasonMembersMissing, "2 of 3 pods exist: missing rank 1")
	late.Release()
	s.Consistently(moment, s.NoneBound("train"))
	s.Create(pods[1])
	checkWiring(s, s.WaitRunning("train", 3))
}

func TestFailedWriteIsRetried(t *testing.T) {
	t.Parallel()
	record := faults.Request{Verb: faults.Write, Resource: "configmaps"}
	for name, rule := range map[string]faults.Rule{
		"the first Binding fails":      {Match: bindings, Code: http.StatusInternalServerError, Times: 2},
		"a later Binding fails":        {Match: bindings, Code: http.StatusInternalServerError, Skip: 2, Times: 2},
		"a Binding is throttled":       {Match: bindings, Code: http.StatusTooManyRequests, Skip: 1, Times: 3},
		"a Binding's reply is lost":    {Match: bindings, LoseReply: true, Times: 3},
		"an ungating fails":            {Match: ungating(""), Code: http.StatusInternalServerError, Skip: 1, Times: 2},
		"an ungating's reply is lost":  {Match: ungating(""), LoseReply: true, Times: 3},
		"the record cannot be written": {Match: record, Code: http.StatusInternalServerError, Times: 3},
		"the record's reply is lost":   {Match: record, LoseReply: true, Times: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(3)
			if rule.Match == ungating("") {
				s.KeepGates()
			}
			fault := s.Inject(rule)
			pods := s.Gang("train").GPUs(8).Pods(3)
			s.CreatePods(pods...)
			members := s.WaitRunning("train", 3)
			s.Equal("faults", fault.Hits(), rule.Times)
			s.Equal("pods", each(members, uidOf), each(pods, uidOf))
			checkWiring(s, members)
		})
	}
}

func TestGangThatCannotBeBoundWholeIsTakenDown(t *testing.T) {
	s := alone(t, 3)
	fault := s.Inject(faults.Rule{Match: bindings, Code: http.StatusInternalServerError, Skip: 2})
	s.Create(s.Gang("train").GPUs(8).Job(3, noRetries))
	s.WaitMembers("train", 2, ct.Bound)
	s.WaitHits(fault, 2)
	s.Muster.Advance(bindTimeout)
	s.WaitReason("train", gang.Failed, gang.ReasonBindFailed, "could not be bound")
	s.WaitJob("train", batchv1.JobFailed)
	s.WaitMembers("train", 0, ct.HoldsRoom)
	fault.Lift()
	proveFree(s, 3)
}

func TestOtherPodsAreKeptOffPlannedRoomAndWokenAfterwards(t *testing.T) {
	s := ct.ParallelOwnScheduler(t).WithNodes(1).KeepGates()
	held := s.Inject(faults.Rule{Match: ungating("train-0"), Hold: true})
	member := s.Gang("train").GPUs(8).Pods(1)[0]
	s.Create(member)
	s.WaitHits(held, 1)
	s.Create(s.Pod("other").GPUs(1).Pod())
	s.WaitPod("other", func(p *corev1.Pod) bool {
		return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
	})
	// Deleting a pod that has no node is no event to kube-scheduler.
	s.Delete(member)
	held.Lift()
	s.WaitPod("other", ct.Running)
}

func TestMemberEvictsNothingForAGangThatWillNotStart(t *testing.T) {
	s := ct.Parallel(t).WithNodes(2)
	var preemptCalls atomic.Int32
	t.Cleanup(s.Muster.Extender.Intercept(func(_ context.Context, call faults.Call) []byte {
		if call.Verb == faults.Preempt && call.Namespace == s.Namespace {
			preemptCalls.Add(1)
		}
		return nil
	}))
	// Once ungated, the members look to kube-scheduler like any pods that could make room for themselves.
	all := s.Hold(faults.Bind, "train")
	s.CreatePods(s.Gang("train").GPUs(8).Priority(s.PriorityClass(100)).Pods(2)...)
	s.WaitHeld(all, 2)
	weak := runs(s, s.Pod("weak").GPUs(8).On(s.Nodes[0]))
	strong := runs(s, s.Pod("strong").GPUs(8).Priority(s.PriorityClass(200)).On(s.Nodes[1]))
	s.WaitReason("train", gang.Queued, gang.ReasonNoRoom)
	all.Release()

	s.WaitMembers("train", 2, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return strings.Contains(c.Message, "Insufficient") })
	})
	s.Consistently(moment, s.Undisturbed(weak, strong))
	s.Equal("kube-scheduler's searches for victims", preemptCalls.Load(), int32(0))
	s.Must(s.NoneBound("train")())
}

func TestOtherPodsStillPreemptEachOther(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	runs(s, s.Pod("weak").GPUs(8))
	runs(s, s.Pod("strong").GPUs(8).Priority(s.PriorityClass(100)))
	// A pod frees its room when it ends, which is before the kubelet removes it.
	s.Equal("pods that hold room", each(ct.Where(s.Pods(), ct.HoldsRoom), (*corev1.Pod).GetName), []string{"strong"})
	s.Eventually(func() error {
		if pods := each(s.Pods(), (*corev1.Pod).GetName); !slices.Equal(pods, []string{"strong"}) {
			return fmt.Errorf("the pods are %v, want only strong", pods)
		}
		return nil
	})
}
