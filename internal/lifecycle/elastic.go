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
	switch ranks := len(assignments) + len(v.rec.State.Done); {
	case len(assignments) == 0:
		return false
	case ranks >= v.startSize():
		return true
	case !v.spec.Elastic() || ranks < v.spec.MinSize || assignments[0].Rank != 0 && !v.isDone(0):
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
	if d.spec == nil || !d.spec.Elastic() || len(d.liveOwners()) == 0 {
		return
	}
	wanted := d.podsOwed()
	for _, l := range slices.Backward(d.losses(true)) {
		if l.rank > 0 && l.fault.Reason == gang.ReasonMemberDeleted && d.present() > max(wanted, d.spec.MinSize) {
			d.dropRank(l.rank)
		}
	}
}

// belowMinimum reports whether an elastic gang has too few members left for their work to count.
func (v *view) belowMinimum() bool {
	return v.spec != nil && v.spec.Elastic() && v.present() < v.spec.MinSize
}

// keepMinimum is for a gang that has shed ranks just as it lost others.
func (d *decider) keepMinimum() {
	if d.rec.Phase == gang.Running && d.belowMinimum() {
		d.handleFailure(d.gangFailure(gang.ReasonMemberDeleted, "fewer pods are left than its %s of %d", gang.KeyMinSize, d.spec.MinSize), true)
	}
}

// shed gives up ranks to a preemptor.
func (d *decider) shed() {
	if d.Preemption == nil {
		return
	}
	for _, rank := range d.Preemption.Ranks {
		if m := d.current[rank]; m != nil && m.Occupies() && !m.Deleted {
			d.out.Pods.Evict, d.out.Pods.EvictionGrace = append(d.out.Pods.Evict, m), d.Preemption.Grace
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
