package scheduler

import (
	"slices"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/volumes"
)

// Observation is a gang at one moment, to be decided on.
type Observation struct {
	lifecycle.Observed
	cached *cache.Observation
	// run is that of the record.
	run string
}

// Observe gives what the scheduler and the cache know of a gang. Its record, which may be nil, names more nodes
// to look at, and has the back-off that an earlier leader left.
func (s *Scheduler) Observe(key gang.Key, record *gang.Record) *Observation {
	o := &Observation{}
	var assignments []place.Assignment
	if record != nil {
		o.run, o.Backoff, assignments = record.State.Run, record.State.Backoff, record.State.Assigned
		o.Standing = record.State.Standing
	}
	// The scheduler is read first. A start ends only after the cache has seen its
	// pods bound, so no observation shows them waiting and without a plan.
	s.withGang(key, func(g *gangState) { s.observe(g, &o.Observed) })
	if o.Plan != nil {
		assignments = slices.Concat(assignments, o.Plan.Assignments)
	}
	if team := s.Teams().Of(key.Namespace); team != nil {
		o.Team = team.Name
	}
	o.cached = s.config.Cache.Observe(key, assignments)
	o.Members, o.Nodes, o.Budgets = o.cached.Members, o.cached.Nodes, o.cached.Budgets
	o.awaitClaims()
	return o
}

func (s *Scheduler) observe(g *gangState, o *lifecycle.Observed) {
	s.reap(g)
	s.expirePreemption(g)
	o.Wait, o.Backoff, o.Head = g.wait, gang.Backoff(g.backoff), s.isHead(g)
	o.Standing, o.KeptIdle, o.Blamed = g.standing, int64(g.keptIdle), s.blamed
	if g.preemption != nil && g.preemption.announced {
		o.Preemption = &g.preemption.Preemption
	}
	if g.start != nil {
		o.Plan = g.start.plan()
	}
}

// Update applies what was decided on an observation.
func (s *Scheduler) Update(o *Observation, usage lifecycle.Usage, needs volumes.Needs) {
	key, next := o.cached.Key, wantOf(usage.Want, o.Members, needs)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	g := s.gangs[key]
	if g == nil {
		g = &gangState{key: key, run: o.run, backoff: backoff(o.Backoff), standing: o.Standing}
		if e := g.backoff.Eviction; e != nil && !e.Vain {
			// The last leader had cleared room for it.
			g.head = &queue.Reservation{ID: idOf(key), Priority: usage.Priority, Head: true, Preempting: true, Since: s.config.Clock.Now()}
		}
		s.gangs[key] = g
	}
	if s.learn(g, &usage); usage.Holds {
		g.keptIdle = 0
	}
	if g.run != usage.Run {
		g.run, g.queued, g.evicted, g.lapsed, g.backoff, g.feasible = usage.Run, nil, false, false, backoff{}, feasibleNodes{}
	}
	g.charged = usage.Charged
	s.completeEarly(g, next, o.Members)
	s.setWant(g, next, usage.Binding)
	signal(s.answers)
	if g.start != nil && !g.start.want.Grows {
		// A plan for the whole gang has taken over all that it retained.
		usage.Retained = nil
	}
	current, roomChanged := s.config.Cache.SetUsage(o.cached, &usage)
	if current && g.preemption != nil && o.Preemption == &g.preemption.Preemption && g.preemption.done(&usage, o.Members) {
		g.setPreemption(nil)
	}
	if roomChanged {
		s.requestPass()
	}
	if g.start == nil && !s.config.Cache.Has(key) {
		delete(s.gangs, key)
	}
}

// setWant aborts a start that is no longer wanted. Binding says that one whose barrier is open should be seen through.
func (s *Scheduler) setWant(g *gangState, next *want, binding bool) {
	if next.isEarly() && g.lapsed {
		next = nil
	}
	old := g.want
	g.want = next
	if g.start != nil {
		wanted := binding
		if state, _ := g.start.State(); g.start.IsEarly() {
			wanted = next.sameAs(g.start.want)
		} else if state < binder.Binding {
			wanted = next != nil && g.start.Within(next.Assignments)
		}
		if !wanted {
			s.abort(g, binder.ErrWithdrawn)
		}
	}
	if next == nil {
		g.wait, g.head, g.feasible = nil, nil, feasibleNodes{}
		g.backoff.lift()
	}
	if g.start == nil && (!old.fitsLike(next) || next == nil && g.queued != nil) {
		s.requestPass()
	}
}
