package lifecycle

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
)

// noteDone remembers the ranks that succeeded, so that deleting their pods loses nothing.
func (r *run) noteDone() {
	done := &r.rec.State.Done
	for rank, m := range r.current {
		if i, found := slices.BinarySearch(*done, rank); m.Done && !found {
			*done = slices.Insert(*done, i, rank)
		}
	}
}

func (r *run) isDone(rank int) bool {
	_, found := slices.BinarySearch(r.rec.State.Done, rank)
	return found
}

// succeeds ends a gang when every rank that counts is done. Ranks are counted
// against the declared size, not against the pods that happen to exist.
func (r *run) succeeds() bool {
	if r.spec == nil || len(r.rec.State.Done) == 0 {
		return false
	}
	layout, counted := r.spec.Layout(r.rec.Size), 0
	for rank := range r.rec.Size {
		role, _ := layout.At(rank)
		absent := r.spec.Elastic() && (r.rec.State.Assigned.Node(rank) == "" || r.vacancy(rank) != nil)
		if absent || !counts(r.spec, rank, role) {
			continue
		}
		if !r.isDone(rank) {
			return false
		}
		counted++
	}
	if counted == 0 {
		return false
	}
	message := fmt.Sprintf("%d of %d pods succeeded", len(r.rec.State.Done), r.rec.Size)
	if counted < r.rec.Size && !r.spec.Elastic() {
		message += ", which is all that count"
	}
	r.end(gang.Succeeded, gang.ReasonCompleted, message)
	return true
}

func counts(spec *gang.Spec, rank int, role string) bool {
	switch spec.Success {
	case gang.SuccessAll:
		return !wire.Serves(spec, role)
	case gang.SuccessLeader:
		return rank == 0
	default:
		return role == spec.Success
	}
}
