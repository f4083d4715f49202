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
func (r *run) cleanUp() {
	r.resumeJobs()
	r.nameCulprit()
	ttl := r.rec.State.Policy.TTL
	expired := ttl != nil && r.after(*ttl)
	sweep := expired || r.sweeps()

	var stopping, survivors []*member.Member
	for _, m := range r.bound {
		switch {
		case !m.Occupies():
			// A Job counts its finished pods, and must have done so before they go.
			if owner := r.Owners[m.Owner.UID]; sweep && !m.Deleted && (owner == nil || !workload.IsBatch(m.Owner) || owner.Finished) {
				r.out.Pods.Delete = append(r.out.Pods.Delete, m)
			}
		case m.Deleted:
			r.givesUpOn(m, r.rec.State.Since)
		case r.decided(m.Owner) && !r.after(r.TerminationTimeout):
			// That Job deletes what still runs. This pod may have ended unseen, and its log would be lost.
		case r.endsInPlace(m, sweep):
			stopping = append(stopping, m)
		default:
			survivors = append(survivors, m)
		}
	}
	r.stop(stopping, survivors)
	r.dropUnbound(sweep)
	r.forget(expired)
}

// sweeps reports whether cleanup asks for finished pods to go too.
func (r *run) sweeps() bool {
	switch r.cleanup() {
	case gang.CleanupAll:
		return true
	case gang.CleanupOnSuccess:
		return r.rec.Phase == gang.Succeeded
	case gang.CleanupOnFailure:
		return r.rec.Phase == gang.Failed
	}
	return false
}

func (r *run) cleanup() gang.Cleanup {
	if i := slices.IndexFunc(r.bound, func(m *member.Member) bool { return m.Spec != nil }); i >= 0 {
		return r.bound[i].Spec.Cleanup
	}
	return gang.CleanupRunning
}

// endsInPlace reports whether a pod that still takes room is to end without being deleted.
func (r *run) endsInPlace(m *member.Member, sweep bool) bool {
	culprit := r.rec.Phase == gang.Failed && r.rec.Failure != nil && r.rec.Failure.UID == m.UID
	logMatters := m.Done || culprit || r.cleanup() == gang.CleanupNone
	return (!m.Lingers || (logMatters && !sweep)) && !r.lost(m.Node) && !r.after(m.Grace+r.TerminationTimeout)
}

// stop ends the pods that still run. A Job that has its outcome deletes its
// active pods, so it is given the outcome only when those whose logs matter have
// stopped. Until then it is shielded from the failures that stopping causes.
func (r *run) stop(stopping, survivors []*member.Member) {
	for _, m := range stopping {
		if m.Lingers && !m.Stopping {
			r.out.Pods.Stop = append(r.out.Pods.Stop, m)
		}
	}
	if r.rec.Reason == gang.ReasonPreempted && !r.after(r.TerminationTimeout) {
		r.out.Pods.Evict = survivors
	} else {
		r.out.Pods.Delete = append(r.out.Pods.Delete, survivors...)
	}
	harmless := len(survivors) == 0 && !slices.ContainsFunc(stopping, func(m *member.Member) bool { return m.Lingers })
	for _, job := range r.undecidedJobs() {
		if !harmless && len(stopping) > 0 && job.BackoffLimit < math.MaxInt32 {
			r.out.Jobs.Shield = append(r.out.Jobs.Shield, job)
		}
		if len(stopping) == 0 && !r.completesUnaided() {
			r.out.Jobs.Conclude = append(r.out.Jobs.Conclude, job)
		}
	}
}

// completesUnaided reports whether the Job controller can still be expected to end the Jobs itself.
// One that lags, and finds an outcome on a Job whose pods it has not counted, may never finish that Job.
func (r *run) completesUnaided() bool {
	uncounted := func(m *member.Member) bool { return m.Tracked && !m.Gone }
	return r.allSucceeded() && (slices.ContainsFunc(r.bound, uncounted) || !r.after(jobPatience))
}

func (r *run) allSucceeded() bool {
	return r.rec.Phase == gang.Succeeded && len(r.rec.State.Done) == r.rec.Size &&
		!slices.ContainsFunc(r.bound, func(m *member.Member) bool { return m.Attempt == r.rec.Attempt && !m.Succeeded })
}

func (r *run) undecidedJobs() []*workload.Owner {
	return slices.DeleteFunc(r.liveOwners(), func(o *workload.Owner) bool { return !workload.IsBatch(o.OwnerRef) || o.Outcome != "" })
}

// dropUnbound deletes the bare pods that were released with this run and never
// bound. Owned ones are left to their owner, which would only make them again.
func (r *run) dropUnbound(sweep bool) {
	if r.rec.Phase != gang.Failed || (r.cleanup() == gang.CleanupNone && !sweep) {
		return
	}
	for _, m := range r.waiting {
		if m.Bare() && !m.Gated && m.Created.Before(r.rec.State.Since) {
			r.out.Pods.Delete = append(r.out.Pods.Delete, m)
		}
	}
}

// woundUp reports whether nothing is left to do for an ended run but to wait.
func (r *run) woundUp() bool {
	return len(r.undecidedJobs()) == 0 &&
		!slices.ContainsFunc(r.bound, func(m *member.Member) bool { return m.Occupies() && !m.Deleted && !r.gone(m.Owner) })
}

// forget drops the record when its time is up. While the owner's new pods wait,
// the record stays: it is what keeps a failed service from starting again.
func (r *run) forget(expired bool) {
	state := &r.rec.State
	if len(r.bound) > 0 || !r.woundUp() || slices.ContainsFunc(r.waiting, r.ownedByRun) {
		state.Emptied = time.Time{}
		return
	}
	if state.Emptied.IsZero() {
		state.Emptied = r.Now
	}
	if expired || (state.Policy.TTL == nil && r.passed(state.Emptied.Add(recordLife))) {
		r.rec = nil
	}
}
