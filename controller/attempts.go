package controller

import (
	"cmp"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/place"
)

// accountForAttempt logs the attempt of a record, which may be nil, if the one that has replaced it says that it is over.
func (u *reconciliation) accountForAttempt(old, next *gang.Record) {
	if old == nil || !old.Phase.Active() || next.State.Run == old.State.Run && next.Attempt == old.Attempt && !next.Phase.Ended() {
		return
	}
	state := &old.State
	line := gang.AttemptLine{
		Namespace: u.key.Namespace, Gang: u.key.Name, Team: u.scheduler.Teams().NameOf(u.key.Namespace), Run: state.Run, Number: old.Attempt,
		Submitted: state.Created, Started: cmp.Or(state.Ledger.Began, state.Since), LimitSeconds: state.Policy.MaxRuntime.Seconds(),
		Pods: len(state.Assigned), GPUs: place.ResourcesOf(old.Demand).Sum(u.Settings.GPUs), Priority: state.Policy.Priority,
	}
	if line.Seconds = max(u.state.Now.Sub(line.Started), 0).Round(time.Millisecond).Seconds(); next.State.Run == state.Run {
		line.Reason = next.Reason
	}
	if lost := next.State.Ledger.Lost - state.Ledger.Lost; lost > 0 {
		metrics.LostGPUSeconds.WithLabelValues(line.Team).Add(float64(lost))
	}
	u.Log.Info(gang.AttemptEnded, "attempt", line)
}

// testify tells the scheduler what a new version of a record says of the gang's nodes. The old one may be nil.
func (u *reconciliation) testify(old, next *gang.Record) {
	if old == nil || old.State.Run != next.State.Run {
		return
	}
	if f := next.Failure; f != nil && f.Node != "" && (old.Failure == nil || old.Failure.UID != f.UID) {
		switch f.Reason {
		case gang.ReasonMemberFailed, gang.ReasonMemberRejected, gang.ReasonStartTimeout:
			u.scheduler.NoteFault(u.key, next.State.Run, f.Node)
		}
	}
	if next.Phase == gang.Succeeded && old.Phase.Active() || next.State.RanWell && !old.State.RanWell {
		u.scheduler.NoteSuccess(next.State.Run, old.State.Assigned.Nodes())
	}
}
