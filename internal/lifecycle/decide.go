// Package lifecycle holds the rules of a gang's life, one file a policy. Decide
// is a function of the gang's state and the time: it has no client, clock or logger.
package lifecycle

import (
	"time"

	"github.com/muster/muster/internal/gang"
)

// view answers questions about a gang. Its methods change nothing, and cannot reach the decision.
type view struct {
	*State
	Settings
	pods
	// rec starts as a copy of the record, and ends up in the decision.
	rec *gang.Record
}

// decider makes one decision. Its methods are commands.
type decider struct {
	view
	out Decision
}

// Decide says what to do about a gang. It does not change its arguments.
func Decide(settings Settings, state *State) Decision {
	d := &decider{view: view{State: state, Settings: settings}}
	d.identify()
	d.followOverrides()
	d.settleWithNodes()
	switch {
	case d.rec == nil:
		d.resumeJobs()
	case d.rec.Phase.Ended():
		d.cleanUp()
	case d.abandoned() && len(d.bound) == 0:
		d.rec = nil
	case d.abandoned(): // The record stays for as long as its pods do.
	case d.rec.Phase.Active() && d.isOperated():
		d.superviseOperated()
	case d.rec.Phase.Active():
		d.supervise()
	default:
		d.await()
	}
	d.watchNodes()
	d.reportUsage()
	d.noteBackoff()
	d.noteStanding()
	d.keepLedger()
	d.noteLogs()
	d.prunePods()
	d.dropStrays()
	d.dropLeftovers()
	d.untrack()
	d.raiseLimits()
	d.concludeJobs()
	d.remindJobs()
	d.unnominate()
	d.retireServices()
	d.out.Record = d.rec
	return d.out
}

// noteBackoff keeps the scheduler's back-off for the next leader. That of an earlier run is not this one's.
func (d *decider) noteBackoff() {
	if d.rec != nil && d.Record != nil && d.rec.State.Run == d.Record.State.Run && !d.rec.Phase.Ended() {
		d.rec.State.Backoff = d.Backoff
	}
}

// noteStanding does the same for whether the gang is guaranteed, and by which team.
func (d *decider) noteStanding() {
	if d.rec == nil {
		return
	}
	if !d.rec.Phase.Ended() {
		d.rec.State.Team = d.Team
	}
	if d.rec.State.Standing = ""; d.out.Usage.Holds {
		d.rec.State.Standing = d.Standing
	}
}

// reached reports whether a time has come.
func (v *view) reached(t time.Time) bool { return !v.Now.Before(t) }

// inPhase is when the gang will have been in its phase for so long.
func (v *view) inPhase(length time.Duration) time.Time { return v.rec.State.Since.Add(length) }

// waitUntil has the gang decided on again at a time, unless that has come.
func (d *decider) waitUntil(t time.Time) (waiting bool) {
	if waiting = !d.reached(t); waiting && (d.out.Again.IsZero() || t.Before(d.out.Again)) {
		d.out.Again = t
	}
	return waiting
}
