package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// tearDown removes the pods of earlier attempts, and reports whether the next may begin.
func (r *run) tearDown() bool {
	if r.rec.Phase != gang.Restarting {
		// A pod that was given up on still blocks its name, and its node may yet be lost.
		for _, m := range r.bound {
			if m.Occupies() {
				r.givesUpOn(m, r.rec.State.Since)
			}
		}
		return true
	}
	if r.Preemption != nil {
		r.releaseRoom()
	}
	r.refund()
	var running []*member.Member
	cleared := true
	for _, m := range r.bound {
		if m.Occupies() && !m.Deleted {
			running = append(running, m)
		}
		if m.Occupies() && !r.givesUpOn(m, r.rec.State.Since) {
			cleared = false
		}
	}
	r.remove(running)
	// The time for which room is kept for new pods counts from RetryAt, and must not run out before the old are gone.
	if !cleared && r.passed(r.rec.State.RetryAt.Add(time.Minute)) {
		r.rec.State.RetryAt = r.Now
	}
	return cleared && r.passed(r.rec.State.RetryAt)
}

// remove gets rid of running pods in the way that costs their owner least.
// Deleting a Job's pods counts against its backoffLimit; suspending it does not.
func (r *run) remove(running []*member.Member) {
	suspend := false
	for _, m := range running {
		switch {
		case r.after(r.TerminationTimeout):
			r.out.Pods.Delete = append(r.out.Pods.Delete, m)
		case r.rec.Reason == gang.ReasonPreempted:
			r.out.Pods.Evict = append(r.out.Pods.Evict, m)
		case workload.IsBatch(m.Owner) && !r.gone(m.Owner):
			suspend = true
		default:
			r.out.Pods.Delete = append(r.out.Pods.Delete, m)
		}
	}
	if suspend {
		r.suspendJobs()
	}
}

// untrack hides from their Job the pods that are told to go and are meant to come
// back, as suspending it does. A trainer that saves its state and exits with 0
// would otherwise have completed its index for good.
func (r *run) untrack() {
	if r.rec == nil || r.rec.Phase.Ended() || r.ownersGone() {
		return
	}
	leaving := slices.DeleteFunc(slices.Clone(r.bound), func(m *member.Member) bool { return !m.Deleted || m.Fault == nil })
	for _, m := range slices.Concat(leaving, r.out.Pods.Evict) {
		if m.Tracked && m.Occupies() {
			r.out.Pods.Untrack = append(r.out.Pods.Untrack, m)
		}
	}
}

// givesUpOn reports whether a terminating pod has been waited for long enough.
// On a lost node nobody will ever confirm its end, so it is abandoned.
func (r *run) givesUpOn(m *member.Member, since time.Time) bool {
	if !r.lost(m.Node) {
		return m.Deleted && r.passed(since.Add(m.Grace+r.TerminationTimeout))
	}
	if !m.Deleted || !r.passed(since.Add(r.TerminationTimeout)) {
		return false
	}
	if m.Grace > 0 {
		r.out.Pods.Abandon = append(r.out.Pods.Abandon, m)
	}
	return true
}
