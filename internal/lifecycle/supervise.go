package lifecycle

import "github.com/muster/muster/internal/gang"

// supervise watches over an attempt that is bound. Each rule reports whether it
// has settled the matter, so their order is their precedence: what explains a
// lost pod comes before the loss.
func (r *run) supervise() {
	r.noteDone()
	r.noteMoves()
	r.fillVacancies()
	switch {
	case r.succeeds(), r.ownerEnded(), r.pauses():
	case r.rollsOver(), r.rescales():
	case r.preempted(), r.overruns(), r.windowCloses():
	case r.losesMembers(), r.vacanciesExpire():
	case r.finishBinding(), r.spec == nil:
	default:
		r.carryOn()
	}
}

func (r *run) carryOn() {
	r.resumeJobs()
	r.ensureServices(r.boundAssignments())
	switch {
	case !r.completeWiring():
	case r.rec.Phase == gang.Starting:
		r.awaitStart()
	case !r.stalls():
		r.admitNewcomers()
	}
}

// pauses takes down a gang whose Job somebody else suspended. That is no failure.
func (r *run) pauses() bool {
	job := r.suspender()
	if job != nil {
		r.takeDown(gang.ReasonSuspended, job.Title()+" was suspended", false)
	}
	return job != nil
}

// overruns enforces max-runtime, on which backfill relies.
func (r *run) overruns() bool {
	limit := r.rec.State.Policy.MaxRuntime
	if limit == 0 || r.rec.State.Started.IsZero() || !r.passed(r.rec.State.Started.Add(limit)) {
		return false
	}
	r.fail(r.gangFailure(gang.ReasonMaxRuntime, "the gang ran for longer than its limit of %s", limit), "")
	return true
}

// preempted makes way for a gang of higher priority, wholly or by shrinking.
func (r *run) preempted() bool {
	if r.Preemption == nil {
		return false
	}
	if len(r.Preemption.Ranks) > 0 {
		r.shed(r.Preemption.Ranks)
		return false
	}
	// The preemptor may be another tenant's, so it is not named.
	r.takeDown(gang.ReasonPreempted, "a gang of higher priority needs the room", false)
	return true
}
