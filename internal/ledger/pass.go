package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
)

// Round is the input of one pass over the queue, which runs without the ledger's lock.
type Round struct {
	queue.Snapshot
	// Again is when a victim that is spared now could be chosen, or zero.
	Again time.Time
	asked map[queue.ID]asked
}

// asked is a want as the queue was given it.
type asked struct {
	entry  *entry
	want   *want
	waiter *queue.Waiter
}

func idOf(key gang.Key) queue.ID { return queue.ID(key.String()) }

// Round takes a snapshot, or returns nil if nobody waits.
func (l *Ledger) Round() *Round {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := &Round{asked: map[queue.ID]asked{}}
	for _, e := range l.gangs {
		if e.want != nil && e.plan == nil && !e.dispute.resting() && !l.outdated(e) {
			w := l.waiter(e)
			r.Waiting, r.asked[w.ID] = append(r.Waiting, w), asked{e, e.want, w}
		}
	}
	if len(r.Waiting) == 0 {
		l.reservations = nil
		return nil
	}
	r.Now, r.Cluster = l.config.Now(), l.cluster.Clone()
	r.Holders = slices.AppendSeq(make([]*queue.Holder, 0, len(l.strangers)+len(l.gangs)), maps.Values(l.strangers))
	for _, e := range l.gangs {
		r.Holders = append(r.Holders, l.holdersOf(e)...)
	}
	l.spare(r)
	for _, reserved := range l.reservations {
		r.Previous = append(r.Previous, reserved.Reservation)
	}
	return r
}

// outdated reports whether a pod of a want has been bound or deleted since. The gang is then about to be decided on again.
func (l *Ledger) outdated(e *entry) bool {
	return slices.ContainsFunc(e.want.Seats, func(s lifecycle.Seat) bool {
		m := e.members[s.UID]
		return m == nil || m.Bound() != s.Bound() || (!m.Bound() && m.Deleted)
	})
}

// Commit acts on the result of a pass. The cluster has moved on meanwhile, so each start is checked again.
func (l *Ledger) Commit(r *Round, result queue.Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener == nil {
		return
	}
	current := func(a asked) bool {
		return l.gangs[a.entry.key] == a.entry && a.entry.plan == nil && a.want.sameAs(a.entry.want)
	}
	for _, start := range result.Starts {
		if a := r.asked[start.ID]; !current(a) || l.outdated(a.entry) || !l.reserve(a.entry, a.waiter.Request, start.Placement) {
			l.roomChanged()
		}
	}
	for _, wait := range result.Waits {
		if a := r.asked[wait.ID]; current(a) {
			l.setWait(a.entry, wait)
		}
	}
	l.setReservations(result.Reservations)
}

func (l *Ledger) setWait(e *entry, wait queue.Wait) {
	if e.dispute.informed() {
		l.setBack(e, gang.ReasonSchedulerRefused, e.dispute.summary(wait.Message))
		return
	}
	old := e.wait
	changed := old == nil || old.Position != wait.Position || old.Reason != wait.Reason || old.Message != wait.Message ||
		old.Estimate.Sub(wait.Estimate).Abs() >= time.Minute
	if changed || e.dispute.setback != nil {
		e.wait, e.dispute = &wait, dispute{}
		l.listener.GangChanged(e.key)
	}
}

// rankedSeat is a seat with the rank that it is for.
type rankedSeat struct {
	queue.Seat
	rank int
}

// seatsOf splits a gang's room into what it means to keep and what it is giving up, each in rank order.
func (l *Ledger) seatsOf(e *entry) (staying, leaving []rankedSeat) {
	for _, m := range e.members {
		if s := l.seats[m.UID]; s != nil {
			staying = append(staying, rankedSeat{queue.Seat{Node: s.node, Demand: s.demand}, s.rank})
		} else if m.Occupies() {
			seat := rankedSeat{queue.Seat{Node: m.Node, Demand: m.Demand, Pod: m.UID}, m.Rank}
			holds := e.claim == nil || e.claim.Holds || m.Rank == gang.NoIndex
			if e.retains(m) || (holds && !m.Deleted && !e.surrenders(m.Rank)) {
				staying = append(staying, seat)
			} else {
				leaving = append(leaving, seat)
			}
		}
	}
	for rank, s := range e.kept {
		if e.surrenders(rank) {
			leaving = append(leaving, rankedSeat{s, rank})
		} else {
			staying = append(staying, rankedSeat{s, rank})
		}
	}
	byRank := func(a, b rankedSeat) int { return cmp.Compare(a.rank, b.rank) }
	slices.SortFunc(staying, byRank)
	slices.SortFunc(leaving, byRank)
	return staying, leaving
}

func (l *Ledger) holdersOf(e *entry) []*queue.Holder {
	if e.holders != nil {
		return e.holders
	}
	claim := cmp.Or(e.claim, &lifecycle.Claim{})
	staying, leaving := l.seatsOf(e)
	e.holders = []*queue.Holder{}
	add := func(seats []rankedSeat, h queue.Holder) {
		h.ID, h.Namespace, h.Gang, h.Priority = idOf(e.key), e.key.Namespace, true, claim.Priority
		for _, s := range seats {
			h.Seats = append(h.Seats, s.Seat)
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
	return e.holders
}

// Stats are the ledger's own figures.
type Stats struct {
	// ReservedPods counts the planned and kept seats.
	ReservedPods int
	// OldestWaiter is zero when nobody waits in the queue.
	OldestWaiter time.Time
}

// Stats counts what is promised and who waits.
func (l *Ledger) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := Stats{ReservedPods: len(l.seats)}
	for _, e := range l.gangs {
		stats.ReservedPods += len(e.kept)
		if e.want != nil && !e.want.Grows && e.wait != nil && (stats.OldestWaiter.IsZero() || e.want.Since.Before(stats.OldestWaiter)) {
			stats.OldestWaiter = e.want.Since
		}
	}
	return stats
}

// LacksRoom reports whether a gang waits for room that could come free.
func (l *Ledger) LacksRoom(key gang.Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.gangs[key]
	return e != nil && e.wait != nil && e.wait.Reason != gang.ReasonNeverFits
}
