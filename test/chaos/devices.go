package chaos

import (
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// heldClaim is a ResourceClaim that has devices. since is when its pod was first seen to wait beside them, or zero.
type heldClaim struct {
	*resourcev1.ResourceClaim
	since time.Time
}

func (j *judge) noteClaim(claim *resourcev1.ResourceClaim, deleted bool) {
	switch {
	case deleted || claim.Status.Allocation == nil || metav1.GetControllerOf(claim) == nil:
		delete(j.claims, claim.UID)
	case j.claims[claim.UID] == nil:
		j.claims[claim.UID] = &heldClaim{ResourceClaim: claim}
		j.Allocations++
	}
}

// timeClaims checks NoIdleDevice. A pod has its devices for a while before it is bound, on its way through the barrier.
func (j *judge) timeClaims() {
	for _, claim := range j.claims {
		switch pod := j.pods[metav1.GetControllerOf(claim).UID]; {
		case !waits(pod) || !j.certain:
			claim.since = time.Time{}
		case claim.since.IsZero():
			claim.since = j.now
		default:
			lasted := j.limits.charged(claim.since, j.now, true)
			if j.LongestHeld = max(j.LongestHeld, lasted); lasted > j.limits.Unbound {
				j.violate(NoIdleDevice, pod.Name, "has held devices for %s without a node", lasted)
			}
		}
	}
}
