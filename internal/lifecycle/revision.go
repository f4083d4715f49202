package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// settleTimeout bounds the wait for an owner to report on a change that it may have acted on.
const settleTimeout = 15 * time.Second

// isOutdated reports whether an owner has moved on from the revision that a reference has.
func (v *view) isOutdated(ref gang.OwnerRef) bool {
	owner := v.Owners[ref.UID]
	return owner != nil && (v.isRetiring(owner) || hasNewRevision(owner, ref))
}

// isRetiring reports whether a ReplicaSet has a successor, and no future as a gang. One with a gang of its own carries on,
// restarts included, until its Deployment scales it down: the successor may never start.
func (v *view) isRetiring(o *workload.Owner) bool {
	return o.Superseded && (o.ScaledDown || o.Name != v.Key.Name)
}

func hasNewRevision(owner *workload.Owner, ref gang.OwnerRef) bool {
	return owner.Revision != "" && owner.Revision != ref.Revision
}

// mixesRevisions reports whether one of two pods is outdated, although their owner has yet to say which.
func (v *view) mixesRevisions(a, b *member.Member) bool {
	return a.Owner.UID == b.Owner.UID && a.Owner.Revision != b.Owner.Revision && v.Owners[a.Owner.UID] != nil && v.Owners[a.Owner.UID].Unsettled
}

// waitForOwnersReport puts off the blame for a deleted pod while its owner may be about to explain it.
// Whoever changed the owner did so before the pod went, so a live read shows at least that.
func (d *decider) waitForOwnersReport() (waiting bool) {
	if !slices.ContainsFunc(d.liveOwners(), func(o *workload.Owner) bool { return o.Unsettled }) {
		return false
	}
	since := cmp.Or(cmp.Or(d.Record, d.rec).State.LossSeen, d.Now)
	if !d.waitUntil(since.Add(settleTimeout)) {
		return false
	}
	d.rec.State.LossSeen = since
	return true
}

// replaceOutdated deletes the outdated pods that would come back up to date. A
// StatefulSet updates one pod and waits until it is ready, which a gang never is.
func (d *decider) replaceOutdated() {
	d.out.Pods.Delete = slices.DeleteFunc(slices.Clone(d.outdated), func(m *member.Member) bool {
		return d.Owners[m.Owner.UID].Superseded || workload.IsOperated(m.Owner)
	})
	d.out.NeedsLiveOwner = len(d.out.Pods.Delete) > 0
}

// rolledOwner is an owner whose new revision needs the running gang to go, or nil.
func (v *view) rolledOwner() *workload.Owner {
	// The pods that a rollout removed may be gone without a trace.
	if owner := v.ownerAhead(); owner != nil && v.firstLoss(true) != nil {
		return owner
	}
	for _, rank := range v.ranks() {
		m := v.current[rank]
		if owner := v.Owners[m.Owner.UID]; v.isOutdated(m.Owner) && (owner.Rolls || m.Fault != nil || len(v.waiting) > 0) {
			return owner
		}
	}
	return nil
}

// ownerAhead is an owner that has left the run's revision behind, going by the record alone, or nil.
func (v *view) ownerAhead() *workload.Owner {
	for _, ref := range v.rec.State.Owners {
		if v.isOutdated(ref) {
			return v.Owners[ref.UID]
		}
	}
	return nil
}

// retiredWith reports whether the gang is named after a ReplicaSet that has a successor, and so will not be back.
func (v *view) retiredWith(o *workload.Owner) bool { return v.isRetiring(o) && o.Name == v.Key.Name }

// ownersSize is the size that the bound gang is to have now.
func (v *view) ownersSize() int {
	if reference := v.reference(); reference != nil {
		if size, known := v.sizeFor(reference); known {
			return size
		}
	}
	return v.rec.Size
}

// canResize reports whether the gang can have its owner's size and carry on. Only an elastic gang can change.
func (v *view) canResize() bool {
	size := v.ownersSize()
	return size == v.rec.Size || v.spec.Elastic() && v.spec.MinSize <= size && size <= gang.MaxSize
}

// reference is a bound member that speaks for the gang, or nil.
func (v *view) reference() *member.Member {
	for _, rank := range v.ranks() {
		if m := v.current[rank]; m.Spec != nil {
			return m
		}
	}
	return nil
}
