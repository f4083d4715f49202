package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// tearDown stops the pods of earlier attempts, and reports whether the next may begin.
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
	cleared := !d.leaveToOperator() && !d.stop(d.bound, d.rec.State.Since, func(m *member.Member) bool {
		// Only deleting a pod takes it out of its Service before it gets SIGTERM.
		return d.rec.History.Keeps(m.UID) && !workload.IsService(m.Owner) || d.hasCompleted(m.Owner) && m.HasFinished()
	})
	// The time for which room is kept for new pods counts from RetryAt, and must not run out before the old are gone.
	if !cleared && !d.waitUntil(d.rec.State.RetryAt.Add(time.Minute)) {
		d.rec.State.RetryAt = d.Now
	}
	return cleared && !d.waitUntil(d.rec.State.RetryAt)
}

// stopCompletedJobs ends what still runs of the Jobs that have completed while their gang goes on.
func (d *decider) stopCompletedJobs() {
	for _, t := range d.rec.State.Tallies {
		if !t.Completed.IsZero() {
			pods := slices.DeleteFunc(slices.Clone(d.bound), func(m *member.Member) bool { return m.Owner.UID != t.Job })
			d.stop(pods, t.Completed, (*member.Member).HasFinished)
		}
	}
}

// stop ends those of some pods that still take room, as was decided at some time. One whose
// log matters ends in place if it can, and the others are deleted. It reports whether it waits for any.
func (d *decider) stop(pods []*member.Member, since time.Time, logMatters func(*member.Member) bool) (waiting bool) {
	var going []*member.Member
	for _, m := range pods {
		switch {
		case !m.Occupies():
			continue
		case m.Deleted:
			waiting = d.waitForExit(m, since) || waiting
			continue
		case d.lost(m.Node) || !d.waitUntil(since.Add(m.Grace+d.TerminationTimeout)):
			going = append(going, m)
		case !m.Lingers || m.Stopping:
		case logMatters(m) && d.canStopInPlace(m):
			d.out.Pods.Stop = append(d.out.Pods.Stop, m)
		default:
			going = append(going, m)
		}
		waiting = true
		if job := d.Owners[m.Owner.UID]; job != nil && job.IgnoresDisruptions() && m.Lingers && !m.Disrupted && (m.Fault == nil || m.Stopping) {
			d.out.Pods.Disrupt = append(d.out.Pods.Disrupt, m)
		}
	}
	switch grace := d.crashGrace(); {
	case d.rec.Reason == gang.ReasonPreempted:
		d.evict(going)
	case grace > 0:
		d.out.Pods.Kill, d.out.Pods.Grace = append(d.out.Pods.Kill, going...), grace
	default:
		d.out.Pods.Delete = append(d.out.Pods.Delete, going...)
	}
	return waiting
}

// canStopInPlace reports whether a pod has a log, and may be stopped through its
// deadline. That takes the pod's own grace period, and asks no disruption budget.
func (v *view) canStopInPlace(m *member.Member) bool {
	switch grace := v.crashGrace(); {
	case v.DeadlineRefused, workload.IsOperated(m.Owner), grace > 0 && grace < m.Grace:
		return false
	case v.rec.Reason == gang.ReasonPreempted && (v.Budgets.Cover(v.Key.Namespace, m.Demand.Traits) || v.rec.State.EvictionGrace > 0 && v.rec.State.EvictionGrace < m.Grace):
		return false
	}
	return m.Started || m.Fault != nil || m.Initializing
}

// crashGrace is 0 where each pod gets its own grace period. A member that is evicted or deleted is told first, and may need its peers to save its state.
func (v *view) crashGrace() time.Duration {
	switch v.rec.Reason {
	case gang.ReasonMemberFailed, gang.ReasonMemberRejected, gang.ReasonNodeLost, gang.ReasonStalled, gang.ReasonStartTimeout, gang.ReasonBindFailed:
		return v.rec.State.Policy.CrashGrace
	}
	return 0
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
