package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// A work queue is a Job without completions. Once it has counted one success it makes
// no more pods, and completes as soon as it has no active one.

// isDraining reports whether a Job is a work queue that has a success to count.
func isDraining(c workload.Conclusion) bool { return len(c.Succeeded) > 0 && c.Owner.WorkQueue }

// awaitsWorkers reports whether a Job is a work queue of which a member still works, however far its parallelism has been lowered.
func (v *view) awaitsWorkers(job *workload.Owner, succeeded gang.Ranks) bool {
	return job.WorkQueue && slices.ContainsFunc(v.bound, func(m *member.Member) bool {
		return runsFor(job, m) && v.current[m.Rank] == m && !succeeded.Has(m.Rank)
	})
}

// drain tells a work queue of all its successes at once. When it has counted them, the replacements for which it would wait can go.
func (d *decider) drain(job *workload.Owner, succeeded gang.Ranks) {
	if int(job.SucceededPods) < len(succeeded) {
		d.out.Jobs.Conclude = append(d.out.Jobs.Conclude, workload.Conclusion{Owner: job, Succeeded: succeeded})
		return
	}
	for _, m := range d.Members {
		if m.Waits() && m.Owner.UID == job.UID {
			d.discard(m)
		}
	}
}
