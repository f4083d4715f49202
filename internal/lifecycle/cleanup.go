package lifecycle

import (
	"math"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

const (
	// recordLife is how long the record of an ended run outlives its last pod, without ttl.
	recordLife = 24 * time.Hour
	// jobPatience is how long a Job whose pods all succeeded gets to notice that itself.
	jobPatience = 2 * time.Second
)

// cleanUp frees the room of an ended run, makes its Jobs agree, and in the end forgets it.
func (d *decider) cleanUp() {
	d.resumeJobs()
	d.nameCulprit()
	ttl := d.rec.State.Policy.TTL
	expired := ttl != nil && !d.waitUntil(d.inPhase(*ttl))
	sweep := expired || d.sweeps()

	var stopping, survivors []*member.Member
	for _, m := range d.bound {
		switch {
		case !m.Occupies():
			// A Job counts its finished pods, and must have done so before they go.
			if owner := d.Owners[m.Owner.UID]; sweep && !m.Deleted && (owner == nil || !workload.IsBatch(m.Owner) || owner.Finished) {
				d.out.Pods.Delete = append(d.out.Pods.Delete, m)
			}
		case m.Deleted:
			d.waitForExit(m, d.rec.State.Since)
		case d.decided(m.Owner) && d.waitUntil(d.inPhase(d.TerminationTimeout)):
			// That Job deletes what still runs. This pod may have ended unseen, and its log would be lost.
		case d.endsInPlace(m, sweep):
			stopping = append(stopping, m)
			d.waitUntil(d.inPhase(m.Grace + d.TerminationTimeout))
		default:
			survivors = append(survivors, m)
		}
	}
	d.stop(stopping, survivors)
	d.dropUnbound(sweep)
	d.forget(expired)
}

// sweeps reports whether cleanup asks for finished pods to go too.
func (v *view) sweeps() bool {
	switch v.cleanup() {
	case gang.CleanupAll:
		return true
	case gang.CleanupOnSuccess:
		return v.rec.Phase == gang.Succeeded
	case gang.CleanupOnFailure:
		return v.rec.Phase == gang.Failed
	}
	return false
}

func (v *view) cleanup() gang.Cleanup {
	if i := slices.IndexFunc(v.bound, func(m *member.Member) bool { return m.Spec != nil }); i >= 0 {
		return v.bound[i].Spec.Cleanup
	}
	return gang.CleanupRunning
}

// endsInPlace reports whether a pod that still takes room is to end without being deleted.
func (v *view) endsInPlace(m *member.Member, sweep bool) bool {
	culprit := v.rec.Phase == gang.Failed && v.rec.Failure != nil && v.rec.Failure.UID == m.UID
	logMatters := m.Done || culprit || v.cleanup() == gang.CleanupNone
	return (!m.Lingers || (logMatters && !sweep)) && !v.lost(m.Node) && !v.reached(v.inPhase(m.Grace+v.TerminationTimeout))
}

// stop ends the pods that still run. A Job that has its outcome deletes its
// active pods, so it is given the outcome only when those whose logs matter have
// stopped. Until then it is shielded from the failures that stopping causes.
func (d *decider) stop(stopping, survivors []*member.Member) {
	for _, m := range stopping {
		if m.Lingers && !m.Stopping {
			d.out.Pods.Stop = append(d.out.Pods.Stop, m)
		}
	}
	if d.rec.Reason == gang.ReasonPreempted {
		d.evict(survivors)
		// The Job would delete them whatever their budgets say.
		stopping = append(stopping, survivors...)
	} else {
		d.out.Pods.Delete = append(d.out.Pods.Delete, survivors...)
	}
	harmless := len(survivors) == 0 && !slices.ContainsFunc(stopping, func(m *member.Member) bool { return m.Lingers })
	for _, job := range d.undecidedJobs() {
		if !harmless && len(stopping) > 0 && job.BackoffLimit < math.MaxInt32 {
			d.out.Jobs.Shield = append(d.out.Jobs.Shield, job)
		}
		if d.completesUnaided() {
			d.waitUntil(d.inPhase(jobPatience))
		} else if len(stopping) == 0 {
			d.out.Jobs.Conclude = append(d.out.Jobs.Conclude, job)
		}
	}
}

// completesUnaided reports whether the Job controller can still be expected to end the Jobs itself.
// One that lags, and finds an outcome on a Job whose pods it has not counted, may never finish that Job.
func (v *view) completesUnaided() bool {
	uncounted := func(m *member.Member) bool { return m.Tracked && !m.Gone }
	return v.allSucceeded() && (slices.ContainsFunc(v.bound, uncounted) || !v.reached(v.inPhase(jobPatience)))
}

func (v *view) allSucceeded() bool {
	return v.rec.Phase == gang.Succeeded && len(v.rec.State.Done) == v.rec.Size &&
		!slices.ContainsFunc(v.bound, func(m *member.Member) bool { return m.Attempt == v.rec.Attempt && !m.Succeeded })
}

func (v *view) undecidedJobs() []*workload.Owner {
	return slices.DeleteFunc(v.liveOwners(), func(o *workload.Owner) bool { return !workload.IsBatch(o.OwnerRef) || o.Outcome != "" })
}

// dropUnbound deletes the bare pods that were released with this run and never
// bound. Owned ones are left to their owner, which would only make them again.
func (d *decider) dropUnbound(sweep bool) {
	if d.rec.Phase != gang.Failed || (d.cleanup() == gang.CleanupNone && !sweep) {
		return
	}
	for _, m := range d.waiting {
		if m.Bare() && !m.Gated && m.Created.Before(d.rec.State.Since) {
			d.out.Pods.Delete = append(d.out.Pods.Delete, m)
		}
	}
}

// woundUp reports whether nothing is left to do for an ended run but to wait.
func (v *view) woundUp() bool {
	return len(v.undecidedJobs()) == 0 &&
		!slices.ContainsFunc(v.bound, func(m *member.Member) bool { return m.Occupies() && !m.Deleted && !v.gone(m.Owner) })
}

// forget drops the record when its time is up. While the owner's new pods wait,
// the record stays: it is what keeps a failed service from starting again.
func (d *decider) forget(expired bool) {
	state := &d.rec.State
	if len(d.bound) > 0 || !d.woundUp() || slices.ContainsFunc(d.waiting, d.ownedByRun) {
		state.Emptied = time.Time{}
		return
	}
	if state.Emptied.IsZero() {
		state.Emptied = d.Now
	}
	if expired || (state.Policy.TTL == nil && !d.waitUntil(state.Emptied.Add(recordLife))) {
		d.rec = nil
	}
}
