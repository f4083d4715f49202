package scheduler

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// commit acts on the result of a pass, and returns the victims of each preemptor.
// The cluster has moved on meanwhile, so each decision is checked again.
func (s *Scheduler) commit(in *snapshot, result queue.Result) map[queue.ID][]Victim {
	for _, granted := range result.Starts {
		w := in.waiters[granted.ID]
		plan := binder.Plan{Gang: w.gang.key, Request: w.Request, Placement: granted.Placement, Members: w.want.Assignments, Retained: w.Retained, Typical: w.want.Typical}
		plan.Request.Members = granted.Members
		plan.Nominate, plan.Provisions = s.nominations(plan), slices.Contains(w.want.unbound, true)
		s.withGang(w.gang.key, func(g *gangState) { s.setStanding(g, in.policy.Teams.Guarantees(), result.Guaranteed.Has(w.ID)) })
		s.start(w, plan, in.headOf(w))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.setStandings(in, in.policy.Teams, result.Guaranteed)
	s.excuseEvictions(in, result)
	victims := s.chooseVictims(result.Evictions)
	in.noteEvictions(victims, result.Reservations)
	for _, wait := range result.Waits {
		// A gang is not said to preempt until the API server has agreed, or each retry of a refused eviction would show.
		premature := wait.Reason == gang.ReasonPreempting && (victims[wait.ID] != nil || in.unconfirmed[wait.ID] > 0)
		if w := in.waiters[wait.ID]; s.stillWaits(w) && !premature {
			s.setWait(w.gang, wait)
		}
	}
	s.reservations.Store(reservationsOf(result.Reservations))
	s.order.Store(in.orderOf(result.Waits))
	signal(s.answers)
	return victims
}

func (in *snapshot) orderOf(waits []queue.Wait) *gang.Order {
	order := &gang.Order{}
	if len(waits) > gang.Front {
		for _, wait := range waits[:min(len(waits), gang.MaxOrder)] {
			order.Waiting = append(order.Waiting, gang.Turn{Run: in.waiters[wait.ID].gang.run, Start: wait.Estimate.Round(time.Minute).UTC(), Guessed: wait.Guessed})
		}
	}
	return order
}

func (s *Scheduler) stillWaits(w waiter) bool {
	return s.gangs[w.gang.key] == w.gang && w.gang.start == nil && !w.Incomplete && w.want.sameAs(w.gang.want)
}

// nominations marks the members whose node matters. kube-scheduler offers a large cluster's nodes only by sample.
func (s *Scheduler) nominations(plan binder.Plan) []bool {
	nominate := make([]bool, len(plan.Placement))
	s.config.Cache.WithCluster(func(cluster *place.Cluster) {
		if cluster.Len() <= binder.SampleSize {
			return
		}
		for i, interchangeable := range cluster.Interchangeable(plan.Request, plan.Placement) {
			// Members with a spread constraint count each other's nominations, and would refuse each other.
			nominate[i] = !interchangeable && !plan.Request.Members[i].Shape.Spreads()
		}
	})
	return nominate
}

func (s *Scheduler) start(w waiter, plan binder.Plan, head *queue.Reservation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := w.gang
	g.head, plan.Waited = head, g.wait != nil
	var b *binder.Binder
	if s.stillWaits(w) {
		b = binder.Start(s.env, plan, func() {
			s.withGang(plan.Gang, s.reap)
			s.controller.GangChanged(plan.Gang)
		})
	}
	if b == nil {
		s.requestPass()
		return
	}
	s.lastPlan++
	g.queued = nil
	g.start, g.wait = &start{Binder: b, id: s.lastPlan, want: w.want, granted: s.config.Clock.Now()}, nil
	if plan.Typical != nil {
		b.Join(s.config.Cache.Members(g.key)...)
		s.reap(g)
	}
	s.controller.GangChanged(g.key)
}

// headOf is the reservation that a gang had, or else one that only puts it first.
func (in *snapshot) headOf(w waiter) *queue.Reservation {
	if i := slices.IndexFunc(in.Previous, func(r queue.Reservation) bool { return r.ID == w.ID && r.Head }); i >= 0 {
		return new(in.Previous[i])
	}
	return &queue.Reservation{ID: w.ID, Priority: w.Priority, Head: true, Since: in.Now}
}

func (s *Scheduler) setWait(g *gangState, wait queue.Wait) {
	g.head = nil
	if g.feasible.known() {
		// No plan is left to try among the nodes that kube-scheduler accepts.
		message := g.feasible.last + "; on the nodes that it accepts, " + wait.Message
		if g.feasible.last == "" && g.backoff.Message != "" {
			message = g.backoff.Message
		}
		s.backOff(g, gang.ReasonSchedulerRefused, message)
		return
	}
	if wait.Reason != gang.ReasonPreempting && g.backoff.Eviction != nil {
		g.backoff.evictedInVain()
		wait.Message += vainRemark
	}
	if isNews(g.wait, wait) || g.backoff.Message != "" {
		g.wait, g.feasible = &wait, feasibleNodes{}
		g.backoff.lift()
		s.controller.GangChanged(g.key)
	}
}

// isNews reports whether a gang has to hear of the queue's answer. Behind the front only a new reason
// counts, so that a start leads to as few decisions and writes in a long queue as in a short one.
func isNews(old *queue.Wait, next queue.Wait) bool {
	switch {
	case old == nil || old.Reason != next.Reason || old.AsksForNodes != next.AsksForNodes:
		return true
	case min(old.Position, next.Position) > gang.Front:
		return false
	}
	return old.Position != next.Position || old.Message != next.Message || old.Guessed != next.Guessed || old.Estimate.Sub(next.Estimate).Abs() >= time.Minute
}
