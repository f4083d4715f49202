package controller

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/queue"
)

const (
	// After a pass that started nothing, the queue rests for restFactor times as long as it took.
	// So however fast the cluster changes, a full queue takes only a part of one core.
	restFactor  = 3
	longestRest = time.Second
	tickPeriod  = 250 * time.Millisecond
)

// runQueue makes a pass whenever the answer could have changed.
func (t *term) runQueue(ctx context.Context) {
	var timer clock.Timer
	var timeUp <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.passDue:
		case <-timeUp:
		}
		if timer != nil {
			timer.Stop()
			timer, timeUp = nil, nil
		}
		// Until every gang has claimed what it held under the last leader, that room only looks free.
		if !t.seenAll() {
			continue
		}
		if again := t.pass(ctx); !again.IsZero() {
			timer = t.Clock.NewTimer(again.Sub(t.Clock.Now()))
			timeUp = timer.C()
		}
	}
}

func (t *term) pass(ctx context.Context) (again time.Time) {
	began := time.Now()
	round := t.Ledger.Round()
	if round == nil {
		return time.Time{}
	}
	result := queue.Pass(t.Queue, round.Snapshot)
	t.Ledger.Commit(round, result)
	took := time.Since(began)
	metrics.PassDuration.Observe(took.Seconds())
	t.preempt(ctx, result.Evictions)
	if len(result.Starts) == 0 {
		time.Sleep(min(restFactor*took, longestRest))
	}
	if result.Again.IsZero() || (!round.Again.IsZero() && round.Again.Before(result.Again)) {
		return round.Again
	}
	return result.Again
}

// tick wakes the pods that a reservation no longer keeps out, and updates the gauges.
func (t *term) tick(ctx context.Context) {
	err := each(t.Ledger.Reprieved(), func(pod ledger.PodRef) error {
		err := t.patchPod(ctx, pod, func(p *podPatch) { p.wake(ledger.WakeToken()) })
		if err != nil {
			t.Ledger.WakeAgain(pod)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		t.Log.Error(err, "Waking a pod that was turned away")
	}
	stats := t.Ledger.Stats()
	metrics.ReservedPods.Set(float64(stats.ReservedPods))
	if stats.OldestWaiter.IsZero() {
		metrics.OldestWait.Set(0)
	} else {
		metrics.OldestWait.Set(t.Clock.Since(stats.OldestWaiter).Seconds())
	}
}
