package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// keepLedger books the time since the gang's activity or its GPUs last changed, if they have again.
func (d *decider) keepLedger() {
	d.out.Usage.Activity = gang.ActivityStopping
	if d.rec == nil {
		return
	}
	state := &d.rec.State
	ledger := state.Ledger
	activity, gpus := d.activity()
	if activity != "" {
		d.out.Usage.Activity = activity
	}
	if activity == ledger.Activity && gpus == ledger.GPUs {
		return
	}
	wasActive := ledger.Activity == gang.ActivityStarting || ledger.Activity == gang.ActivityRunning
	switch active := d.rec.Phase.Active(); {
	case active && !wasActive:
		ledger = ledger.Plus(gang.ActivityReserved, d.KeptIdle)
		ledger.Began = state.Since
	case wasActive && d.rec.Reason == gang.ReasonPreempted:
		ledger.Lost += gang.GPUSeconds(ledger.GPUs, d.Now.Sub(ledger.Began))
	}
	state.Ledger = ledger.Until(d.Now)
	if state.Ledger.Activity, state.Ledger.GPUs = activity, gpus; activity == "" {
		state.Ledger.Since = time.Time{}
	}
}

// activity is empty for a gang that holds nothing, or is over.
func (v *view) activity() (_ gang.Activity, gpus int64) {
	state := &v.rec.State
	for _, a := range state.Assigned {
		if !v.isDone(a.Rank) {
			gpus += a.Demand.Resources.Sum(v.GPUs)
		}
	}
	switch {
	case v.rec.Phase == gang.Running:
		return gang.ActivityRunning, gpus
	case v.rec.Phase == gang.Starting:
		return gang.ActivityStarting, gpus
	case v.rec.Phase != gang.Restarting:
	case len(state.Assigned) > 0:
		return gang.ActivityRestarting, gpus
	case !slices.ContainsFunc(v.bound, (*member.Member).Occupies):
	case v.rec.Reason == gang.ReasonPreempted:
		return gang.ActivityPreempted, state.Ledger.GPUs
	default:
		return gang.ActivityRestarting, state.Ledger.GPUs
	}
	return "", 0
}
