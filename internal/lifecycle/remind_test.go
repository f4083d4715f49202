package lifecycle

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// reminders lets an hour pass from one requested decision to the next, and gives the minutes in which the Job was woken.
func (w *world) reminders() (minutes []int) {
	w.Helper()
	start := w.Now
	for w.decide(); !w.Decision.Again.IsZero() && w.Decision.Again.Sub(start) < time.Hour; {
		if w.wait(w.Decision.Again.Sub(w.Now)); len(w.Decision.Jobs.Wake) > 0 {
			minutes, w.owner.Woken = append(minutes, int(w.Now.Sub(start).Minutes())), w.Decision.Jobs.Token
		}
	}
	return minutes
}

func TestAJobThatDoesNothingIsReminded(t *testing.T) {
	restart := func(w *world) {
		w.fault(1, gang.ReasonMemberFailed)
		w.expect(gang.Restarting, gang.ReasonMemberFailed)
		w.Members = nil
	}
	succeed := func(w *world) {
		w.finish(0)
		w.finish(1)
		w.expect(gang.Succeeded, gang.ReasonCompleted)
	}
	doubling := []int{5, 10, 20, 41}
	for name, c := range map[string]struct {
		kind string
		keys keys
		then func(*world)
		want []int
	}{
		"no new pod":        {kind: "Job", then: restart, want: append([]int{0}, doubling...)},
		"too few new pods":  {kind: "Job", then: func(w *world) { restart(w); w.create(0) }, want: doubling},
		"no outcome":        {kind: "Job", then: succeed, want: doubling},
		"no pod for a rank": {kind: "Job", keys: keys{"min-size": "1"}, then: func(w *world) { w.fault(1, gang.ReasonMemberFailed) }, want: doubling},
		"running":           {kind: "Job", then: func(*world) {}},
		"queued again":      {kind: "Job", then: func(w *world) { restart(w); w.recreate() }},
		"running again":     {kind: "Job", then: func(w *world) { restart(w); w.recreate(); w.wait(time.Minute); w.launch() }},
		"finished":          {kind: "Job", then: func(w *world) { succeed(w); w.owner.Outcome, w.owner.Finished = gang.Succeeded, true }},
		"suspended":         {kind: "Job", then: func(w *world) { restart(w); w.owner.Suspension = workload.SuspendedByOther }},
		"no Job":            {kind: "StatefulSet", then: restart},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, c.kind, 2, c.keys)
			c.then(w)
			equal(w, "reminders", w.reminders(), c.want)
		})
	}
}
