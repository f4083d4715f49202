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

// dropLeftovers deletes the pods that a sweep's Job made for a gang before it heard that this had ended. They would keep the next gang's slots.
func (d *decider) dropLeftovers() {
	for _, m := range d.Members {
		if m.Waits() && m.Owner.Part != "" && workload.IsBatch(m.Owner) && d.decided(m.Owner) {
			d.out.Pods.Delete = append(d.out.Pods.Delete, m)
		}
	}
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

// concludeJobs tells each Job its outcome, once that is final.
//
// A Job with an outcome deletes every pod that it takes for active, and its log with it. So it is told only when Muster has
// seen to those pods. Those that succeeded first get their finalizer back: the Job controller learns of that through its
// watch of pods, and so cannot be behind on them. Most Jobs then complete by themselves.
func (d *decider) concludeJobs() {
	if d.rec == nil {
		return
	}
	for _, job := range d.undecidedJobs() {
		c := d.conclusionOf(job)
		if c.Outcome == "" {
			continue
		}
		pods := slices.DeleteFunc(slices.Clone(d.bound), func(m *member.Member) bool { return m.Owner.UID != job.UID || m.Deleted })
		if slices.ContainsFunc(pods, func(m *member.Member) bool { return m.Occupies() || m.Tracked && m.Succeeded }) {
			continue
		}
		t := tallyOf(d.rec, job.UID)
		countable := slices.DeleteFunc(pods, func(m *member.Member) bool {
			return !m.Done || !m.Succeeded || m.Attempt != t.Attempt || !t.Succeeded.Has(m.Rank)
		})
		switch {
		case c.Outcome == gang.Succeeded && job.WorkQueue && len(c.Succeeded) > 0:
			d.drainWorkQueue(job, c.Succeeded)
		case c.Outcome == gang.Succeeded && job.SucceededPods == 0 && job.Part == "" && len(countable) > 0:
			// The Job may have counted them already, and its watch be behind.
			d.out.NeedsLiveOwner, d.out.Pods.Track = true, append(d.out.Pods.Track, countable...)
		default:
			d.out.Jobs.Conclude = append(d.out.Jobs.Conclude, c)
		}
	}
}

// drainWorkQueue lets a Job without completions end by itself. That would complete on the first pod that it
// counts, so it is told of all at once. From then on it makes no pods, and waits only for the replacements to go.
func (d *decider) drainWorkQueue(job *workload.Owner, succeeded gang.Ranks) {
	if int(job.SucceededPods) < len(succeeded) {
		d.out.Jobs.Conclude = append(d.out.Jobs.Conclude, workload.Conclusion{Owner: job, Succeeded: succeeded})
		return
	}
	for _, m := range d.Members {
		if m.Waits() && m.Owner.UID == job.UID {
			d.out.Pods.Untrack, d.out.Pods.Delete = appendIfTracked(d.out.Pods.Untrack, m), append(d.out.Pods.Delete, m)
		}
	}
}

func (v *view) conclusionOf(job *workload.Owner) workload.Conclusion {
	c := workload.Conclusion{Owner: job, Succeeded: tallyOf(v.rec, job.UID).Indexes()}
	switch {
	case v.hasCompleted(job.OwnerRef) && v.rec.Phase != gang.Succeeded:
		c.Outcome, c.Message = gang.Succeeded, gang.Plural(len(c.Succeeded), "pod")+" succeeded"
	case v.rec.Phase.Ended():
		c.Outcome, c.Message, c.Failure = v.rec.Phase, v.rec.Message, v.rec.Failure
	}
	return c
}

func (v *view) undecidedJobs() []*workload.Owner {
	return slices.DeleteFunc(v.liveOwners(), func(o *workload.Owner) bool { return !workload.IsBatch(o.OwnerRef) || o.Outcome != "" })
}
