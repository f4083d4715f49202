package lifecycle

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/gang"
)

func TestSuccessCountsAgainstTheDeclaredSize(t *testing.T) {
	w := running(t, "", 2, keys{"size": "2"})
	w.finish(0)
	w.decide()
	w.Members = w.Members[1:]
	w.expect(gang.Running, gang.ReasonStarted)
	w.finish(1)
	w.expect(gang.Succeeded, gang.ReasonCompleted, "2 of 2")
}

func TestAJobLearnsItsOutcomeOnlyWhenTheLogsAreSafe(t *testing.T) {
	w := running(t, "Job", 2, keys{"success": "leader"})
	w.pod(0).Done = true
	w.expect(gang.Succeeded, gang.ReasonCompleted)
	equal(w, "stopped", names(w.Decision.Pods.Stop), "g-0")
	equal(w, "deleted", names(w.Decision.Pods.Delete), "g-1")
	equal(w, "concluded early", len(w.Decision.Jobs.Conclude), 0)
	w.pod(0).Terminal, w.pod(1).Deleted = true, true
	w.decide()
	equal(w, "the indexes that the Job is told", w.Decision.Jobs.Conclude[0].Succeeded, gang.Ranks{0})
}

func TestAJobWhosePodsAllSucceededIsLeftToCountThem(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.finish(0)
	w.decide()
	equal(w, "tracked early", names(w.Decision.Pods.Track), "")
	w.finish(1)
	w.expect(gang.Succeeded, gang.ReasonCompleted)
	equal(w, "tracked", names(w.Decision.Pods.Track), "g-0 g-1")
	w.pod(1).Tracked = true
	w.wait(time.Minute)
	equal(w, "writes before the count", len(w.Decision.Jobs.Conclude)+len(w.Decision.Pods.Track), 0)
	w.pod(1).Tracked, w.owner.SucceededPods = false, 2
	w.decide()
	equal(w, "concluded and tracked after it", [2]int{len(w.Decision.Jobs.Conclude), len(w.Decision.Pods.Track)}, [2]int{1, 0})
}

func TestAJobWithoutCompletionsIsToldOfAllItsPodsAtOnce(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.owner.WorkQueue = true
	w.finish(0)
	w.decide()
	replacement := w.create(0)
	w.finish(1)
	w.expect(gang.Succeeded, gang.ReasonCompleted)
	equal(w, "tracked or deleted before the count", len(w.Decision.Pods.Track)+len(w.Decision.Pods.Delete), 0)
	told := w.Decision.Jobs.Conclude[0]
	equal(w, "what the Job is told", []any{told.Succeeded, told.Outcome}, []any{gang.Ranks{0, 1}, gang.Phase("")})
	w.owner.SucceededPods = 2
	w.decide()
	equal(w, "deleted", names(w.Decision.Pods.Delete), replacement.Name)
	equal(w, "tracked or told after it", len(w.Decision.Pods.Track)+len(w.Decision.Jobs.Conclude), 0)
}

func TestScalingDownAJobWithoutCompletionsIsNoSuccess(t *testing.T) {
	w := running(t, "Job", 4, nil)
	w.finish(0)
	w.finish(1)
	w.decide()
	w.owner.WorkQueue, w.owner.Size, w.owner.Completions = true, 2, 2
	w.expect(gang.Restarting, gang.ReasonScaled)
}

func TestAJobWithoutCompletionsIsHandedBackWithoutItsReplacements(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.owner.WorkQueue = true
	w.finish(0)
	w.decide()
	w.create(0)
	h := HandBack(w.State)
	equal(w, "tracked, deleted and counted", []any{names(h.Track), names(h.Delete), h.Conclude[0].Succeeded}, []any{"g-1", "g-0", gang.Ranks{0}})
}

func TestOnlyACrashThatCameLaterLeavesALeadersSuccess(t *testing.T) {
	for name, c := range map[string]struct {
		reason gang.Reason
		after  time.Duration
		want   gang.Phase
	}{
		"a later crash":    {gang.ReasonMemberFailed, time.Second, gang.Succeeded},
		"an earlier crash": {gang.ReasonMemberFailed, -time.Second, gang.Restarting},
		"an eviction":      {gang.ReasonMemberEvicted, time.Second, gang.Restarting},
	} {
		w := running(t, "Job", 2, keys{"success": "leader"})
		w.finish(0)
		w.fault(1, c.reason).Fault.At = w.Now.Add(c.after)
		w.decide()
		equal(w, name, w.Record.Phase, c.want)
	}
}

func TestMaxRuntimeOnlyCutsShortTheWaitForOtherContainers(t *testing.T) {
	w := running(t, "Job", 1, keys{"max-runtime": "10m"})
	w.pod(0).Awaits, w.pod(0).Finished = []string{"upload"}, w.Now
	w.wait(9 * time.Minute)
	w.expect(gang.Running, gang.ReasonFinishing)
	w.wait(time.Minute)
	w.expect(gang.Succeeded, gang.ReasonCompleted)
}

func TestNoAttemptStartsPastMaxRuntime(t *testing.T) {
	for onTimeout, want := range map[string]gang.Phase{"fail": gang.Failed, "requeue": gang.Assembling} {
		w := running(t, "Job", 1, keys{"max-runtime": "1h", "on-timeout": onTimeout})
		w.fault(0, gang.ReasonMemberFailed)
		w.decide()
		w.wait(time.Hour)
		equal(w, onTimeout, []any{w.Record.Phase, w.Decision.Usage.Holds}, []any{want, false})
	}
}

func TestCleanupAfterAFailure(t *testing.T) {
	for cleanup, want := range map[string]struct{ stopped, deleted string }{
		"running":    {"", "g-0"},
		"on-success": {"", "g-0"},
		"all":        {"", "g-0 g-1"},
		"on-failure": {"", "g-0 g-1"},
		"none":       {"g-0", ""},
	} {
		t.Run(cleanup, func(t *testing.T) {
			w := running(t, "", 2, keys{"size": "2", "cleanup": cleanup})
			w.fault(1, gang.ReasonMemberFailed)
			w.expect(gang.Failed, gang.ReasonMemberFailed, "pod g-1")
			equal(w, "exit code", w.Record.Failure.ExitCode, 3)
			equal(w, "stopped", names(w.Decision.Pods.Stop), want.stopped)
			equal(w, "deleted", names(w.Decision.Pods.Delete), want.deleted)
		})
	}
}

// failWhileBinding ends a run of bare pods in the second in which they were made: g-0 is bound, g-1 is not, and g-2 was deleted.
func failWhileBinding(t *testing.T, k keys) *world {
	w := newWorld(t, "", 3, k)
	w.assemble(nil)
	w.bind(1)
	w.Members = w.Members[:2]
	w.expect(gang.Failed, gang.ReasonMemberDeleted)
	return w
}

func TestAPodThatAFailedRunNeverBoundStartsNoNewRun(t *testing.T) {
	for cleanup, deleted := range map[string]string{"running": "g-1", "none": ""} {
		t.Run(cleanup, func(t *testing.T) {
			w := failWhileBinding(t, keys{"size": "3", "cleanup": cleanup})
			w.pod(0).Deleted = true
			w.expect(gang.Failed, gang.ReasonMemberDeleted)
			w.Members = w.Members[1:]
			w.wait(2 * recordLife)
			w.expect(gang.Failed, gang.ReasonMemberDeleted)
			equal(w, "deleted", names(w.Decision.Pods.Delete), deleted)
		})
	}
}

func TestABarePodFromTheSecondOfTheFailureStartsTheNextRun(t *testing.T) {
	w := failWhileBinding(t, keys{"size": "3"})
	w.Now = w.Now.Add(time.Millisecond)
	w.create(2).Gated = false
	w.decide()
	equal(w, "deleted", names(w.Decision.Pods.Delete), "g-0 g-1")
	w.pod(0).Deleted, w.pod(1).Deleted = true, true
	w.expect(gang.Assembling, gang.ReasonMembersMissing)
}

func TestTTLWaitsForTheJobToCountItsPods(t *testing.T) {
	w := running(t, "Job", 1, keys{"ttl": "1h"})
	w.finish(0)
	w.decide()
	w.wait(time.Hour)
	equal(w, "deleted early", names(w.Decision.Pods.Delete), "")
	w.owner.Outcome, w.owner.Finished = gang.Succeeded, true
	w.decide()
	equal(w, "deleted", names(w.Decision.Pods.Delete), "g-0")
	w.Members = nil
	w.decide()
	equal(w, "record", w.Record, nil)
}

func TestTheRecordOutlivesItsLastPodByADay(t *testing.T) {
	w := running(t, "", 1, keys{"size": "1"})
	w.finish(0)
	w.wait(48 * time.Hour)
	w.Members = nil
	w.decide()
	w.wait(recordLife - time.Second)
	w.expect(gang.Succeeded, gang.ReasonCompleted)
	w.wait(time.Second)
	equal(w, "record", w.Record, nil)
}

func TestMaxRuntimeCountsOverRestarts(t *testing.T) {
	w := running(t, "Job", 2, keys{"max-runtime": "1h"})
	w.wait(40 * time.Minute)
	w.fault(1, gang.ReasonMemberFailed)
	w.decide()
	w.recreate()
	w.wait(time.Minute)
	w.launch()
	w.wait(19 * time.Minute)
	w.expect(gang.Failed, gang.ReasonMaxRuntime)
}

func TestThePodIsNamedAlsoIfItsJobIsSeenToFailFirst(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.owner.Outcome, w.owner.Why = gang.Failed, "BackoffLimitExceeded"
	w.expect(gang.Failed, gang.ReasonOwnerFailed, "BackoffLimitExceeded")
	equal(w, "deleted", names(w.Decision.Pods.Delete), "")
	w.fault(1, gang.ReasonMemberFailed)
	w.expect(gang.Failed, gang.ReasonMemberFailed, "pod g-1")
}

func TestNamingThePodLaterSparesTheNextRunsBarePods(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.owner.Outcome = gang.Failed
	w.owner = nil
	w.expect(gang.Failed, gang.ReasonOwnerFailed)
	w.fault(1, gang.ReasonMemberFailed)
	w.create(2, keys{"size": "3"}).Gated = false
	w.expect(gang.Failed, gang.ReasonMemberFailed, "pod g-1")
	equal(w, "deleted", names(w.Decision.Pods.Delete), "")
}

func TestWhatAFailedJobLeavesRunningIsDeletedInTheEnd(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.owner.Outcome = gang.Failed
	w.decide()
	w.wait(settings.TerminationTimeout)
	equal(w, "deleted", names(w.Decision.Pods.Delete), "g-0 g-1")
}

func TestAJobsSuccessWaitsForTheNewsOfItsPods(t *testing.T) {
	w := running(t, "Job", 2, nil)
	w.owner.Outcome = gang.Succeeded
	w.finish(0)
	w.expect(gang.Running, gang.ReasonStarted)
	w.pod(1).Deleted = true
	w.expect(gang.Succeeded, gang.ReasonCompleted, "1 of 2")
}

func TestAPodThatAFinishedJobLeftWaitingIsDeleted(t *testing.T) {
	w := running(t, "Job", 1, nil)
	w.finish(0)
	w.expect(gang.Succeeded, gang.ReasonCompleted)
	w.create(1)
	w.owner.Outcome = gang.Succeeded
	w.decide()
	equal(w, "deleted while the Job still sees to its pods", names(w.Decision.Pods.Delete), "")
	w.owner.Finished = true
	w.decide()
	equal(w, "deleted once it has finished", names(w.Decision.Pods.Delete), "g-1")
}
