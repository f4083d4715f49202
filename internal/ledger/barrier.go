package ledger

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
)

// Ticket is one bind call's place at the barrier.
type Ticket struct {
	ledger *Ledger
	seat   *seat
	// superseded is closed when the pod's bind call comes again, as it does after a restart of kube-scheduler.
	superseded chan struct{}
}

// Arrive puts a bind call at the barrier, if it is for a planned pod on its planned node.
func (l *Ledger) Arrive(pod PodRef, node string) (*Ticket, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.seats[pod.UID]
	switch {
	case l.listener == nil:
		return nil, ErrNotLeading
	case s == nil || refOf(l.pods[pod.UID]) != pod:
		return nil, errNoPlan
	case s.node != node:
		return nil, errWrongNode
	}
	p := s.plan
	s.dismiss()
	s.ticket = &Ticket{ledger: l, seat: s, superseded: make(chan struct{})}
	p.waiting++
	if !s.arrived {
		s.arrived, p.noticed, p.moved = true, true, time.Now()
		l.lastCall = p.moved
	}
	if p.stage == lifecycle.Reserved && p.waiting == len(p.seats) {
		p.stage = lifecycle.Assembled
		l.listener.GangChanged(p.entry.key)
	}
	return s.ticket, nil
}

// dismiss takes a seat's bind call, if any, away from the barrier.
func (s *seat) dismiss() {
	if s.ticket == nil {
		return
	}
	close(s.ticket.superseded)
	s.ticket = nil
	if s.plan.waiting--; s.plan.stage == lifecycle.Assembled {
		// kube-scheduler no longer holds this pod's room. Its node stays, as the record may name it already.
		s.plan.stage, s.plan.final = lifecycle.Reserved, true
	}
}

// Open lets the members of an assembled plan be bound, each with its annotations.
func (l *Ledger) Open(key gang.Key, planID uint64, annotations map[types.UID]map[string]string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.gangs[key]
	if e == nil || e.plan == nil || e.plan.id != planID || e.plan.stage != lifecycle.Assembled {
		return
	}
	p := e.plan
	for _, s := range p.seats {
		s.annotations = annotations[s.uid]
	}
	p.stage, p.final, p.moved = lifecycle.Open, true, time.Now()
	close(p.opened)
}

// Wait blocks until the pod may be bound, and gives the annotations for its Binding.
// The lowest rank goes first, so that a gang whose binding is cut short has its master.
func (t *Ticket) Wait(ctx context.Context) (map[string]string, error) {
	p := t.seat.plan
	turn := p.led
	if t.seat == p.seats[0] {
		turn = p.opened
	}
	select {
	case <-turn:
		if err := t.Err(); err != nil {
			return nil, err
		}
		return t.seat.annotations, nil
	case <-p.dropped:
		return nil, p.err
	case <-t.superseded:
		return nil, errSuperseded
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Err is not nil once the plan has been dropped. The pod must then not be bound.
func (t *Ticket) Err() error {
	select {
	case <-t.seat.plan.dropped:
		return t.seat.plan.err
	default:
		return nil
	}
}

// Return ends a bind call, whatever came of it.
func (t *Ticket) Return(bound bool) {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	if bound {
		t.seat.plan.bound(t.seat)
	}
	if t.seat.ticket == t {
		t.seat.dismiss()
	}
}

// backlogFactor bounds, in barrier timeouts, how long a plan waits while kube-scheduler is busy with other gangs.
const backlogFactor = 6

// expire drops a plan that has stopped moving.
func (l *Ledger) expire(p *plan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.entry.plan != p {
		return
	}
	timeout := l.config.BarrierTimeout
	left := timeout + max(-time.Since(p.moved), time.Until(p.entry.retryAt))
	// Giving the room of a gang that only waits its turn to the next would lengthen the backlog.
	if p.stage == lifecycle.Open || slices.ContainsFunc(p.seats, (*seat).awaitsTurn) {
		left = max(left, min(timeout-time.Since(l.lastCall), backlogFactor*timeout-time.Since(p.moved)))
	}
	if left > 0 {
		p.timer.Reset(left)
		return
	}
	reason, message := p.diagnose(time.Since(l.lastCall) < timeout)
	l.dropPlan(p.entry, errTimedOut)
	l.setBack(p.entry, reason, message)
	p.entry.dispute.listening = true
}

// awaitsTurn reports whether kube-scheduler has yet to look at a member.
func (s *seat) awaitsTurn() bool {
	return !s.asked && !s.arrived && !refusedByScheduler(s.plan.entry.members[s.uid])
}

// Busy reports whether any gang is on its way through the barrier.
func (l *Ledger) Busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.seats) > 0
}
