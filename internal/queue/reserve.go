package queue

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/muster/muster/internal/place"
)

const (
	// maxReservations bounds the reservations of a pass, and maxSearches the attempts to reserve or preempt.
	maxReservations = 32
	maxSearches     = 64
	// maxFollowers bounds the attempts to reserve behind another gang, and followerBudget the nodes that they look at.
	maxFollowers   = 7
	followerBudget = 10_000
)

// attempt identifies searches that have the same outcome, but for how long the gang would run.
type attempt struct {
	request  string
	preempts bool
	priority int32
	patience time.Duration
	// team is set, with the two fields after it, where guarantees decide who may be evicted.
	team                   *account
	guaranteed, wasEvicted bool
	// only is set for a gang whose victims are not those of the others of its priority.
	only ID
}

// makeRoom evicts or reserves for a gang that cannot start. It is nil if the gang gets nothing.
func (p *pass) makeRoom(e *entry, r place.Request) *reservation {
	if len(p.reservations) >= maxReservations || p.searches >= maxSearches {
		return nil
	}
	// A gang behind another's reservation gets one only where limits, and no guesses, tell all ends.
	// Otherwise it would keep more room idle for a time that nobody can tell.
	head := !p.hasRival(r)
	preempts, reserves := p.mayPreempt(e), head || p.followers < min(maxFollowers, followerBudget/max(p.Cluster.Len(), 1)) && len(p.look().declared) > 0 && !p.look().guesses && p.followersMatter()
	if !preempts && !reserves || !p.emptyCluster().Fits(r) {
		return nil
	}
	if !head && reserves {
		p.followers++
	}
	key := r.Key()
	var h *reservation
	if preempts {
		a := attempt{request: key, preempts: true, priority: e.Priority}
		if p.lends {
			a.team, a.guaranteed, a.wasEvicted = e.team, e.guaranteed, e.WasEvicted
		}
		if len(e.Replaces) > 0 || e.HasEvicted || e.NeverPreempts {
			a.only = e.ID
		}
		if h = p.try(e, a, func() *reservation { return p.preempt(e, r, head) }); h == nil {
			p.shareBlame(e, a)
		}
	}
	if h == nil && reserves {
		h = p.try(e, attempt{request: key, patience: p.patienceOf(e)}, func() *reservation { return p.reserveOpen(e, r, head) })
	}
	if h == nil && head {
		h = p.keep(e)
	}
	if h == nil {
		return nil
	}
	h.ID, h.Priority, h.Guaranteed, h.Since, h.Head = e.ID, e.Priority, e.guaranteed, p.Now, head || h.Preempting || !h.Matures.IsZero()
	if h.Head && e.wasHead() && (e.preempting() || !h.Preempting) {
		h.Since = e.previous.Since
	}
	if h.Head {
		p.before(h.Since.Add(p.HoldTimeout))
	}
	if h.Head && e.wasHead() {
		h.Promised = e.previous.Promised
	}
	if h.Head && !h.guessed {
		h.Promised = cmp.Or(h.Promised, h.At)
	}
	h.ends, h.breadth, h.trusts = after(h.At, e.runtime()), p.emptyCluster().Reach(r).Breadth(), p.trustsUntil(h)
	for _, s := range p.look().declared {
		h.expect(s)
	}
	if h.Head && len(e.team.Cap.Kinds) > 0 {
		e.team.charged = e.team.charged.Add(p.charge(h.Assignments).Sub(p.charge(e.Retained)))
	}
	p.addReservation(h)
	return h
}

// Grace is how long the head of the queue keeps a reservation that cannot be made anew. Pods pass through states in which
// their room is counted on by nobody, and one pass without the reservation would let every gang behind it into the room.
const Grace = 10 * time.Second

// keep gives a head the room that it had in the last pass, or nil.
func (p *pass) keep(e *entry) *reservation {
	if !e.wasHead() || len(e.previous.Assignments) == 0 {
		return nil
	}
	h := &reservation{safe: p.Now}
	if h.Lapses = cmp.Or(e.previous.Lapses, p.Now.Add(Grace)); !p.before(h.Lapses) {
		return nil
	}
	h.setAssignments(slices.Clone(e.previous.Assignments))
	return h
}

// try skips a search that has failed for a gang that runs no longer. A shorter one may still end before a reservation begins.
func (p *pass) try(e *entry, a attempt, search func() *reservation) *reservation {
	runtime := cmp.Or(e.runtime(), math.MaxInt64)
	if shortest, failed := p.futile[a]; failed && runtime >= shortest {
		return nil
	}
	p.searches++
	h := search()
	if h == nil {
		if p.futile == nil {
			p.futile = map[attempt]time.Duration{}
		}
		p.futile[a] = runtime
	}
	return h
}

// followersMatter spares a terse pass the reservations that can change none of its decisions.
func (p *pass) followersMatter() bool {
	if !p.Terse {
		return true
	}
	// Room only shrinks during a pass, so whoever is ruled out here stays so.
	for len(p.hopeful) > 0 {
		if e := p.hopeful[0]; e.Grows || p.mayPreempt(e) || p.fits(p.viewFor(e), e.Request) {
			return true
		}
		p.hopeful = p.hopeful[1:]
	}
	return false
}

// hasRival reports a reservation on some node that a request could use. One whose gang
// has fewer nodes to choose from does not count: it must not speak for the rest.
func (p *pass) hasRival(r place.Request) bool {
	if len(p.reservations) == 0 {
		return false
	}
	return remember(&p.rivalled, identityOf(nil, r), func() bool {
		reach := p.emptyCluster().Reach(r)
		return slices.ContainsFunc(p.reservations, func(h *reservation) bool {
			return h.breadth >= reach.Breadth() && slices.ContainsFunc(h.Assignments, func(s place.Assignment) bool { return reach.Has(s.Node) })
		})
	})
}

// reserve finds the earliest room for a gang that delays no earlier reservation:
// either it uses other room, or it has ended before they are needed.
func (p *pass) reserve(e *entry, r place.Request, head bool) *reservation {
	o := p.look()
	for n := range len(p.reservations) + 1 {
		steps := o.declared
		if n < len(p.reservations) {
			if head {
				continue
			}
			deadline := p.reservations[n].safe.Add(-e.runtime())
			if e.runtime() == 0 || deadline.Before(p.Now) {
				continue
			}
			steps = steps.until(deadline)
		}
		future := p.futureFor(r)
		for _, h := range p.reservations[:n] {
			occupy(future, h.Assignments)
			if !h.ends.IsZero() && (n == len(p.reservations) || !h.ends.After(p.reservations[n].safe.Add(-e.runtime()))) {
				steps = slices.Clone(steps).with(step{at: h.ends, assignments: h.Assignments})
			}
		}
		if head && len(o.undeclared) > 0 {
			return p.reserveBlind(e, r, future, steps)
		}
		if used, ok := firstFit(future, r, steps); ok {
			return p.reservationAfter(r, future, steps[:used])
		}
	}
	return nil
}

// reservationAfter plans on a cluster from which some declared steps have been freed.
func (p *pass) reservationAfter(r place.Request, future *place.Cluster, steps timeline) *reservation {
	placement, short := future.Plan(r)
	if short != nil {
		return nil
	}
	h := &reservation{safe: p.timeAfter(steps), guessed: steps.guessed()}
	h.At = h.safe
	h.setAssignments(assignmentsOf(r, placement))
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
func (p *pass) reserveBlind(e *entry, r place.Request, future *place.Cluster, declared timeline) *reservation {
	near := len(declared.until(p.Now.Add(assumedRuntime)))
	hopeful := future.Clone()
	if used, ok := firstFit(future, r, declared[:near]); ok {
		return p.reservationAfter(r, future, declared[:used])
	}
	patience := p.patienceOf(e)
	drain := e.resume(p.drain(patience))
	drained, ok := firstFit(future, r, drain)
	if !ok {
		_, ok = firstFit(future, r, declared[near:])
	}
	if !ok {
		return nil
	}
	h := p.reservationAfter(r, future, nil)
	if h == nil {
		return nil
	}
	blind := false
	for _, s := range drain[:drained] {
		if h.nodes[s.assignments[0].Node] != nil {
			blind = true
			p.before(s.oldest.Add(patience))
		}
	}
	// Were every pod without a limit to end now, the gang would still wait this long.
	if len(declared) > 0 {
		for _, s := range drain {
			vacate(hopeful, s.assignments)
		}
		used, _ := firstFit(hopeful, r, declared)
		h.safe, h.guessed = p.timeAfter(declared[:used]), declared[:used].guessed()
	}
	if h.At = h.safe; blind {
		h.At = time.Time{}
	}
	return h
}

// resume puts first the nodes that a gang has been waiting for. If its
// reservation moved with the ages of pods, no node might ever drain.
func (e *entry) resume(drain []step) []step {
	if e.previous == nil {
		return drain
	}
	reserved := map[string]bool{}
	for _, s := range e.previous.Assignments {
		reserved[s.Node] = true
	}
	var first, rest []step
	for _, s := range drain {
		if reserved[s.assignments[0].Node] {
			first = append(first, s)
		} else {
			rest = append(rest, s)
		}
	}
	return append(first, rest...)
}
