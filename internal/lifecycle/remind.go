package lifecycle

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

const (
	// nudgeAfter is when new pods are late. A Job whose pods were refused while Muster was down waits up to a minute before it tries again.
	nudgeAfter = 5 * time.Second
	// firstReminder is just over the five minutes for which the Job controller waits to see a pod that it made.
	firstReminder = 5*time.Minute + 10*time.Second
)

// remindJobs wakes the Jobs that the gang has long waited for, at doubling intervals.
//
// The Job controller leaves a Job alone until it has seen every pod that it made. If Muster
// removes one while that controller's watch is broken, it never will. It gives up waiting,
// but finds that out only when the Job next changes.
func (d *decider) remindJobs() {
	since := d.waitsForJobsSince()
	if since.IsZero() {
		return
	}
	for _, job := range d.liveOwners() {
		if !workload.IsBatch(job.OwnerRef) || job.Finished || job.Suspension != workload.NotSuspended {
			continue
		}
		var due time.Time
		if d.rec.Phase == gang.Restarting && len(d.waiting) == 0 && !d.waitUntil(since.Add(nudgeAfter)) {
			due = since.Add(nudgeAfter)
		}
		for wait := firstReminder; wait > 0 && !d.waitUntil(since.Add(wait)); wait *= 2 {
			due = since.Add(wait)
		}
		// The gangs of a sweep share one Job, and must not take turns at it.
		if token := fmt.Sprint("reminder-", due.Unix()); !due.IsZero() && job.Woken < token {
			d.out.Jobs.Wake, d.out.Jobs.Token = append(d.out.Jobs.Wake, job), token
		}
	}
}

// waitsForJobsSince is when Muster left it to the gang's Jobs to finish, or to make new pods. It is zero if they owe nothing.
func (v *view) waitsForJobsSince() time.Time {
	switch {
	case v.rec == nil:
		return time.Time{}
	case v.rec.Phase.Ended():
		return v.rec.State.Since
	case v.lacksPods():
		return v.rec.State.RetryAt
	}
	return time.Time{}
}

// lacksPods reports whether the gang's owners have yet to make a pod for some rank.
func (v *view) lacksPods() bool {
	pods := len(v.waiting) + len(v.rec.State.Done)
	if v.rec.Phase.Active() {
		pods += len(v.expected())
	}
	return pods < v.rec.Size
}
