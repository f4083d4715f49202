package queue

import (
	"math"
	"slices"
	"time"

	"github.com/muster/muster/internal/place"
)

const (
	// maxPreemptors bounds the gangs that evict in one pass, and preemptorBudget the nodes that they look at.
	maxPreemptors   = 8
	preemptorBudget = 2500
)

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
	return e.preempting() || !e.HasEvicted && (len(e.Replaces) > 0 || !e.NeverPreempts && *p.lowest < e.Priority)
}

// preempt finds room for a gang among the pods that are leaving, or else evicts
// for it. It is nil if no set of victims makes the whole gang fit.
func (p *pass) preempt(e *entry, r place.Request, head bool) *reservation {
	future := p.futureFor(r)
	for _, h := range p.reservations[:p.reservationsBefore(e.endIfStarted(p.Now))] {
		occupy(future, h.Assignments)
	}
	for _, s := range p.look().declared {
		if s.leaving {
			vacate(future, s.assignments)
		}
	}
	for _, eviction := range p.result.Evictions {
		vacate(future, eviction.Assignments)
	}
	var victims []*victim
	switch {
	case !future.Fits(r) || e.overCap && len(p.predecessors(e)) > 0:
		if victims = p.victimsFor(e, r, future); victims == nil {
			return nil
		}
	case !e.preempting() && len(p.result.Evictions) == 0:
		// It waits for pods that go anyway, and so its other room can be backfilled until they do.
		if h := p.reserve(e, r, head); h != nil {
			return h
		}
	}
	// The reservation begins now: victims mostly stop long before their grace ends, and none is evicted for a backfill's sake.
	h := p.reservationAfter(r, future, nil)
	if h == nil {
		return nil
	}
	h.Preempting = len(victims) > 0 || e.preempting()
	p.evict(e, victims)
	return h
}

// victimsFor chooses victims and frees their room in future. An elastic gang evicts only for its minimum.
func (p *pass) victimsFor(e *entry, r place.Request, future *place.Cluster) []*victim {
	// The evictions of this pass will bring another, with the turn of the next few.
	if p.preemptors == maxPreemptors || p.preemptors*p.Cluster.Len() >= preemptorBudget {
		return nil
	}
	predecessors := p.predecessors(e)
	for _, v := range predecessors {
		vacate(future, v.assignments)
	}
	var victims []*victim
	search := choice{future, r, p.allowances()}
	if len(predecessors) == 0 || !future.Fits(r) {
		candidates := p.candidates(e, r)
		if victims = search.victims(candidates); victims == nil {
			e.budget = p.budgetInTheWay(future, r, candidates)
			return nil
		}
	}
	if !e.overCap {
		predecessors = search.reprieve(predecessors, (*victim).evicted)
	}
	p.preemptors++
	return append(victims, predecessors...)
}

// isTaken reports whether this pass has already evicted or started a gang.
func (p *pass) isTaken(id ID) bool {
	return slices.ContainsFunc(p.result.Evictions, func(e Eviction) bool { return e.Victim == id }) ||
		slices.ContainsFunc(p.result.Starts, func(s Start) bool { return s.ID == id })
}

// mayEvict reports whether a gang has the right to a holder's room.
func (p *pass) mayEvict(e *entry, h *Holder) bool {
	// Ageing would be worth nothing if a gang were evicted by the one that it has just passed.
	passed := p.Ageing > 0 && h.Gang && h.Started.After(e.Since)
	return h.Priority < e.Priority && !e.NeverPreempts && !e.HasEvicted && p.evictable(h) && !passed && (h.Ends.IsZero() || h.Ends.After(p.Now))
}

// candidates lists who may be evicted for a gang and could be in its way, the cheapest first.
func (p *pass) candidates(e *entry, r place.Request) (candidates []*victim) {
	reach := p.emptyCluster().Reach(r)
	for _, h := range p.Holders {
		if !p.mayEvict(e, h) || h.ID == e.ID || slices.Contains(e.Replaces, h.ID) || p.isTaken(h.ID) {
			continue
		}
		var useful int64
		var bearing place.Bearing
		for _, s := range h.Assignments {
			if bearing |= reach.Bearing(s.Demand.Traits); reach.Has(s.Node) {
				useful += max(s.Demand.Resources.Sum(p.GPUs), 1)
			}
		}
		if useful == 0 && bearing == 0 {
			continue
		}
		v := &victim{Holder: h, from: len(h.Assignments), useful: useful, bearing: bearing}
		for from := v.from - 1; from >= max(len(h.Assignments)-h.Spare, 1); from-- {
			v = p.widen(v, from)
			candidates = append(candidates, v)
		}
		candidates = append(candidates, p.widen(v, 0))
	}
	slices.SortStableFunc(candidates, cheapestFirst)
	return candidates
}

// widen gives the victim that loses what another does, and the assignments before those from some index.
func (p *pass) widen(last *victim, from int) *victim {
	v := *last
	v.assignments, v.from = v.Assignments[from:last.from], from
	v.loss.priority, v.loss.whole = v.Priority, from == 0
	// Even a gang that has only just started has something to lose.
	seconds := max(int64(p.Now.Sub(v.Started)/time.Second), 1)
	for _, s := range v.assignments {
		v.loss.gpuSeconds += seconds * s.Demand.Resources.Sum(p.GPUs)
		v.loss.podSeconds += seconds
	}
	v.disrupts = p.Budgets.disruptionsOf(v.Holder, v.assignments)
	for budget, pods := range last.disrupts {
		v.disrupts[budget] += pods
	}
	return &v
}

func (p *pass) evict(e *entry, victims []*victim) {
	for _, v := range broadest(victims) {
		p.result.Evictions = append(p.result.Evictions, Eviction{
			For: e.ID, Priority: e.Priority, Victim: v.ID, Whole: v.loss.whole, Replaced: slices.Contains(e.Replaces, v.ID),
			Assignments: v.evicted(), holder: v.Holder,
		})
		for budget, pods := range v.disrupts {
			p.allowed[budget] -= pods
		}
	}
}
