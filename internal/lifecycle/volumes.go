package lifecycle

import (
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/volumes"
)

// lacksVolumes reports whether the gang could not start with the claims as they are. A plan
// that has made kube-scheduler ask for volumes is seen through, for as long as the binder waits for them.
func (v *view) lacksVolumes() bool {
	return v.Volumes.Reason != "" && (v.Plan == nil || v.Volumes.Reason != gang.ReasonVolumeProvisioning)
}

// awaitVolumes keeps a gang that kube-scheduler is sure to refuse from reserving room or evicting for it.
func (d *decider) awaitVolumes() {
	phase := gang.Assembling
	if d.Volumes.Reason == gang.ReasonVolumeProvisioning {
		phase = gang.Queued
	}
	if !d.waitForNewClaims() {
		d.waitIn(phase, d.Volumes.Reason, "%s", d.Volumes.Message)
	}
}

// waitForNewClaims lets a gang that restarts keep its room for a while, because its new pods may bring new claims.
func (d *decider) waitForNewClaims() (waiting bool) {
	return d.rec.Phase == gang.Restarting && d.waitUntil(d.lastCreated().Add(volumes.Patience))
}
