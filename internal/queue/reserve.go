package queue

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/place"
)

const (
	// maxHolds bounds the reservations of a pass, and maxSearches the attempts to reserve or preempt.
	maxHolds    = 16
	maxSearches = 64
	// horizon is how far off a declared end may be and still be preferred to waiting for pods that declare none.
	horizon = 24 * time.Hour
)

// attempt identifies searches that have the same outcome.
type attempt struct {
	request  string
	preempts bool
	priority int32
}

// claim evicts or reserves for a gang that cannot start. It is nil if the gang gets nothing.
func (p *pass) claim(e *entry, r place.Request) *hold {
	if len(p.holds) >= maxHolds || p.searches >= maxSearches {
		return nil
	}
	rivals := p.rivals(r)
	preempts, reserves := p.mayPreempt(e), rivals < int(X("depth", 1))
	if X("multi", 0) > 0 && len(r.Members) == 1 && rivals >= int(X("multi", 0))-1 {
		reserves = false
	}
	if !preempts && !reserves || !p.emptyCluster().Fits(r) {
		return nil
	}
	key := r.Key()
	var h *hold
	if preempts {
		h = p.try(attempt{key, true, e.Priority}, func() *hold { return p.preempt(e, r) })
	}
	if h == nil && reserves {
		h = p.try(attempt{request: key}, func() *hold { return p.reserve(e, r) })
	}
	if h == nil {
		return nil
	}
	h.ID, h.Priority, h.Since, h.Head = e.ID, e.Priority, p.Now, rivals == 0 || h.Preempting
	if h.Head && e.wasHead() && (e.preempting() || !h.Preempting) {
		h.Since = e.previous.Since
	}
	if h.Head {
		p.before(h.Since.Add(p.HoldTimeout))
	}
	h.ends = e.endIfStarted(h.At)
	for _, s := range p.look().declared[:p.look().until(h.safe)] {
		h.expectSeats(s.seats)
	}
	if len(p.Caps) > 0 {
		p.promise(e.Namespace, charge(h.Seats).Sub(charge(e.Kept)))
	}
	p.addHold(h)
	return h
}

func (p *pass) try(a attempt, search func() *hold) *hold {
	if p.futile[a] {
		return nil
	}
	p.searches++
	h := search()
	if h == nil {
		if p.futile == nil {
			p.futile = map[attempt]bool{}
		}
		p.futile[a] = true
	}
	return h
}

// rivals counts the holds on nodes that a request could use.
func (p *pass) rivals(r place.Request) (n int) {
	if len(p.holds) == 0 {
		return 0
	}
	reaches := p.emptyCluster().Reach(r)
	for _, h := range p.holds {
		if slices.ContainsFunc(h.Seats, func(s Seat) bool { return reaches(s.Node) }) {
			n++
		}
	}
	return n
}

// reserve finds the earliest room for a gang that delays no earlier reservation:
// either it uses other seats, or it has ended before they are needed.
func (p *pass) reserve(e *entry, r place.Request) *hold {
	o := p.look()
	for n := range len(p.holds) + 1 {
		steps := o.declared
		if n < len(p.holds) {
			deadline := p.holds[n].safe.Add(-e.MaxRuntime)
			if e.MaxRuntime == 0 || deadline.Before(p.Now) {
				continue
			}
			steps = steps[:o.until(deadline)]
		}
		future := p.Cluster.Clone()
		for _, h := range p.holds[:n] {
			occupy(future, h.Seats)
			if !h.ends.IsZero() && X("chain", 1) > 0 && (n == len(p.holds) || !h.ends.After(p.holds[n].safe.Add(-e.MaxRuntime))) {
				i, _ := slices.BinarySearchFunc(steps, h.ends, func(s step, t time.Time) int { return s.at.Compare(t) })
				steps = slices.Insert(slices.Clone(steps), i, step{at: h.ends, seats: h.Seats})
			}
		}
		if n == len(p.holds) && len(o.undeclared) > 0 {
			return p.reserveBlind(e, r, future, steps)
		}
		if used, ok := firstFit(future, r, steps); ok {
			return p.holdAfter(r, future, steps[:used])
		}
	}
	return nil
}

// holdAfter plans on a cluster from which some declared steps have been freed.
func (p *pass) holdAfter(r place.Request, future *place.Cluster, steps []step) *hold {
	placement, short := future.Plan(r)
	if short != nil {
		return nil
	}
	h := &hold{safe: p.timeAfter(steps)}
	h.At = h.safe
	h.setSeats(seatsOf(r, placement))
	return h
}

func (p *pass) timeAfter(steps []step) time.Time {
	if len(steps) == 0 {
		return p.Now
	}
	return steps[len(steps)-1].at
}

// reserveBlind is reserve where some pods declare no limit. Their room is
// counted on after the declared ends that are near, and before the others.
func (p *pass) reserveBlind(e *entry, r place.Request, future *place.Cluster, declared []step) *hold {
	near, _ := slices.BinarySearchFunc(declared, p.Now.Add(horizon), func(s step, t time.Time) int { return s.at.Compare(t) })
	hopeful := future.Clone()
	if used, ok := firstFit(future, r, declared[:near]); ok {
		return p.holdAfter(r, future, declared[:used])
	}
	patience := p.patienceOf(e)
	drain := p.drain(patience)
	drained, ok := firstFit(future, r, drain)
	if !ok {
		_, ok = firstFit(future, r, declared[near:])
	}
	if !ok {
		return nil
	}
	h := p.holdAfter(r, future, nil)
	if h == nil {
		return nil
	}
	blind := false
	for _, s := range drain[:drained] {
		if h.nodes[s.seats[0].Node] != nil {
			blind = true
			p.before(s.oldest.Add(patience))
		}
	}
	// Were every pod without a limit to end now, the gang would still wait this long.
	if len(declared) > 0 {
		for _, s := range drain {
			vacate(hopeful, s.seats)
		}
		used, _ := firstFit(hopeful, r, declared)
		h.safe = p.timeAfter(declared[:used])
	}
	if h.At = h.safe; blind {
		h.At = time.Time{}
	}
	return h
}

func (p *pass) costFor(e *entry) func(string) int64 { return nil }
