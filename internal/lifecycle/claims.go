package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// missingDevices is what keeps some member's devices from being counted, or is sure to make kube-scheduler refuse it.
// It is zero if nothing does. A gang that has a place or a plan does not lose it to a newcomer whose claim is on its way.
func (v *view) missingDevices(assignments []place.Assignment) (missing member.Devices) {
	for _, a := range assignments {
		switch d := v.byUID[a.Pod].Devices; {
		case d.Missing == "":
		case !d.Soon:
			return d
		case v.rec.Phase != gang.Queued && v.Plan == nil:
			missing = d
		}
	}
	return missing
}

func (d *decider) awaitClaims(devices member.Devices) {
	if !devices.Soon {
		d.waitIn(gang.Assembling, gang.ReasonClaimMissing, "%s", devices.Missing)
	} else if !d.waitForNewClaims() {
		d.waitIn(gang.Assembling, gang.ReasonMembersMissing, "%s", devices.Missing)
	}
}

// withClaims leaves out the newcomers that cannot be planned yet.
func (v *view) withClaims(newcomers []place.Assignment) []place.Assignment {
	return slices.DeleteFunc(slices.Clone(newcomers), func(a place.Assignment) bool { return v.byUID[a.Pod].Devices.Missing != "" })
}
