package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// displacementRecheck is how often a superseded gang looks at its successor.
const displacementRecheck = 2 * time.Second

// isOutdated reports whether a member's owner has moved on to another revision.
func (r *run) isOutdated(m *member.Member) bool {
	owner := r.Owners[m.Owner.UID]
	return owner != nil && (owner.Superseded || (owner.Revision != "" && owner.Revision != m.Owner.Revision))
}

// replaceableOutdated are the outdated pods that would come back up to date. A
// StatefulSet updates one pod and waits until it is ready, which a gang never is.
func (r *run) replaceableOutdated() []*member.Member {
	pods := slices.DeleteFunc(slices.Clone(r.outdated), func(m *member.Member) bool { return r.Owners[m.Owner.UID].Superseded })
	r.out.NeedsLiveOwner = r.out.NeedsLiveOwner || len(pods) > 0
	return pods
}

// rollsOver takes a running gang down when a new revision needs it to.
func (r *run) rollsOver() bool {
	// The pods that a Deployment removed may be gone without a trace.
	if owners := r.liveOwners(); len(owners) > 0 && !slices.ContainsFunc(owners, isCurrent) && r.firstLoss(true) != nil {
		r.rollOver(owners[0])
		return true
	}
	for _, rank := range r.ranks() {
		m := r.current[rank]
		if !r.isOutdated(m) {
			continue
		}
		owner := r.Owners[m.Owner.UID]
		if owner.Rolls || r.Displaced || m.Fault != nil || len(r.waiting) > 0 {
			r.rollOver(owner)
			return true
		}
		if owner.Superseded {
			r.againAt(r.Now.Add(displacementRecheck))
		}
	}
	return false
}

func (r *run) rollOver(owner *Owner) {
	r.out.NeedsLiveOwner = true
	r.takeDown(gang.ReasonNewRevision, owner.Kind+" "+owner.Name+" has a new revision", !r.retiredWith(owner))
}

func isCurrent(o *Owner) bool { return !o.Superseded }

// retiredWith reports whether the gang is named after a ReplicaSet that has a successor, and so will not be back.
func (r *run) retiredWith(o *Owner) bool { return o.Superseded && o.Name == r.Key.Name }

// rescales follows a change in the size of the owner. Only an elastic gang can do that and carry on.
func (r *run) rescales() bool {
	reference := r.reference()
	if reference == nil {
		return false
	}
	size, known := r.sizeFor(reference)
	if !known || size == r.rec.Size {
		return false
	}
	if r.spec.Elastic() && r.spec.MinSize <= size && size <= gang.MaxSize {
		r.resize(size)
		return false
	}
	r.takeDown(gang.ReasonScaled, fmt.Sprintf("%s was scaled from %d to %d", claimant(reference), r.rec.Size, size), size > 0)
	return true
}

// reference is a bound member that speaks for the gang, or nil.
func (r *run) reference() *member.Member {
	for _, rank := range r.ranks() {
		if m := r.current[rank]; m.Spec != nil {
			return m
		}
	}
	return nil
}
