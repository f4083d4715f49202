package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
)

const (
	// stableRun is how long an attempt must last for the delay to start afresh.
	stableRun = 10 * time.Minute
	// longestDelay caps the delay between attempts.
	longestDelay = 5 * time.Minute
	// A node is avoided when it is named in avoidAfter of the last suspectMemory faults.
	avoidAfter, suspectMemory = 2, 8
)

// handleFailure ends the attempt with a failure, and starts another if the policy allows.
// An excused failure is not the workload's fault, and spends no restart.
func (d *decider) handleFailure(f *gang.Failure, excused bool) {
	state := &d.rec.State
	switch {
	case state.Policy.OnFailure == gang.Fail || len(state.Owners) == 0 || d.ownersGone():
		d.fail(f, "")
		return
	case !excused && !d.hasRestartsLeft():
		d.fail(f, fmt.Sprintf("max-restarts (%d) is spent", *state.Policy.MaxRestarts))
		return
	}
	d.noteEnding(f)
	d.nextAttempt(f.Reason, f.Message, d.noteFailure(f, excused))
}

func (v *view) hasRestartsLeft() bool {
	limit := v.rec.State.Policy.MaxRestarts
	return limit == nil || v.rec.Restarts < *limit
}

// noteFailure records a fault that the gang survives, and gives the delay that follows it.
func (d *decider) noteFailure(f *gang.Failure, excused bool) time.Duration {
	state := &d.rec.State
	if d.rec.Failure, f.Spent = f, !excused; f.Spent {
		d.rec.Restarts++
	}
	if f.Node != "" {
		if state.Faulted, state.RanWell = d.Now, false; f.Spent {
			state.Charged = slices.Concat(state.Charged[max(0, len(state.Charged)+1-suspectMemory):], []string{f.Node})
		}
		state.Suspects = slices.Concat(state.Suspects[max(0, len(state.Suspects)+1-suspectMemory):], []string{f.Node})
	}
	if d.rec.Phase == gang.Running && d.Now.Sub(state.Since) >= stableRun && d.Now.Sub(state.RetryAt) >= stableRun {
		state.Streak = 0
	}
	state.Streak++
	return min(min(d.RestartDelay, longestDelay)<<min(state.Streak-1, 20), longestDelay)
}

// takeDown ends the attempt for a cause that is no failure.
func (d *decider) takeDown(reason gang.Reason, message string, keepRoom bool) {
	if !d.canComeBack() {
		d.fail(d.gangFailure(reason, "%s", message), "")
		return
	}
	if d.nextAttempt(reason, message, 0); !keepRoom {
		d.releaseRoom()
	}
}

// interrupt is takeDown for a cause that the gang's user did not choose, and may want a log of.
func (d *decider) interrupt(reason gang.Reason, message string) {
	if d.canComeBack() {
		d.noteEnding(d.gangFailure(reason, "%s", message))
	}
	d.takeDown(reason, message, false)
}

// canComeBack reports whether the gang's owners will make new pods.
func (v *view) canComeBack() bool {
	owners := v.rec.State.Owners
	unwatched := func(o gang.OwnerRef) bool { return v.Owners[o.UID] == nil && !v.hasCompleted(o) }
	return len(owners) > 0 && !v.ownersGone() && (v.rec.State.Policy.OnFailure != gang.Fail || !slices.ContainsFunc(owners, unwatched))
}

// nextAttempt raises the attempt at once. From here on the bound pods belong to
// an earlier one, so however many of them crash, there is one restart.
func (d *decider) nextAttempt(reason gang.Reason, message string, delay time.Duration) {
	d.rec.Attempt++
	d.rec.State.RetryAt = d.Now.Add(delay)
	d.resetAttempt()
	d.enter(gang.Restarting, reason, "%s", message)
}

func (d *decider) resetAttempt() {
	state := &d.rec.State
	d.rec.Values, d.rec.Progress = nil, ""
	state.Vacancies = nil
	if !d.isOperated() {
		d.forgetSuccesses()
	}
	state.Wired, state.Moved, state.Mark = time.Time{}, time.Time{}, ""
	d.out.Usage.Want, d.out.Poll = nil, nil
}

// refund gives back a restart when its true cause comes to light. The peers of
// a pod on a dead node crash long before that node is seen not to be ready.
func (d *decider) refund() {
	f := d.rec.Failure
	if f == nil || !f.Spent || f.Attempt != d.rec.Attempt-1 || d.rec.Restarts == 0 {
		return
	}
	for _, m := range d.bound {
		if m.Attempt == f.Attempt && m.Occupies() && d.lost(m.Node) {
			if d.rec.Restarts--; f.Node != "" {
				d.rec.State.Charged = d.rec.State.Charged[:max(len(d.rec.State.Charged)-1, 0)]
			}
			d.rec.Failure = d.failureOf(&loss{m.Rank, m, d.nodeLoss(m.Node)})
			d.rec.Failure.Attempt = f.Attempt
			d.enter(gang.Restarting, d.rec.Failure.Reason, "%s", d.rec.Failure.Message)
			return
		}
	}
}

// nodesToAvoid lists the nodes that keep failing the gang.
func (v *view) nodesToAvoid() []string {
	var hosts []string
	faults := map[string]int{}
	for _, node := range v.rec.State.Suspects {
		if faults[node]++; faults[node] == avoidAfter {
			hosts = append(hosts, node)
		}
	}
	return hosts
}
