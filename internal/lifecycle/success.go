package lifecycle

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
)

// noteDone remembers the ranks that succeeded, so that deleting their pods loses nothing.
func (d *decider) noteDone() {
	done := &d.rec.State.Done
	for rank, m := range d.current {
		if i, found := slices.BinarySearch(*done, rank); m.Done && !found {
			*done = slices.Insert(*done, i, rank)
		}
	}
}

func (v *view) isDone(rank int) bool {
	_, found := slices.BinarySearch(v.rec.State.Done, rank)
	return found
}

// hasSucceeded reports whether every rank that counts is done.
func (v *view) hasSucceeded() bool {
	if v.spec == nil || len(v.rec.State.Done) == 0 {
		return false
	}
	counted := v.counted()
	return len(counted) > 0 && !slices.ContainsFunc(counted, func(rank int) bool { return !v.isDone(rank) })
}

// counted lists the ranks that decide success. They go by the declared size, not by the pods that happen to exist.
func (v *view) counted() (ranks []int) {
	layout := v.spec.Layout(v.rec.Size)
	for rank := range v.rec.Size {
		role, _ := layout.At(rank)
		absent := v.spec.Elastic() && (v.rec.State.Assigned.Node(rank) == "" || v.vacancy(rank) != nil)
		if !absent && counts(v.spec, rank, role) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (d *decider) succeed() {
	message := fmt.Sprintf("%d of %d pods succeeded", len(d.rec.State.Done), d.rec.Size)
	if len(d.counted()) < d.rec.Size && !d.spec.Elastic() {
		message += ", which is all that count"
	}
	d.end(gang.Succeeded, gang.ReasonCompleted, message)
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
