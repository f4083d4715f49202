package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// dropLeftovers deletes the pods that a Job made for a gang before it heard that this had ended, and would leave. They would keep quota, or a sweep's slots.
func (d *decider) dropLeftovers() {
	for _, m := range d.Members {
		if m.Waits() && workload.IsBatch(m.Owner) && d.decided(m.Owner) && (m.Owner.Part != "" || d.Owners[m.Owner.UID].Finished) {
			d.discard(m)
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
		case c.Outcome == gang.Succeeded && isDraining(c):
			d.drain(job, c.Succeeded)
		case c.Outcome == gang.Succeeded && job.SucceededPods == 0 && job.Part == "" && len(countable) > 0:
			// The Job may have counted them already, and its watch be behind.
			d.out.NeedsLiveOwner, d.out.Pods.Track = true, append(d.out.Pods.Track, countable...)
		default:
			d.out.Jobs.Conclude = append(d.out.Jobs.Conclude, c)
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
