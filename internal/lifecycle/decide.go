// Package lifecycle holds the rules of a gang's life, one file a policy. Decide
// is a function of the gang's state and the time: it has no client, clock or logger.
package lifecycle

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/gang"
)

// run is one decision in the making.
type run struct {
	*State
	Settings
	census
	// rec starts as a copy of the record, and ends up in the decision.
	rec *gang.Record
	out Decision
}

// Decide says what to do about a gang. It does not change its arguments.
func Decide(settings Settings, state *State) Decision {
	r := &run{State: state, Settings: settings}
	r.identify()
	switch {
	case r.rec == nil:
		r.resumeJobs()
	case r.rec.Phase.Ended():
		r.cleanUp()
	case r.abandoned():
		r.linger()
	case r.rec.Phase.Active():
		r.supervise()
	default:
		r.await()
	}
	r.reportUsage()
	r.noteBackoff()
	r.untrack()
	r.remindJobs()
	r.unnominate()
	r.retireServices()
	r.out.Record = r.rec
	return r.out
}

// noteBackoff keeps the scheduler's back-off for the next leader. That of an earlier run is not this one's.
func (r *run) noteBackoff() {
	if r.rec != nil && r.Record != nil && r.rec.State.Run == r.Record.State.Run && !r.rec.Phase.Ended() {
		r.rec.State.Backoff = r.Backoff
	}
}

// enter sets the phase and says why.
func (r *run) enter(phase gang.Phase, reason gang.Reason, format string, args ...any) {
	if r.rec.Phase != phase {
		r.rec.State.Since = r.Now
	}
	r.rec.Phase, r.rec.Reason, r.rec.Message = phase, reason, fmt.Sprintf(format, args...)
	r.rec.Position, r.rec.NextStart = 0, time.Time{}
}

// passed reports whether a deadline has come, and otherwise asks to be called again then.
func (r *run) passed(deadline time.Time) bool {
	if !r.Now.Before(deadline) {
		return true
	}
	r.againAt(deadline)
	return false
}

// after is passed for a time counted from the start of the phase.
func (r *run) after(d time.Duration) bool { return r.passed(r.rec.State.Since.Add(d)) }

func (r *run) againAt(t time.Time) {
	if !t.IsZero() && (r.out.Again.IsZero() || t.Before(r.out.Again)) {
		r.out.Again = t
	}
}

// linger keeps the record of a run whose owners were deleted for as long as its pods are there.
func (r *run) linger() {
	if len(r.bound) == 0 {
		r.rec = nil
	}
}
