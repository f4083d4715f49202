package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// An operator restarts, ends and cleans up its own pods. Muster keeps the gang's room meanwhile,
// and takes pods down only for its own reasons: preemption, max-runtime, a window, or a start that failed.

// isOperated reports whether the run is an operator's.
func (v *view) isOperated() bool { return slices.ContainsFunc(v.rec.State.Owners, workload.IsOperated) }

// operator is the owner of an operated run. Once that is gone, it is one that says nothing.
func (v *view) operator() *workload.Owner {
	if owners := v.liveOwners(); len(owners) > 0 {
		return owners[0]
	}
	return &workload.Owner{OwnerRef: v.rec.State.Owners[0]}
}

// superviseOperated is supervise for an operator's gang.
func (d *decider) superviseOperated() {
	d.noteMoves()
	d.fillVacancies()
	d.noteOperatorsSuccesses()
	_, next := d.window()
	d.waitUntil(next)
	d.waitUntil(d.ends())
	switch o := d.operator(); {
	case o.Outcome != "":
		d.followOperator(o)
	case o.Suspension == workload.SuspendedByOther:
		d.takeDown(gang.ReasonSuspended, o.Title()+" was suspended", false)
	case d.Preemption != nil:
		d.givePlace()
	case d.endIfDue():
	case d.ownerAhead() != nil || d.isBeingReplaced(o):
		d.followRestart(o)
	default:
		d.resize()
		d.whileAttemptLasts(d.keepRoomOfLosses, d.expireOperatorsVacancies, d.carryOn)
	}
}

// isBeingReplaced reports whether the operator will have to make all of the gang's pods again.
func (v *view) isBeingReplaced(o *workload.Owner) bool {
	losses := v.losses(true)
	if len(losses) == 0 || len(v.unbound()) > 0 {
		return false
	}
	led := workload.KindOf(o.OwnerRef).Operator.Led
	return len(losses) == len(v.expected()) || led && slices.ContainsFunc(losses, func(l *loss) bool { return l.rank == 0 })
}

// followRestart begins an attempt, so that the new pods start together even if some of the room is lost.
func (d *decider) followRestart(o *workload.Owner) {
	d.out.NeedsLiveOwner = true
	if o.Unwanted && workload.IsService(o.OwnerRef) {
		d.takeDown(gang.ReasonScaled, o.Title()+" was scaled down", false)
		return
	}
	message := o.Title() + " is making new pods"
	if first := d.firstLoss(true); first != nil && len(d.rec.State.Vacancies) == 0 {
		d.noteLoss(first)
	}
	if f := d.rec.Failure; f != nil && f.Attempt == d.rec.Attempt {
		message += ": " + f.Message
	}
	d.takeDown(gang.ReasonOwnerRestarted, message, true)
}

func (d *decider) noteLoss(l *loss) {
	if d.rec.Failure = d.failureOf(l); l.fault.Reason == gang.ReasonMemberFailed {
		d.noteEnding(d.rec.Failure)
	}
}

// keepRoomOfLosses leaves lost ranks vacant, for the operator to fill or to give up on.
func (d *decider) keepRoomOfLosses() {
	losses := d.losses(true)
	if len(losses) == 0 || len(d.unbound()) > 0 {
		return
	}
	if len(d.rec.State.Vacancies) == 0 || d.rec.Failure == nil {
		d.noteLoss(losses[0])
	}
	d.addVacancies(losses, false)
	// The others may not start before a replacement has, and only a running gang takes those.
	d.enter(gang.Running, gang.ReasonReplacing, "%s", d.rec.Failure.Message)
	// A container that starts from now on must not be told the address of a pod that is gone.
	d.rec.Values, d.rec.State.Wired = nil, time.Time{}
}

// expireOperatorsVacancies bounds how long room is kept for a pod that does not come, and how long the others run without one that has no room.
func (d *decider) expireOperatorsVacancies() {
	o := d.operator()
	tolerant := workload.KindOf(o.OwnerRef).Operator.Tolerant || o.MinSize > 0 && len(d.expected()) >= o.MinSize
	for _, vacancy := range slices.Clone(d.rec.State.Vacancies) {
		m := d.current[vacancy.Rank]
		switch occupied := m != nil && m.Occupies(); {
		case occupied && d.lost(m.Node):
			if d.waitForExit(m, vacancy.Since); !m.Deleted {
				d.out.Pods.Delete = append(d.out.Pods.Delete, m)
			}
		case occupied, d.Plan != nil, d.isLate(vacancy.Rank):
		case d.spec != nil && d.spec.Size == 0 && d.present() >= o.Size:
			d.dropRank(vacancy.Rank)
		case d.waitUntil(vacancy.Since.Add(d.ReplaceTimeout)):
		case tolerant:
			d.dropRank(vacancy.Rank)
		case d.Wait != nil || d.Backoff.Message != "":
			d.handleFailure(d.gangFailure(gang.ReasonReplaceTimeout, "there is no room for the pod that is to take rank %d", vacancy.Rank), true)
			d.releaseRoom()
			return
		default:
			d.unassign(vacancy.Rank)
		}
	}
}

// noteOperatorsSuccesses keeps Done to the ranks that the operator will not run again.
func (d *decider) noteOperatorsSuccesses() {
	o, state := d.operator(), &d.rec.State
	if d.ownerAhead() != nil || o.Suspension != workload.NotSuspended && workload.KindOf(o.OwnerRef).StopsBySuspension() {
		state.Done = nil
		return
	}
	for _, m := range d.bound {
		if m.Done && !m.Deleted && !m.Untracked && !d.isOutdated(m.Owner) {
			state.Done = gang.Ranks(state.Done).With(m.Rank)
		}
	}
	again := map[int]bool{}
	for _, m := range slices.Concat(d.bound, d.waiting) {
		if m.Occupies() {
			again[m.Rank] = true
		} else if m.Waits() && m.Spec != nil && m.Index != gang.NoIndex {
			first, _ := m.Spec.Layout(d.rec.Size).Span(m.Spec.Role)
			again[first+m.Index] = true
		}
	}
	state.Done = slices.DeleteFunc(state.Done, func(rank int) bool { return again[rank] })
}

// followOperator takes the operator's outcome once that has stopped its pods. Until then they hold their room, and can be preempted.
func (d *decider) followOperator(o *workload.Owner) {
	left := slices.DeleteFunc(slices.Clone(d.bound), func(m *member.Member) bool { return !m.Occupies() || m.Deleted })
	switch {
	case len(left) > 0 && d.rec.Phase.Active() && d.Preemption == nil && !d.isOutOfTime():
		d.assign(slices.DeleteFunc(d.boundAssignments(), func(a place.Assignment) bool { return !d.current[a.Rank].Occupies() }))
		d.enter(gang.Running, gang.ReasonFinishing, "%s has %s, and its own clean-up decides when to stop the %s left", o.Title(), strings.ToLower(string(o.Outcome)), gang.Plural(len(left), "pod"))
	case o.Outcome == gang.Succeeded:
		d.end(gang.Succeeded, gang.ReasonCompleted, o.Title()+" completed")
	case d.rec.Failure != nil && d.rec.Failure.Reason == gang.ReasonMemberFailed && d.rec.Failure.Attempt >= d.rec.Attempt-1:
		d.end(gang.Failed, gang.ReasonMemberFailed, fmt.Sprintf("%s; %s failed: %s", d.rec.Failure.Message, o.Title(), o.Why))
	default:
		d.fail(d.gangFailure(gang.ReasonOwnerFailed, "%s failed: %s", o.Title(), o.Why), "")
	}
}

// leaveToOperator is tearDown for the pods that the operator removes itself: because it restarts or
// is suspended anyway, or because Muster suspends it. It reports whether there are any to wait for.
func (d *decider) leaveToOperator() (waiting bool) {
	if !d.isOperated() {
		return false
	}
	o, reason := d.operator(), d.rec.Reason
	bySuspension := workload.KindOf(o.OwnerRef).StopsBySuspension()
	own := reason == gang.ReasonOwnerRestarted || reason == gang.ReasonSuspended || reason == gang.ReasonScaled
	if !own && !bySuspension {
		return false
	}
	for _, m := range d.bound {
		// An ended pod that the operator saw after it was resumed would count as a failure.
		if !m.Occupies() && (own || d.lost(m.Node)) || !d.waitUntil(d.inPhase(m.Grace+d.TerminationTimeout)) {
			continue
		}
		waiting = true
		// The operator would give it all of its own grace period.
		grace := d.rec.State.EvictionGrace
		if reason == gang.ReasonPreempted && o.Suspension == workload.SuspendedByMuster && grace > 0 && grace < m.Grace && (!m.Deleted || m.GraceEnds.After(d.Now.Add(grace))) {
			d.out.Pods.Kill, d.out.Pods.Grace = append(d.out.Pods.Kill, m), grace
		}
	}
	if waiting && !own && o.Suspension == workload.NotSuspended && o.Outcome == "" && !d.ownersGone() {
		d.out.Jobs.Suspend = append(d.out.Jobs.Suspend, o)
	}
	return waiting
}

// dropStrays deletes the waiting pods of an operator's object that is gone, if another controller
// keeps them alive. That is so after a restore from backup, and the pods that take their place find the new object.
func (d *decider) dropStrays() {
	for _, m := range d.Members {
		if m.Waits() && workload.IsOperated(m.Owner) && d.gone(m.Owner) && !d.waitUntil(m.Created.Add(d.TerminationTimeout)) {
			d.discard(m)
		}
	}
}
