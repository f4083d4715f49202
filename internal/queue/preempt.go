package queue

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/place"
)

const (
	// maxPreemptors bounds the gangs that evict in one pass, and preemptorBudget the nodes that they look at.
	maxPreemptors   = 8
	preemptorBudget = 2500
	// exactTries bounds the sets of victims that are tried in search of a smaller one.
	exactTries = 256
)

// victim is a holder, or one spare assignment of an elastic one.
type victim struct {
	*Holder
	assignments []place.Assignment
	// from is the index of the first of these assignments. An elastic gang can only lose its last ones.
	from  int
	whole bool
	// size counts GPUs and then pods, on the nodes that the preemptor can use.
	size int64
}

func (p *pass) evictable(h *Holder) bool {
	return !h.Leaving && !h.Protected && !h.Resident && (h.Gang || p.PreemptUnlabelled)
}

func (p *pass) mayPreempt(e *entry) bool {
	if p.lowest == nil {
		lowest := int32(math.MaxInt32)
		for _, h := range p.Holders {
			if h.Priority < lowest && p.evictable(h) {
				lowest = h.Priority
			}
		}
		p.lowest = &lowest
	}
	return e.preempting() || !e.NeverPreempts && *p.lowest < e.Priority
}

// preempt finds room for a gang among the pods that are leaving, or else evicts
// for it. It is nil if no set of victims makes the whole gang fit.
func (p *pass) preempt(e *entry, r place.Request) *reservation {
	future := p.Cluster.Clone()
	for _, h := range p.reservations[:p.reservationsBefore(e.endIfStarted(p.Now))] {
		occupy(future, h.Assignments)
	}
	// A gang past its limit is about to be stopped, so it counts as leaving.
	for _, s := range p.look().declared.until(p.Now) {
		vacate(future, s.assignments)
	}
	for _, eviction := range p.result.Evictions {
		vacate(future, eviction.Assignments)
	}
	var victims []*victim
	if !future.Fits(r) {
		// The evictions of this pass will bring another, with the turn of the next few.
		if p.preemptors == maxPreemptors || p.preemptors*p.Cluster.Len() >= preemptorBudget {
			return nil
		}
		// An elastic gang evicts only for its minimum.
		if victims = fewest(future, r, p.candidates(e, r)); victims == nil {
			return nil
		}
		p.preemptors++
	}
	h := p.reservationAfter(r, future, nil)
	if h == nil {
		return nil
	}
	h.Preempting = len(victims) > 0 || e.preempting()
	p.evict(e, victims)
	return h
}

// candidates lists who may be evicted for a gang: spare assignments, last first, and then whole holders.
func (p *pass) candidates(e *entry, r place.Request) (candidates []*victim) {
	reach := p.emptyCluster().Reach(r)
	taken := map[ID]bool{e.ID: true}
	for _, eviction := range p.result.Evictions {
		taken[eviction.Victim] = true
	}
	for _, start := range p.result.Starts {
		taken[start.ID] = true
	}
	for _, h := range p.Holders {
		if h.Priority >= e.Priority || e.NeverPreempts || !p.evictable(h) || taken[h.ID] || !h.Ends.IsZero() && !h.Ends.After(p.Now) {
			continue
		}
		// Ageing would be worth nothing if a gang were evicted by the one that it has just passed.
		if p.Ageing > 0 && h.Gang && h.Started.After(e.Since) {
			continue
		}
		var size int64
		for _, s := range h.Assignments {
			if reach.Has(s.Node) {
				size += s.Demand.Resources.Sum(p.GPUs)<<16 + 1
			}
		}
		if size == 0 {
			continue
		}
		core := max(len(h.Assignments)-h.Spare, 1)
		for i := len(h.Assignments) - 1; i >= core; i-- {
			candidates = append(candidates, &victim{Holder: h, assignments: h.Assignments[i : i+1], from: i})
		}
		candidates = append(candidates, &victim{Holder: h, assignments: h.Assignments[:core], whole: true, size: size})
	}
	slices.SortStableFunc(candidates, func(a, b *victim) int {
		if a.whole != b.whole {
			return firstIf(b.whole)
		}
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID))
	})
	return candidates
}

func (p *pass) evict(e *entry, victims []*victim) {
	index := map[*Holder]int{}
	for _, v := range victims {
		i, seen := index[v.Holder]
		if !seen {
			i = len(p.result.Evictions)
			index[v.Holder] = i
			p.result.Evictions = append(p.result.Evictions, Eviction{For: e.ID, Victim: v.ID})
		}
		if eviction := &p.result.Evictions[i]; len(v.Assignments[v.from:]) > len(eviction.Assignments) {
			eviction.Whole, eviction.Assignments = v.whole, v.Assignments[v.from:]
		}
	}
}
