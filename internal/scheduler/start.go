package scheduler

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/workload"
)

// start is a gang's binder, with what the queue granted it.
type start struct {
	*binder.Binder
	id      uint64
	want    *want
	granted time.Time
}

func (s *start) plan() *lifecycle.Plan {
	state, assignments := s.State()
	return &lifecycle.Plan{ID: s.id, Assignments: assignments, Open: state == binder.Binding || state == binder.Bound}
}

// startOf is nil unless a gang is on its way through the barrier.
func (s *Scheduler) startOf(key gang.Key) (found *start) {
	s.withGang(key, func(g *gangState) { found = g.start })
	return found
}

// FilterMember picks the one node on which a member passes kube-scheduler's filter, or none.
func (s *Scheduler) FilterMember(key gang.Key, pod types.UID, offer binder.Offer) (node string, ok bool) {
	if s.env.NoteCall(); offer.Untried {
		s.awaitPlan(key, pod)
	}
	if start := s.startOf(key); start != nil && start.Has(pod) {
		return start.Filter(pod, offer)
	}
	s.withGang(key, func(g *gangState) { s.recordFeasibleNodes(g, pod, offer) })
	return "", false
}

// Bind answers kube-scheduler's bind call. It returns once the member is bound, or is not going to be.
func (s *Scheduler) Bind(ctx context.Context, ref cache.PodRef, node string) error {
	if pod := s.config.Cache.Pod(ref.UID); pod != nil && pod.Member != nil && pod.Ref() == ref {
		if start := s.startOf(pod.Member.Gang); start != nil {
			if err := start.Bind(ctx, ref, node); err != nil || workload.IsBatch(pod.Member.Owner) {
				return err
			}
			return s.outlastOutage(ctx, ref.UID)
		}
	}
	return binder.ErrNoPlan
}

// Open lets the members of an assembled plan be bound, each with its annotations.
func (s *Scheduler) Open(key gang.Key, plan uint64, annotations map[types.UID]map[string]string) {
	if start := s.startOf(key); start != nil && start.id == plan {
		start.Open(annotations)
	}
}

// TakeUngates hands out a gang's pending ungates, each once. Again reports that some were handed
// out before, so that a gate may be gone although the cache still shows it.
func (s *Scheduler) TakeUngates(key gang.Key) (ungates []binder.Ungate, again bool) {
	s.withGang(key, func(g *gangState) {
		if g.start != nil {
			ungates, again, g.ungated = g.start.TakeUngates(), g.ungated, true
		}
	})
	return ungates, again
}

// RetryUngate makes one that failed pending again.
func (s *Scheduler) RetryUngate(key gang.Key, pod types.UID) {
	if start := s.startOf(key); start != nil {
		start.RetryUngate(pod)
	}
}

func (s *Scheduler) memberChanged(m *member.Member, removed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.gangs[m.Gang]; g != nil && g.start != nil {
		last := !removed && g.start.Join(m)
		signal(s.answers)
		step := !removed && !last && m.Fault == nil && g.start.Has(m.UID) && !g.start.Owes(m)
		switch {
		case removed:
			g.start.Remove(m.UID)
		case m.Bound():
			step = g.start.Confirm(m) && step
		case g.start.IsAssembled():
			// Its claims may be what the barrier waits for.
			step = false
		}
		// A decision costs as much as the gang is large, and the steps of a start call for none.
		if s.reap(g); step {
			return
		}
	}
	s.controller.GangChanged(m.Gang)
}

func (s *Scheduler) recheck(node string) {
	for _, key := range s.config.Cache.Holding(node) {
		if start := s.startOf(key); start != nil {
			start.Recheck(node)
			s.withGang(key, s.reap)
		}
	}
}

func (s *Scheduler) withGang(key gang.Key, do func(*gangState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.gangs[key]; g != nil {
		do(g)
	}
}

func (s *Scheduler) abort(g *gangState, cause error) {
	if g.start != nil {
		g.start.Abort(cause)
		s.reap(g)
	}
}

// reap drops a gang's start if that has ended, and acts on how it did.
func (s *Scheduler) reap(g *gangState) {
	if g.start == nil {
		return
	}
	result, ended := g.start.Result()
	if !ended {
		return
	}
	s.config.Cache.Forget(g.key)
	early := g.start.IsEarly()
	g.start, g.holders = nil, holders{}
	label := "withdrawn"
	switch {
	case early:
		g.lapse()
	case result.Err == nil:
		label, g.want, g.head, g.evicted, g.backoff, g.feasible = "bound", nil, nil, false, backoff{}, feasibleNodes{}
	case errors.Is(result.Err, binder.ErrHostTaken):
		label = "host_taken"
	case errors.Is(result.Err, binder.ErrRefused):
		label = "refused"
		if g.feasible.refuse(result); g.feasible.replans >= maxReplans {
			s.backOff(g, result.Reason, result.Message)
		}
	case errors.Is(result.Err, binder.ErrTimedOut):
		label = "timed_out"
		s.backOff(g, result.Reason, result.Message)
		g.feasible.recording = true
	}
	metrics.Plans.WithLabelValues(label).Inc()
	s.controller.GangChanged(g.key)
	s.requestPass()
}
