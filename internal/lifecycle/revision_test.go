package lifecycle

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/gang"
)

func TestADeletedPodWaitsForItsOwnersReport(t *testing.T) {
	for name, c := range map[string]struct {
		kind     string
		size     int
		then     func(*world)
		reason   gang.Reason
		restarts int
	}{
		"a StatefulSet reports a new revision":  {"StatefulSet", 2, func(w *world) { w.owner.Unsettled, w.owner.Revision = false, "v2" }, gang.ReasonNewRevision, 0},
		"no pod of the old revision is left":    {"StatefulSet", 1, func(w *world) { w.owner.Unsettled, w.owner.Revision = false, "v2" }, gang.ReasonNewRevision, 0},
		"a Deployment reports a new ReplicaSet": {"ReplicaSet", 2, func(w *world) { w.owner.Unsettled, w.owner.Superseded, w.owner.ScaledDown = false, true, true }, gang.ReasonNewRevision, 0},
		"the change was no rollout":             {"StatefulSet", 2, func(w *world) { w.owner.Unsettled = false }, gang.ReasonMemberDeleted, 1},
		"the owner never reports":               {"StatefulSet", 2, func(w *world) { w.Now = w.Decision.Again }, gang.ReasonMemberDeleted, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, c.kind, c.size, nil)
			w.owner.Unsettled, w.Members = true, w.Members[:c.size-1]
			w.decide()
			w.wait(settleTimeout - time.Second)
			w.expect(gang.Running, gang.ReasonStarted)
			equal(w, "asks the API server", w.Decision.NeedsLiveOwner, true)
			equal(w, "retained", len(w.Decision.Usage.Retained), 1)
			c.then(w)
			rec := Decide(settings, &w.State).Record
			equal(w, "phase", rec.Phase, gang.Restarting)
			equal(w, "reason", rec.Reason, c.reason)
			equal(w, "restarts", rec.Restarts, c.restarts)
			equal(w, "still waits since", rec.State.LossSeen, time.Time{})
		})
	}
}

func TestACrashDoesNotWaitForTheOwnersReport(t *testing.T) {
	w := running(t, "StatefulSet", 2, nil)
	w.owner.Unsettled = true
	w.fault(1, gang.ReasonMemberFailed)
	w.expect(gang.Restarting, gang.ReasonMemberFailed)
}

func TestARolloutDuringTheBindingsIsFree(t *testing.T) {
	w := newWorld(t, "StatefulSet", 2, nil)
	w.assemble(nil)
	w.bind(1)
	w.owner.Unsettled, w.Members = true, w.Members[:1]
	w.expect(gang.Starting, gang.ReasonPlaced)
	w.owner.Unsettled, w.owner.Revision, w.owner.Rolls = false, "v2", true
	w.expect(gang.Restarting, gang.ReasonNewRevision)
}

func TestRevisionsDoNotMixBeforeTheOwnersReport(t *testing.T) {
	w := newWorld(t, "StatefulSet", 2, nil)
	w.owner.Unsettled, w.pod(1).Owner.Revision = true, "v2"
	w.expect(gang.Assembling, gang.ReasonMembersMissing)
}
