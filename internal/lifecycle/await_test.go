package lifecycle

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/volumes"
	"github.com/muster/muster/internal/workload"
)

func TestMembersThatMakeNoGangHoldNothing(t *testing.T) {
	for name, c := range map[string]struct {
		index   int
		keys    keys
		reason  gang.Reason
		message string
	}{
		"another size":        {2, keys{"size": "3"}, gang.ReasonMembersDisagree, `disagree on muster.dev/size: "2" and "3"`},
		"another address":     {2, keys{"address": "node-ip", "rank": ""}, gang.ReasonMembersDisagree, "disagree on muster.dev/address"},
		"a rank twice":        {2, keys{"rank": "1"}, gang.ReasonDuplicateRank, "g-1 and g-2 both have rank 1"},
		"one member too many": {2, keys{"rank": ""}, gang.ReasonExtraMembers, "g-2 is one more than the 2 members"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "", 2, keys{"size": "2"})
			w.create(c.index, c.keys)
			w.expect(gang.Invalid, c.reason, c.message)
			w.expectNoUsage()

			w = running(t, "", 2, keys{"size": "2"})
			w.create(c.index, c.keys)
			w.expect(gang.Running, c.reason, c.message)
			equal(w, "actions on pods", names(w.Decision.Pods.Delete)+names(w.Decision.Pods.Stop), "")
			equal(w, "wants room", w.Decision.Usage.Want != nil, false)
		})
	}
}

func TestAPodOfAnOwnerThatAsksForNoneIsLeftOver(t *testing.T) {
	w := newWorld(t, "Job", 1, keys{"rank": ""})
	w.owner.Size = 0
	w.expect(gang.Invalid, gang.ReasonExtraMembers, "pod g-0 is left over: Job g asks for no pods")
}

func TestWhatTheWebhookCannotKnowMakesAGangInvalid(t *testing.T) {
	unreadable := func(index int) func(*world) {
		return func(w *world) { w.pod(index).Spec, w.pod(index).Problem = nil, "a key is unknown" }
	}
	for name, c := range map[string]struct {
		keys    keys
		arrange func(*world)
		reason  gang.Reason
		message string
	}{
		"the first pod's keys do not parse": {nil, unreadable(0), gang.ReasonBadSetting, "pod g-0: a key is unknown"},
		"a later pod's keys do not parse":   {nil, unreadable(1), gang.ReasonBadSetting, "pod g-1: a key is unknown"},
		"no owner gives the size": {nil, func(w *world) {
			clear(w.Owners)
			w.pod(0).Owner, w.pod(1).Owner = gang.OwnerRef{}, gang.OwnerRef{}
		}, gang.ReasonBadSetting, "pod g-0 needs muster.dev/size"},
		"the owner is too large":         {nil, func(w *world) { w.owner.Size = gang.MaxSize + 1 }, gang.ReasonBadSetting, "8193 members, and the limit is 8192"},
		"hosts for another size":         {keys{"hosts": "a,b,c"}, func(*world) {}, gang.ReasonBadSetting, "places 3 ranks, but the gang has 2"},
		"a minimum above the size":       {keys{"min-size": "3"}, func(*world) {}, gang.ReasonBadSetting, "is 3, but the gang has only 2"},
		"a rank beyond the owner's size": {nil, func(w *world) { w.create(2) }, gang.ReasonRankOutOfRange, "g-2 has rank 2, but there are only 2 members"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "Job", 2, c.keys)
			c.arrange(w)
			w.expect(gang.Invalid, c.reason, c.message)
			w.expectNoUsage()
		})
	}
}

func TestAGangSaysWhoIsMissing(t *testing.T) {
	w := newWorld(t, "", 1, keys{"size": "6"})
	w.create(2)
	w.expect(gang.Assembling, gang.ReasonMembersMissing, "2 of 6 pods exist: missing ranks 1, 3-5")
	equal(w, "next look", w.Decision.Again, w.Now.Add(10*time.Minute))
	w.wait(10 * time.Minute)
	w.expect(gang.Assembling, gang.ReasonAssembleTimeout, "missing ranks 1, 3-5")
}

func TestTheQueuesAnswerIsShown(t *testing.T) {
	w := newWorld(t, "Job", 2, nil)
	w.Wait = &queue.Wait{Position: 3, Reason: gang.ReasonNoRoom, Message: "1 of 2 pods fit: 100%s short"}
	w.expect(gang.Queued, gang.ReasonNoRoom, "100%s short")
	equal(w, "position", w.Record.Position, 3)
}

func TestAForeignGateReservesNothing(t *testing.T) {
	w := newWorld(t, "Job", 2, nil)
	w.pod(1).OtherGate = "kueue.x-k8s.io/admission"
	w.expect(gang.Assembling, gang.ReasonForeignGate, "kueue.x-k8s.io/admission")
	w.expectNoUsage()
}

func TestANewOwnerIsANewRun(t *testing.T) {
	w := running(t, "Job", 2, nil)
	old := w.Record.State.Run
	delete(w.Owners, w.owner.UID)
	w.newOwner("Job", 2)
	w.create(0)
	w.expect(gang.Assembling, gang.ReasonMembersMissing, "1 of 2")
	equal(w, "same run", w.Record.State.Run == old, false)
	equal(w, "values", len(w.Record.Values), 0)
}

func TestTheRecordGoesWithItsOwnerAndPods(t *testing.T) {
	w := running(t, "Job", 2, nil)
	delete(w.Owners, w.owner.UID)
	w.Members = w.Members[:1]
	w.expect(gang.Running, gang.ReasonStarted)
	w.expectNoUsage()
	w.Members = nil
	w.decide()
	equal(w, "record", w.Record, nil)
}

func TestALostRecordIsRebuilt(t *testing.T) {
	w := running(t, "Job", 2, nil)
	old := w.Record
	w.Record = nil
	w.expect(gang.Running, gang.ReasonStarted)
	equal(w, "values", w.Record.Values, old.Values)
}

func TestAWindow(t *testing.T) {
	w := newWorld(t, "Job", 2, keys{"start": "0 22 * * *", "stop": "0 6 * * *"})
	w.expect(gang.Queued, gang.ReasonOutsideWindow)
	equal(w, "next start", w.Record.NextStart, w.Now.Add(10*time.Hour))
	w.wait(10 * time.Hour)
	w.launch()
	w.wait(9 * time.Hour)
	w.expect(gang.Restarting, gang.ReasonWindowClosed)
	equal(w, "restarts", w.Record.Restarts, 0)
	equal(w, "holds room", w.Decision.Usage.Holds, false)
}

func TestAMissingClaimReservesNothing(t *testing.T) {
	w := newWorld(t, "Job", 2, nil)
	w.Volumes = volumes.Needs{Reason: gang.ReasonVolumeMissing, Message: "dataset"}
	w.expect(gang.Assembling, gang.ReasonVolumeMissing, "dataset")
	equal(w, "wants room", w.Decision.Usage.Want != nil, false)
}

func TestOrphansRunOnAsBarePods(t *testing.T) {
	w := running(t, "Job", 2, nil)
	delete(w.Owners, w.owner.UID)
	w.pod(0).Owner, w.pod(1).Owner = gang.OwnerRef{}, gang.OwnerRef{}
	w.decide()
	equal(w, "holds room", w.Decision.Usage.Holds, true)
	w.fault(1, gang.ReasonMemberFailed)
	w.expect(gang.Failed, gang.ReasonMemberFailed)
}

func TestAnotherOwnersPodDoesNotStopARestart(t *testing.T) {
	w := running(t, "Job", 2, nil)
	first := w.owner
	w.fault(1, gang.ReasonMemberFailed)
	w.decide()
	w.recreate()
	w.newOwner("Job", 2)
	w.create(0)
	w.wait(time.Minute)
	equal(w, "assignments wanted", len(w.Decision.Usage.Want.Assignments), 2)
	equal(w, "owners", w.Record.State.Owners, []gang.OwnerRef{first.OwnerRef})
}

func TestTheBackoffIsShownAndStoredWithItsRun(t *testing.T) {
	w := newWorld(t, "Job", 2, nil)
	w.Backoff = gang.Backoff{Reason: gang.ReasonSchedulerRefused, Message: "refused n1", Failures: 2, At: w.Now}
	w.expect(gang.Queued, gang.ReasonSchedulerRefused, "refused n1")
	equal(w, "stored", w.Record.State.Backoff, w.Backoff)
	delete(w.Owners, w.owner.UID)
	w.newOwner("Job", 2)
	w.recreate()
	equal(w, "a new run's", Decide(settings, &w.State).Record.State.Backoff, gang.Backoff{})
}

func TestAHeadAwaitsThePodsThatItsOwnerWillReplace(t *testing.T) {
	for name, tc := range map[string]struct {
		kind   string
		change func(*world)
		awaits bool
	}{
		"a Job":             {"Job", func(*world) {}, true},
		"no pod is left":    {"Job", func(w *world) { w.Members = nil }, true},
		"bare pods":         {"", func(*world) {}, false},
		"not a head":        {"Job", func(w *world) { w.Head = false }, false},
		"scaled down":       {"StatefulSet", func(w *world) { w.owner.Size = 1 }, false},
		"suspended":         {"Job", func(w *world) { w.owner.Suspension = workload.SuspendedByOther }, false},
		"its quota is held": {"Job", func(w *world) { w.Quota.Held = "gpus" }, false},
		"too late":          {"Job", func(w *world) { w.wait(settings.ReplaceTimeout) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.kind, 2, keys{"size": "2"})
			w.Wait = &queue.Wait{Reason: gang.ReasonNoRoom, AsksForNodes: true}
			w.decide()
			w.expect(gang.Queued, gang.ReasonNoRoom)
			w.Wait, w.Head, w.Members = nil, true, w.Members[:1]
			w.decide()
			tc.change(w)
			w.wait(time.Minute)
			equal(w, "whether it awaits pods", w.Decision.Usage.AwaitsPods, tc.awaits)
			equal(w, "whether its quota is watched", w.Decision.Starved, tc.awaits)
		})
	}
}
