package queue

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/place"
)

const (
	// maxPreemptors bounds the gangs that evict in one pass, and preemptorBudget the nodes that they look at.
	maxPreemptors   = 8
	preemptorBudget = 2500
)

// preempt finds room for a gang among the pods that are leaving, or else evicts
// for it. It is nil if no set of victims makes the whole gang fit.
func (p *pass) preempt(e *entry, r place.Request, head bool) *reservation {
	future := p.futureFor(r)
	for _, h := range p.reservations[:p.reservationsBefore(e)] {
		occupy(future, h.Assignments)
	}
	// It counts on the pods that go first, or it could give up the room that it has cleared for some that comes later.
	departures := p.departuresFor(e)
	needed, fits := firstFit(future, r, departures)
	var victims []*victim
	switch {
	case !fits || e.overCap && len(p.predecessors(e)) > 0:
		if victims = p.victimsFor(e, r, future); victims == nil {
			return p.awaitVictims(e, r, future)
		}
	case !e.preempting() && len(p.result.Evictions) == 0:
		// It waits for pods that go anyway, and so its other room can be backfilled until they do.
		if h := p.reserveOpen(e, r, head); h != nil {
			return h
		}
	}
	// The reservation begins now: victims mostly stop long before their grace ends, and none is evicted for a backfill's sake.
	h := p.reservationAfter(r, future, nil)
	if h == nil {
		return nil
	}
	h.Preempting, h.cleared = len(victims) > 0 || e.preempting(), p.timeAfter(departures[:needed])
	p.evict(e, victims)
	return h
}

// departuresFor is the room of the pods that are leaving, and then of those that this pass has evicted.
func (p *pass) departuresFor(e *entry) (steps timeline) {
	for _, s := range p.look().declared {
		// A guarantee does not wait out any grace period that a borrower has given itself.
		if s.leaving && (!e.guaranteed || e.preempting() || s.at.Sub(p.Now) <= p.Teams.ReclaimGrace) {
			steps = append(steps, s)
		}
	}
	for _, eviction := range p.result.Evictions {
		steps = append(steps, step{at: p.timeAfter(steps), assignments: eviction.Assignments})
	}
	return steps
}

// victimsFor chooses victims and frees their room in future. An elastic gang evicts only for its minimum.
func (p *pass) victimsFor(e *entry, r place.Request, future *place.Cluster) []*victim {
	if p.hasPreemptedEnough() {
		return nil
	}
	predecessors := p.predecessors(e)
	for _, v := range predecessors {
		vacate(future, v.assignments)
	}
	var victims []*victim
	search := choice{future, r, p.allowances()}
	if len(predecessors) == 0 || !future.Fits(r) {
		candidates := p.candidates(e, r, p.Now)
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

// hasPreemptedEnough bounds a pass. Its evictions will bring another, with the turn of the next few.
func (p *pass) hasPreemptedEnough() bool {
	return p.preemptors == maxPreemptors || p.preemptors*p.Cluster.Len() >= preemptorBudget
}

// awaitVictims reserves the room that a gang can have soonest by evicting those who are too young yet, or is nil.
// Without that, new borrowers would take the idle part of it, and be too young in their turn.
func (p *pass) awaitVictims(e *entry, r place.Request, future *place.Cluster) *reservation {
	if last := e.previous; last != nil && p.before(last.Matures) {
		h := &reservation{safe: last.Matures}
		h.At, h.Matures = last.Matures, last.Matures
		h.setAssignments(slices.Clone(last.Assignments))
		return h
	}
	if p.hasPreemptedEnough() {
		return nil
	}
	if e.thwarted = e.guaranteed && !e.NeverPreempts && !e.HasEvicted; p.Teams.MinRuntime == 0 {
		return nil
	}
	var steps timeline
	for _, v := range p.candidates(e, r, p.Now.Add(p.Teams.MinRuntime)) {
		if p.allowances().covers(v.disrupts) {
			steps = append(steps, step{at: p.matures(v.Holder), assignments: v.assignments})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return a.at.Compare(b.at) })
	n, fits := firstFit(future.Clone(), r, steps)
	at := p.timeAfter(steps[:n])
	if !fits || !p.before(at) || (choice{future, r, p.allowances()}).victims(p.candidates(e, r, at)) == nil {
		return nil
	}
	h := p.reservationAfter(r, future, timeline{{at: at}})
	if h != nil {
		h.Matures = at
	}
	return h
}

// isTaken reports whether this pass has already evicted or started a gang.
func (p *pass) isTaken(id ID) bool {
	return slices.ContainsFunc(p.result.Evictions, func(e Eviction) bool { return e.Victim == id }) ||
		slices.ContainsFunc(p.result.Starts, func(s Start) bool { return s.ID == id })
}

// candidates lists who may be evicted for a gang by some time and could be in its way, the cheapest first.
func (p *pass) candidates(e *entry, r place.Request, by time.Time) (candidates []*victim) {
	reach := p.emptyCluster().Reach(r)
	for _, h := range p.Holders {
		spare, whole := p.mayEvict(e, h)
		if !whole && (!spare || h.Spare == 0) || p.matures(h).After(by) || h.ID == e.ID || slices.Contains(e.Replaces, h.ID) || p.isTaken(h.ID) {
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
		if whole {
			candidates = append(candidates, p.widen(v, 0))
		}
	}
	slices.SortStableFunc(candidates, cheapestFirst)
	return candidates
}

// widen gives the victim that loses what another does, and the assignments before those from some index.
func (p *pass) widen(last *victim, from int) *victim {
	v := *last
	v.assignments, v.from = v.Assignments[from:last.from], from
	v.loss.priority, v.loss.whole, v.loss.guaranteed = v.priorityAsVictim(), from == 0, from == 0 && p.guaranteed.Has(v.Holder)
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
		eviction := Eviction{
			For: e.ID, Priority: e.Priority, Victim: v.ID, Whole: v.loss.whole, Replaced: slices.Contains(e.Replaces, v.ID),
			Assignments: v.evicted(), Right: p.rightTo(e, v.Holder), holder: v.Holder,
		}
		if eviction.Right != ByPriority && v.Gang {
			eviction.Grace = p.Teams.ReclaimGrace
		}
		p.result.Evictions = append(p.result.Evictions, eviction)
		for budget, pods := range v.disrupts {
			p.allowed[budget] -= pods
		}
	}
}
