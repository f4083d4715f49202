package scheduler

import (
	"context"
	"sync"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/queue"
)

const (
	// After a pass that started nothing, the loop pauses for pauseFactor times as long as that took.
	// So however fast the cluster changes, a full queue takes only a part of one core.
	pauseFactor  = 3
	longestPause = time.Second
)

// Run makes a pass over the queue whenever the answer could have changed, until ctx ends.
// Every gang must have had its first Update: until then the room that it retains only looks free.
func (s *Scheduler) Run(ctx context.Context) {
	var evictions sync.WaitGroup
	defer evictions.Wait()
	for ctx.Err() == nil {
		s.sleep(ctx, s.pass(ctx, &evictions))
	}
}

// sleep waits for a change, or for a time that is not zero.
func (s *Scheduler) sleep(ctx context.Context, until time.Time) {
	var timeUp <-chan time.Time
	if !until.IsZero() {
		timer := s.config.Clock.NewTimer(until.Sub(s.config.Clock.Now()))
		defer timer.Stop()
		timeUp = timer.C()
	}
	select {
	case <-ctx.Done():
	case <-s.passDue:
	case <-timeUp:
	}
}

// pass returns when time alone may change its answer, or zero. A panic costs only this pass: the gangs that run are still looked after.
func (s *Scheduler) pass(ctx context.Context, evictions *sync.WaitGroup) (again time.Time) {
	wall := s.config.WallClock
	defer func() {
		if cause := recover(); cause != nil {
			for _, handle := range utilruntime.PanicHandlers {
				handle(ctx, cause)
			}
			wall.Sleep(longestPause)
			s.requestPass()
		}
	}()
	began := wall.Now()
	in, result := s.deal(ctx, evictions)
	if len(in.Waiting) == 0 {
		return in.again
	}
	took := wall.Since(began)
	metrics.PassDuration.Observe(took.Seconds())
	if len(result.Starts) == 0 {
		wall.Sleep(min(pauseFactor*took, longestPause))
	}
	in.wakeAt(result.Again)
	return in.again
}

func (s *Scheduler) deal(ctx context.Context, evictions *sync.WaitGroup) (in *snapshot, result queue.Result) {
	s.dealing.Lock()
	defer s.dealing.Unlock()
	if in = s.snapshot(); len(in.Waiting) == 0 {
		s.reservations.Store(&reservations{})
		s.order.Store(&gang.Order{})
		return in, result
	}
	if result = s.decide(*in.policy, in.Snapshot); s.giveWay(in, result) {
		s.requestPass()
		return in, result
	}
	for _, victims := range s.commit(in, result) {
		evictions.Go(func() { s.preempt(ctx, victims) })
	}
	return in, result
}
