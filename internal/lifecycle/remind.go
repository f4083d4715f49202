package lifecycle

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/workload"
)

// firstReminder is just over the five minutes for which the Job controller waits to see a pod that it made.
const firstReminder = 5*time.Minute + 10*time.Second

// remindJobs wakes the Jobs that the gang has long waited for, at doubling intervals.
//
// The Job controller leaves a Job alone until it has seen every pod that it made. If Muster
// removes one while that controller's watch is broken, it never will. It gives up waiting,
// but finds that out only when the Job next changes.
func (r *run) remindJobs() {
	since := r.waitsForJobsSince()
	if since.IsZero() {
		return
	}
	for _, job := range r.liveOwners() {
		if !workload.IsBatch(job.OwnerRef) || job.Finished || job.Suspension != workload.NotSuspended {
			continue
		}
		var due time.Time
		for wait := firstReminder; wait > 0 && r.passed(since.Add(wait)); wait *= 2 {
			due = since.Add(wait)
		}
		if token := fmt.Sprint("reminder-", due.Unix()); !due.IsZero() && job.Woken != token {
			r.out.Jobs.Wake, r.out.Jobs.Token = append(r.out.Jobs.Wake, job), token
		}
	}
}

// waitsForJobsSince is when Muster left it to the gang's Jobs to finish, or to make new pods. It is zero if they owe nothing.
func (r *run) waitsForJobsSince() time.Time {
	switch {
	case r.rec == nil:
		return time.Time{}
	case r.rec.Phase.Ended():
		return r.rec.State.Since
	}
	pods := len(r.waiting)
	if r.rec.Phase.Active() {
		pods += len(r.expected()) + len(r.rec.State.Done)
	}
	if pods >= r.rec.Size {
		return time.Time{}
	}
	return r.rec.State.RetryAt
}
