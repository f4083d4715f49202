package lifecycle

import (
	"reflect"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/workload"
)

func TestManyCrashesAreOneRestart(t *testing.T) {
	w := running(t, "Job", 3, nil)
	w.fault(2, gang.ReasonMemberFailed)
	w.fault(0, gang.ReasonMemberFailed)
	w.expect(gang.Restarting, gang.ReasonMemberFailed, "pod g-2")
	equal(w, "deleted", names(w.Decision.Pods.Delete), "g-1")
	equal(w, "values", len(w.Record.Values), 0)

	w.fault(1, gang.ReasonMemberFailed)
	w.decide()
	equal(w, "attempt and restarts", [2]int{w.Record.Attempt, w.Record.Restarts}, [2]int{1, 1})
	equal(w, "retained", len(w.Decision.Usage.Retained), 3)
	equal(w, "changes to the Job", reflect.DeepEqual(w.Decision.Jobs, JobActions{}), true)
}

func TestTheBudgetAndTheDelay(t *testing.T) {
	w := running(t, "Job", 2, keys{"max-restarts": "2"})
	for i, reason := range []gang.Reason{gang.ReasonMemberFailed, gang.ReasonMemberEvicted, gang.ReasonMemberRejected, gang.ReasonMemberDeleted} {
		w.fault(1, reason)
		w.expect(gang.Restarting, reason)
		equal(w, "delay", w.Record.State.RetryAt.Sub(w.Now), time.Second<<i)
		w.recreate()
		w.wait(time.Minute)
		equal(w, "avoids the node", len(w.Decision.Usage.Want.Avoid), min(i, 1))
		w.launch()
	}
	w.fault(0, gang.ReasonMemberFailed)
	w.expect(gang.Failed, gang.ReasonMemberFailed, "max-restarts (2) is spent")
}

func TestAJobThatHasCountedSomePodsCannotRestart(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.finish(0)
	w.owner.SucceededPods = 1
	w.fault(1, gang.ReasonMemberFailed)
	w.decide()
	w.wait(time.Second)
	w.expect(gang.Failed, gang.ReasonOwnerFailed, "never reruns")
}

func TestAJobThatSomebodyElseSuspendedStaysSo(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.owner.Suspension, w.Members = workload.SuspendedByOther, nil
	w.expect(gang.Assembling, gang.ReasonSuspended)
	equal(w, "resumes", len(w.Decision.Jobs.Resume), 0)
	equal(w, "restarts", w.Record.Restarts, 0)
	equal(w, "holds room", w.Decision.Usage.Holds, false)
}

func TestAJobIsResumedAlsoWithoutItsRecord(t *testing.T) {
	w := newWorld(t, "Job", 0, nil)
	w.owner.Suspension, w.owner.SuspendedFor = workload.SuspendedByMuster, "g"
	w.decide()
	equal(w, "resumes", len(w.Decision.Jobs.Resume), 1)
}

func TestALostNode(t *testing.T) {
	w := running(t, "StatefulSet", 2, nil)
	w.Nodes["n1"] = Node{NotReadySince: w.Now}
	w.wait(settings.NodeTimeout - time.Second)
	w.expect(gang.Running, gang.ReasonStarted)

	// Its peer crashes first, and is blamed until the node is known to be lost.
	w.fault(0, gang.ReasonMemberFailed)
	w.expect(gang.Restarting, gang.ReasonMemberFailed)
	equal(w, "deleted", names(w.Decision.Pods.Delete), "g-1")
	w.pod(1).Deleted, w.pod(1).Grace = true, 30*time.Second
	w.wait(time.Second)
	w.expect(gang.Restarting, gang.ReasonNodeLost)
	equal(w, "restarts", w.Record.Restarts, 0)
	equal(w, "abandoned early", names(w.Decision.Pods.Abandon), "")
	w.wait(settings.TerminationTimeout)
	equal(w, "abandoned", names(w.Decision.Pods.Abandon), "g-1")
}

func TestRevisionsNeverMix(t *testing.T) {
	w := running(t, "StatefulSet", 2, nil)
	w.owner.Revision, w.owner.Rolls = "v2", true
	w.expect(gang.Restarting, gang.ReasonNewRevision)
	w.recreate()
	w.pod(0).Owner.Revision = "v1"
	w.decide()
	equal(w, "deleted", names(w.Decision.Pods.Delete), "g-0")
	equal(w, "wants room", w.Decision.Usage.Want != nil, false)
}

func TestAPreemptedJobIsEvictedAndSpendsNothing(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.Preemption, w.pod(0).Tracked = &Preemption{}, true
	w.expect(gang.Restarting, gang.ReasonPreempted)
	equal(w, "hidden from the Job", names(w.Decision.Pods.Untrack), "g-0")
	equal(w, "stopped for its log, and evicted", []string{names(w.Decision.Pods.Stop), names(w.Decision.Pods.Evict)}, []string{"g-0", "g-1"})
	w.Budgets = queue.Budgets{"ns": {queue.BudgetOf(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
	})}}
	w.decide()
	equal(w, "evicted under a budget", names(w.Decision.Pods.Evict), "g-0 g-1")
	equal(w, "restarts", w.Record.Restarts, 0)
	equal(w, "holds room", w.Decision.Usage.Holds, false)
}

func TestOnlyAPollAfterTheDeadlineIsAStall(t *testing.T) {
	w := running(t, "Job", 2, keys{"progress": "8080/p", "stall-timeout": "1m"})
	w.Report = &Report{At: w.Now, Text: "step 1", Mark: "1"}
	w.decide()
	w.wait(time.Hour)
	w.expect(gang.Running, gang.ReasonStarted)
	w.Report.At = w.Now
	w.expect(gang.Restarting, gang.ReasonStalled, "step 1")
}

func TestALongRestartDelayStaysAtItsCap(t *testing.T) {
	d := &decider{view: view{State: &State{}, Settings: Settings{RestartDelay: 3 * time.Hour}, rec: &gang.Record{}}}
	for fault := range 30 {
		if got := d.noteFailure(&gang.Failure{}, true); got != longestDelay {
			t.Fatalf("the delay after %d faults is %s, want %s", fault+1, got, longestDelay)
		}
	}
}
