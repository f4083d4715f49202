package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// tearDown removes the pods of earlier attempts, and reports whether the next may begin.
func (d *decider) tearDown() bool {
	if d.rec.Phase != gang.Restarting {
		// A pod that was given up on still blocks its name, and its node may yet be lost.
		for _, m := range d.bound {
			if m.Occupies() {
				d.waitForExit(m, d.rec.State.Since)
			}
		}
		return true
	}
	if d.Preemption != nil {
		d.releaseRoom()
	}
	d.refund()
	var running []*member.Member
	cleared := true
	for _, m := range d.bound {
		if m.Occupies() && !m.Deleted {
			running = append(running, m)
		}
		if m.Occupies() && d.waitForExit(m, d.rec.State.Since) {
			cleared = false
		}
	}
	d.remove(running)
	// The time for which room is kept for new pods counts from RetryAt, and must not run out before the old are gone.
	if !cleared && !d.waitUntil(d.rec.State.RetryAt.Add(time.Minute)) {
		d.rec.State.RetryAt = d.Now
	}
	return cleared && !d.waitUntil(d.rec.State.RetryAt)
}

// remove gets rid of running pods in the way that costs their owner least.
// Deleting a Job's pods counts against its backoffLimit; suspending it does not.
func (d *decider) remove(running []*member.Member) {
	if d.rec.Reason == gang.ReasonPreempted {
		d.evict(running)
		return
	}
	suspend := false
	for _, m := range running {
		switch {
		case !d.waitUntil(d.inPhase(d.TerminationTimeout)):
			d.out.Pods.Delete = append(d.out.Pods.Delete, m)
		case workload.IsBatch(m.Owner) && !d.gone(m.Owner):
			suspend = true
		default:
			d.out.Pods.Delete = append(d.out.Pods.Delete, m)
		}
	}
	if suspend {
		d.suspendJobs()
	}
}

// untrack hides from their Job the pods that are told to go and are meant to come
// back, as suspending it does. A trainer that saves its state and exits with 0
// would otherwise have completed its index for good.
func (d *decider) untrack() {
	if d.rec == nil || d.rec.Phase.Ended() || d.ownersGone() {
		return
	}
	leaving := slices.DeleteFunc(slices.Clone(d.bound), func(m *member.Member) bool { return !m.Deleted || m.Fault == nil })
	for _, m := range slices.Concat(leaving, d.out.Pods.Evict) {
		if m.Tracked && m.Occupies() {
			d.out.Pods.Untrack = append(d.out.Pods.Untrack, m)
		}
	}
}

// waitForExit waits for a pod to terminate, within bounds. On a lost node
// nobody will ever confirm its end, so it is then abandoned.
func (d *decider) waitForExit(m *member.Member, since time.Time) (waiting bool) {
	if !d.lost(m.Node) {
		return !m.Deleted || d.waitUntil(since.Add(m.Grace+d.TerminationTimeout))
	}
	if waiting = !m.Deleted || d.waitUntil(since.Add(d.TerminationTimeout)); !waiting && m.Grace > 0 {
		d.out.Pods.Abandon = append(d.out.Pods.Abandon, m)
	}
	return waiting
}
