package devices

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
)

// Step is one write on the way to releasing a claim.
//
// kube-scheduler allocates a pod's claims before its bind call. If that call fails it takes back the reservation
// but not the allocation, and if it dies it takes back neither. So a gang that did not start would keep its devices.
//
// No member may be bound to a claim that is being released. Each step therefore applies only to the version of
// the claim that it was decided on, and the barrier opens only on versions that are reserved and not marked.
// Deallocate is never decided on such a version.
type Step int

// The steps. A claim that is not reserved needs only Deallocate.
const (
	// Mark adds gang.LabelRelease to a claim that is still reserved.
	Mark Step = iota
	// Deallocate removes the allocation and the reservations.
	Deallocate
	// Unmark removes the label, after Deallocate or because the claim is wanted again.
	Unmark
)

// Release is the next step for one version of a claim.
type Release struct {
	*Claim
	Step Step
	// Members are the names of the pods that use it.
	Members []string
}

// Releases lists the steps that are due. Planned gives the node that a member is being started on, or nothing.
func (x *Index) Releases(planned func(gang.Key, types.UID) string) (due []Release) {
	for s := range x.releasable {
		r := Release{Claim: s.claim, Step: Deallocate}
		switch wanted := !s.isUnbound() || s.servesPlan(planned); {
		case wanted && !s.claim.marked:
			continue
		case wanted:
			r.Step = Unmark
		case len(s.claim.reservedFor) > 0 && !s.claim.marked:
			r.Step = Mark
		}
		for _, p := range s.pods {
			r.Members = append(r.Members, p.name)
		}
		due = append(due, r)
	}
	return due
}

// servesPlan reports whether the claim's devices are where one of its pods is going.
func (s *share) servesPlan(planned func(gang.Key, types.UID) string) bool {
	for uid, p := range s.pods {
		if node := planned(p.gang, uid); node != "" && (s.claim.allocation.node == node || s.claim.allocation.node == network) {
			return true
		}
	}
	return false
}
