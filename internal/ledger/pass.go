package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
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
			if e.turn != nil {
				r.Previous = append(r.Previous, *e.turn)
			}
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
	return slices.ContainsFunc(e.want.Seats, func(s wanted) bool {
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
		r.asked[start.ID].entry.turn = r.turnOf(start.ID)
	}
	for _, wait := range result.Waits {
		if a := r.asked[wait.ID]; current(a) {
			l.setWait(a.entry, wait)
		}
	}
	l.setReservations(result.Reservations)
}

// turnOf is the reservation that a gang had, or else one that only puts it first.
func (r *Round) turnOf(id queue.ID) *queue.Reservation {
	if i := slices.IndexFunc(r.Previous, func(p queue.Reservation) bool { return p.ID == id && p.Head }); i >= 0 {
		return new(r.Previous[i])
	}
	return &queue.Reservation{ID: id, Priority: r.asked[id].waiter.Priority, Head: true, Since: r.Now}
}

func (l *Ledger) setWait(e *entry, wait queue.Wait) {
	e.turn = nil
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
