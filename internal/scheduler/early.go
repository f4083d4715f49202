package scheduler

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/queue"
)

// A gang that the webhook expects to start at once has no gates, so kube-scheduler asks about its first pod before
// the others exist. It gets an early plan, which takes only free room, and only while no complete gang wants any.

const (
	// planWait bounds how long the filter, and so kube-scheduler's loop, waits for a plan.
	planWait = 200 * time.Millisecond
	// impatience is how long it then waits for no other.
	impatience = time.Second
)

// awaitPlan returns once a pod is in a plan, or is not about to be. If the filter refuses it, it is woken when it is.
func (s *Scheduler) awaitPlan(key gang.Key, pod types.UID) {
	if s.hasAnswer(key, pod) {
		return
	}
	timer := s.config.WallClock.NewTimer(planWait)
	defer timer.Stop()
	for !s.hasAnswer(key, pod) {
		select {
		case <-s.answers:
		case <-timer.C():
			s.mu.Lock()
			defer s.mu.Unlock()
			s.impatientUntil = s.config.WallClock.Now().Add(impatience)
			return
		}
	}
}

func (s *Scheduler) hasAnswer(key gang.Key, pod types.UID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch g := s.gangs[key]; {
	case s.closed || s.config.WallClock.Now().Before(s.impatientUntil):
		return true
	case g == nil:
		return false
	case g.start != nil:
		return g.start.Has(pod) || !g.start.IsEarly()
	default:
		return g.want == nil || g.wait != nil || g.backoff.Message != ""
	}
}

// completeEarly lets an early start go on as that of the complete gang, if it can.
func (s *Scheduler) completeEarly(g *gangState, next *want, members []*member.Member) {
	if g.start == nil || !g.start.IsEarly() || next == nil || next.isEarly() {
		return
	}
	g.start.Join(members...)
	if g.start.Complete(next.Assignments); !g.start.IsEarly() {
		g.start.want = next
	}
	if g.start.IsAssembled() {
		s.controller.GangChanged(g.key)
	}
}

// giveWay ends the early wants that a pass could not meet, and all of them if it left a complete gang waiting.
// If there were any, the pass is void: it may have chosen victims for room that is free now.
func (s *Scheduler) giveWay(in *snapshot, result queue.Result) (void bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	end := func(g *gangState) {
		if g.want.isEarly() {
			s.abort(g, binder.ErrWithdrawn)
			g.lapse()
			void = true
			signal(s.answers)
		}
	}
	needsRoom := func(wait queue.Wait) bool {
		w := in.waiters[wait.ID]
		return !w.want.isEarly() && !w.Grows && wait.Reason != gang.ReasonNeverFits
	}
	if slices.ContainsFunc(result.Waits, needsRoom) {
		for _, g := range s.gangs {
			end(g)
		}
	}
	for _, wait := range result.Waits {
		if w := in.waiters[wait.ID]; w.want.isEarly() {
			end(w.gang)
		}
	}
	return void
}

// lapse leaves a gang to wait until it is complete. That is no failed start, and earns it no place in the queue.
func (g *gangState) lapse() {
	if g.lapsed, g.head = true, nil; g.want.isEarly() {
		g.want, g.queued, g.wait = nil, nil, nil
	}
}
