package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// untrack takes the Job's finalizer off the pods that were admitted with it. A pod that
// prepare-uninstall has given it back to keeps it for as long as it is left to run.
func (d *decider) untrack() {
	if d.rec == nil || d.abandoned() {
		return
	}
	for _, m := range slices.Concat(d.waiting, d.bound) {
		leaving := m.Deleted || m.Bound() && (m.Attempt != d.rec.Attempt || d.rec.Phase.Ended())
		if workload.IsOperated(m.Owner) {
			// An operator's Job counts every end but those that Muster brings about in order to come back.
			if d.rec.Phase == gang.Restarting && m.Bound() && d.stopsPods() {
				d.out.Pods.Untrack = appendIfTracked(d.out.Pods.Untrack, m)
			}
		} else if m.Tracked && !m.Terminal && (!m.HandedBack || leaving) {
			d.out.Pods.Untrack = append(d.out.Pods.Untrack, m)
		}
	}
}

func (d *decider) stopsPods() bool {
	return len(d.out.Pods.Evict)+len(d.out.Pods.Delete)+len(d.out.Pods.Kill) > 0
}

// raiseLimits keeps the restarts of sidecars from failing a Job whose gang could recover. Those count whatever the finalizer.
func (d *decider) raiseLimits() {
	if d.rec == nil || d.rec.Phase.Ended() || d.rec.State.Policy.OnFailure == gang.Fail || d.rec.State.Policy.OnFailure == "" {
		return
	}
	for _, job := range d.undecidedJobs() {
		if job.LimitsRestarts && slices.ContainsFunc(d.Members, func(m *member.Member) bool { return m.Owner.UID == job.UID && m.RestartsInPlace }) {
			d.out.Jobs.RaiseLimit = append(d.out.Jobs.RaiseLimit, job)
		}
	}
}

// discard deletes a waiting pod so that no Job counts it as failed.
func (d *decider) discard(m *member.Member) {
	d.out.Pods.Untrack, d.out.Pods.Delete = appendIfTracked(d.out.Pods.Untrack, m), append(d.out.Pods.Delete, m)
}

func appendIfTracked(list []*member.Member, m *member.Member) []*member.Member {
	if m.Tracked && !m.Terminal {
		return append(list, m)
	}
	return list
}
