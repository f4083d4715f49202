package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// ends is when max-runtime is up, on which backfill relies, or zero.
func (v *view) ends() time.Time {
	state := &v.rec.State
	if state.Policy.MaxRuntime == 0 || state.Started.IsZero() {
		return time.Time{}
	}
	return state.Started.Add(state.Policy.MaxRuntime)
}

func (v *view) isOutOfTime() bool { return !v.ends().IsZero() && v.reached(v.ends()) }

// timeOut applies on-timeout, also between two attempts.
func (d *decider) timeOut() {
	state := &d.rec.State
	message := fmt.Sprint("the gang ran for longer than its limit of ", state.Policy.MaxRuntime)
	if state.Policy.OnTimeout != gang.TimeoutRequeues {
		d.fail(d.gangFailure(gang.ReasonMaxRuntime, "%s", message), "")
		return
	}
	if state.Requeued = d.Now; d.rec.Phase.Active() {
		d.interrupt(gang.ReasonMaxRuntime, message+", and waits for another turn")
	} else {
		d.releaseRoom()
	}
}

// awaitStart moves a bound gang on to Running, or gives up on it.
func (d *decider) awaitStart() {
	var starting []*member.Member
	for _, rank := range d.ranks() {
		if m := d.current[rank]; !m.Started && !d.written(m) && !d.isDone(rank) {
			starting = append(starting, m)
		}
	}
	if len(starting) == 0 {
		d.rec.State.Moved = d.Now
		d.enter(gang.Running, gang.ReasonStarted, "%d of %d pods are running", len(d.current), d.rec.Size)
		return
	}
	// A pod that only lacks its values is waiting for another.
	if others := slices.DeleteFunc(slices.Clone(starting), func(m *member.Member) bool { return m.AwaitsValues }); len(others) > 0 {
		starting = others
	}
	for _, m := range starting {
		if !d.waitForStart(m, d.rec.State.Since) {
			d.failToStart(m)
			return
		}
	}
}

// waitForStart gives a member the start time-out, from some time or from when it last got on.
func (d *decider) waitForStart(m *member.Member, since time.Time) (waiting bool) {
	if m.Advanced.After(since) {
		since = m.Advanced
	}
	return m.Initializing || d.waitUntil(since.Add(d.startTimeout()))
}

func (v *view) startTimeout() time.Duration {
	if v.spec == nil {
		return v.StartTimeout
	}
	return cmp.Or(v.spec.StartTimeout, v.StartTimeout)
}

// failToStart keeps the room for the next attempt, in which a slow pull may be through, unless the image cannot be had at all.
func (d *decider) failToStart(m *member.Member) {
	if d.handleFailure(d.failureOf(d.lateStart(m)), false); m.Unpullable {
		d.releaseRoom()
	}
}

func (v *view) lateStart(m *member.Member) *loss {
	what := "did not start within " + v.startTimeout().String()
	if m.Blocked != "" {
		what += ": " + m.Blocked
	}
	return &loss{rank: m.Rank, pod: m, fault: &member.Fault{Reason: gang.ReasonStartTimeout, What: what}}
}
