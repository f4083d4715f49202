package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// settleTime is how long an elastic gang waits for more pods after the newest,
// so that it does not start at its minimum while its owner is still creating them.
const settleTime = 2 * time.Second

// enough reports whether the assignments make a gang that may start.
func (v *view) enough(assignments []place.Assignment) bool {
	if len(assignments) == v.rec.Size {
		return len(assignments) > 0
	}
	if !v.spec.Elastic() || len(assignments) < v.spec.MinSize || assignments[0].Rank != 0 {
		return false
	}
	return v.Plan != nil || v.reached(v.settled())
}

// settled is when the newest waiting pod is settleTime old.
func (v *view) settled() time.Time { return v.lastCreated().Add(settleTime) }

func (v *view) lastCreated() time.Time { return v.waiting[len(v.waiting)-1].Created }

// resize follows the owner's scaling. The owner removes the pods that are too many.
func (d *decider) resize() {
	size := d.ownersSize()
	for rank := size; rank < d.rec.Size; rank++ {
		// Pods without an index are removed in any order, so a high rank may stay.
		if m := d.current[rank]; m == nil || m.Fault != nil || m.Spec == nil || m.Index != gang.NoIndex {
			d.dropRank(rank)
		} else {
			size = rank + 1
		}
	}
	if size != d.rec.Size {
		d.rec.Size, d.rec.State.Wired = size, time.Time{}
	}
}

// shrink lets go of the pods that an owner removed to get below the declared size.
func (d *decider) shrink() {
	owners := d.liveOwners()
	if d.spec == nil || !d.spec.Elastic() || len(owners) == 0 {
		return
	}
	wanted := 0
	for _, owner := range owners {
		wanted += owner.Size
	}
	for _, l := range slices.Backward(d.losses(true)) {
		if l.rank > 0 && l.fault.Reason == gang.ReasonMemberDeleted && len(d.expected())+len(d.rec.State.Done) > max(wanted, d.spec.MinSize) {
			d.dropRank(l.rank)
		}
	}
}

// shed gives up ranks to a preemptor.
func (d *decider) shed() {
	if d.Preemption == nil {
		return
	}
	for _, rank := range d.Preemption.Ranks {
		if m := d.current[rank]; m != nil && m.Occupies() && !m.Deleted {
			d.out.Pods.Evict = append(d.out.Pods.Evict, m)
		} else {
			d.dropRank(rank)
		}
	}
}

// dropRank lets an elastic gang go on without a rank, until there is a pod and room for it again.
func (d *decider) dropRank(rank int) {
	d.unassign(rank)
	d.rec.State.Vacancies = slices.DeleteFunc(d.rec.State.Vacancies, func(vacancy gang.Vacancy) bool { return vacancy.Rank == rank && !vacancy.Fenced })
}
