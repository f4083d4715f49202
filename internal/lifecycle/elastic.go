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
func (r *run) enough(assignments []place.Assignment) bool {
	if len(assignments) == r.rec.Size {
		return len(assignments) > 0
	}
	if !r.spec.Elastic() || len(assignments) < r.spec.MinSize || assignments[0].Rank != 0 {
		return false
	}
	return r.Plan != nil || r.passed(r.waiting[len(r.waiting)-1].Created.Add(settleTime))
}

// resize follows the owner's scaling. The owner removes the pods that are too many.
func (r *run) resize(size int) {
	for rank := size; rank < r.rec.Size; rank++ {
		// Pods without an index are removed in any order, so a high rank may stay.
		if m := r.current[rank]; m == nil || m.Fault != nil || m.Spec == nil || m.Index != gang.NoIndex {
			r.dropRank(rank)
		} else {
			size = rank + 1
		}
	}
	if size != r.rec.Size {
		r.rec.Size, r.rec.State.Wired = size, time.Time{}
	}
}

// shrinks lets go of the pods that an owner removed to get below the declared size.
func (r *run) shrinks() {
	owners := r.liveOwners()
	if r.spec == nil || !r.spec.Elastic() || len(owners) == 0 {
		return
	}
	wanted := 0
	for _, owner := range owners {
		wanted += owner.Size
	}
	for _, l := range slices.Backward(r.losses(true)) {
		if l.rank > 0 && l.fault.Reason == gang.ReasonMemberDeleted && len(r.expected())+len(r.rec.State.Done) > max(wanted, r.spec.MinSize) {
			r.dropRank(l.rank)
		}
	}
}

// shed gives up ranks to a preemptor.
func (r *run) shed(ranks []int) {
	for _, rank := range ranks {
		if m := r.current[rank]; m != nil && m.Occupies() && !m.Deleted {
			r.out.Pods.Evict = append(r.out.Pods.Evict, m)
		} else {
			r.dropRank(rank)
		}
	}
}

// dropRank lets an elastic gang go on without a rank, until there is a pod and room for it again.
func (r *run) dropRank(rank int) {
	r.unassign(rank)
	r.rec.State.Vacancies = slices.DeleteFunc(r.rec.State.Vacancies, func(v gang.Vacancy) bool { return v.Rank == rank && !v.Fenced })
}
