package ledger

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// rankedSeat is a seat with the rank that it is for.
type rankedSeat struct {
	place.Assignment
	rank int
}

// seatsOf splits the room under a gang's name into what the run means to keep, in
// rank order, what is being given up, and what is taken by pods that are no part of the run.
func (l *Ledger) seatsOf(e *entry) (staying, leaving, strays []rankedSeat) {
	for _, m := range e.members {
		seat := rankedSeat{place.Assignment{Node: m.Node, Demand: m.Demand, Pod: m.UID}, m.Rank}
		switch s := l.seats[m.UID]; {
		case s != nil:
			staying = append(staying, rankedSeat{place.Assignment{Node: s.node, Demand: s.demand}, s.rank})
		case !m.Occupies():
		case e.retains(m):
			staying = append(staying, seat)
		case m.Deleted:
			leaving = append(leaving, seat)
		case m.Rank == gang.NoIndex || e.claim == nil || e.claim.Run != m.Run:
			strays = append(strays, seat)
		case e.claim.Holds && !e.surrenders(m.Rank):
			staying = append(staying, seat)
		default:
			leaving = append(leaving, seat)
		}
	}
	for rank, s := range e.kept {
		if e.surrenders(rank) {
			leaving = append(leaving, rankedSeat{s, rank})
		} else {
			staying = append(staying, rankedSeat{s, rank})
		}
	}
	slices.SortFunc(staying, func(a, b rankedSeat) int { return cmp.Compare(a.rank, b.rank) })
	return staying, leaving, strays
}

func (l *Ledger) holdersOf(e *entry) []*queue.Holder {
	if e.holders != nil {
		return e.holders
	}
	claim := cmp.Or(e.claim, &lifecycle.Usage{})
	staying, leaving, strays := l.seatsOf(e)
	e.holders = []*queue.Holder{}
	add := func(seats []rankedSeat, h queue.Holder) {
		h.ID, h.Namespace, h.Gang, h.Priority = idOf(e.key), e.key.Namespace, true, claim.Priority
		for _, s := range seats {
			h.Assignments = append(h.Assignments, s.Assignment)
		}
		if len(seats) > 0 {
			e.holders = append(e.holders, &h)
		}
	}
	// A gang on its way through the barrier becomes a victim only once it is bound.
	main := queue.Holder{Started: claim.Started, Ends: claim.Ends, Service: claim.Service, Protected: claim.Protected || !claim.Holds || e.plan != nil}
	if e.preemption == nil {
		main.Spare = claim.Spare
	}
	if e.plan != nil && !claim.Holds {
		main.Started = e.plan.granted
		if limit := e.plan.want.Spec.MaxRuntime; limit > 0 {
			main.Ends = main.Started.Add(limit)
		}
	}
	add(staying, main)
	add(leaving, queue.Holder{Leaving: true})
	add(strays, queue.Holder{Protected: true, Service: true})
	return e.holders
}
