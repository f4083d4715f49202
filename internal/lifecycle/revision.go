package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// displacementRecheck is how often a superseded gang looks at its successor.
const displacementRecheck = 2 * time.Second

// settleTimeout bounds the wait for an owner to report on a change that it may have acted on.
const settleTimeout = 15 * time.Second

// isOutdated reports whether an owner has moved on from the revision that a reference has.
func (r *run) isOutdated(ref gang.OwnerRef) bool {
	owner := r.Owners[ref.UID]
	return owner != nil && (owner.Superseded || hasNewRevision(owner, ref))
}

func hasNewRevision(owner *workload.Owner, ref gang.OwnerRef) bool {
	return owner.Revision != "" && owner.Revision != ref.Revision
}

// mixesRevisions reports whether one of two pods is outdated, although their owner has yet to say which.
func (r *run) mixesRevisions(a, b *member.Member) bool {
	return a.Owner.UID == b.Owner.UID && a.Owner.Revision != b.Owner.Revision && r.Owners[a.Owner.UID] != nil && r.Owners[a.Owner.UID].Unsettled
}

// awaitOwnersReport puts off the blame for a deleted pod while its owner may be about to explain it, and reports
// whether it does. Whoever changed the owner did so before the pod went, so a live read shows at least that.
func (r *run) awaitOwnersReport() bool {
	if !slices.ContainsFunc(r.liveOwners(), func(o *workload.Owner) bool { return o.Unsettled }) {
		return false
	}
	since := r.Now
	if r.Record != nil {
		since = cmp.Or(r.Record.State.LossSeen, since)
	}
	if r.passed(since.Add(settleTimeout)) {
		return false
	}
	r.rec.State.LossSeen = since
	return true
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
	// The pods that a rollout removed may be gone without a trace.
	if owner := r.rolledOwner(); owner != nil && r.firstLoss(true) != nil {
		r.rollOver(owner)
		return true
	}
	for _, rank := range r.ranks() {
		m := r.current[rank]
		if !r.isOutdated(m.Owner) {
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

func (r *run) rollOver(owner *workload.Owner) {
	r.out.NeedsLiveOwner = true
	r.takeDown(gang.ReasonNewRevision, owner.Title()+" has a new revision", !r.retiredWith(owner))
}

// rolledOwner is an owner that has left the run's revision behind, going by the record alone, or nil.
func (r *run) rolledOwner() *workload.Owner {
	for _, ref := range r.rec.State.Owners {
		if owner := r.Owners[ref.UID]; owner != nil && hasNewRevision(owner, ref) {
			return owner
		}
	}
	// A named gang also lists the superseded owners of its earlier attempts.
	if owners := r.liveOwners(); len(owners) > 0 && !slices.ContainsFunc(owners, func(o *workload.Owner) bool { return !o.Superseded }) {
		return owners[0]
	}
	return nil
}

// retiredWith reports whether the gang is named after a ReplicaSet that has a successor, and so will not be back.
func (r *run) retiredWith(o *workload.Owner) bool { return o.Superseded && o.Name == r.Key.Name }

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
