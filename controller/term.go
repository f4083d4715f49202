package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/progress"
	"github.com/muster/muster/internal/scheduler"
)

const (
	// workers spend their time waiting for the API server, so there are many.
	workers = 32
	// drainTime is how long a leader that steps down goes on with gangs that are being bound.
	drainTime = time.Second
	// recoveryTimeout is how long gangs that cannot be reconciled hold up the queue, counted from the last that could.
	recoveryTimeout = 30 * time.Second
	// Writes that only refresh a message share this budget, in writes a second.
	refreshRate, refreshBurst = 5, 50
	tickPeriod                = 250 * time.Millisecond
)

// term is one spell of leadership. Nothing in it outlives the spell: a leader starts from pods and records alone.
type term struct {
	*Controller
	scheduler *scheduler.Scheduler
	gangs     workqueue.TypedRateLimitingInterface[gang.Key]
	events    *events
	poller    *progress.Poller
	refreshes *rate.Limiter
	// unrecovered are the gangs from before the term whose first decision has yet to reach the scheduler.
	unrecovered *xsync.Map[gang.Key, bool]
	memories    *xsync.Map[gang.Key, *memory]
}

// Lead runs the controller until it is asked to step down, and stops at once when held ends. The caches must be full.
func (c *Controller) Lead(held context.Context, stepDown <-chan struct{}) {
	working, stopWorking := context.WithCancel(held)
	queueing, stopQueueing := context.WithCancel(held)
	t := c.newTerm(working)
	defer t.close()
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(working, t.tick, tickPeriod) })
	running.Go(func() { wait.UntilWithContext(working, t.releaseClaims, tickPeriod) })
	running.Go(func() {
		books := t.openBooks(queueing)
		if books == nil {
			return
		}
		for range workers {
			running.Go(func() { t.work(working) })
		}
		t.awaitRecovery(queueing)
		running.Go(func() { books.keep(queueing, held) })
		t.scheduler.Run(queueing)
	})

	select {
	case <-held.Done():
	case <-stepDown:
	}
	stopQueueing()
	// Past the time-out, the gangs that are left are released below.
	_ = wait.PollUntilContextTimeout(held, 10*time.Millisecond, drainTime, true, func(context.Context) (bool, error) {
		return t.scheduler.Stats().Starting == 0, nil
	})
	stopWorking()
	c.term.Store(nil)
	t.scheduler.Close()
	t.gangs.ShutDown()
	running.Wait()
}

func (c *Controller) newTerm(ctx context.Context) *term {
	t := &term{
		Controller: c,
		gangs: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[gang.Key](20*time.Millisecond, 5*time.Second),
			workqueue.TypedRateLimitingQueueConfig[gang.Key]{Name: "gangs", Clock: c.Clock},
		),
		events:      newEvents(ctx, c.Client),
		refreshes:   rate.NewLimiter(refreshRate, refreshBurst),
		unrecovered: xsync.NewMap[gang.Key, bool](),
		memories:    xsync.NewMap[gang.Key, *memory](),
	}
	t.poller = progress.NewPoller(c.Clock.Now, t.GangChanged)
	var withPods []gang.Key
	t.scheduler, withPods = scheduler.New(c.Scheduling, t)
	c.term.Store(t)
	for _, key := range slices.Concat(withPods, c.records.keys(), c.owners.suspendedFor()) {
		t.unrecovered.Store(key, true)
		t.GangChanged(key)
	}
	for _, phase := range gang.Phases() {
		metrics.Gangs.WithLabelValues(string(phase))
	}
	metrics.Leader.Set(1)
	return t
}

// awaitRecovery keeps the queue from giving away room that only looks free, as a gang that retains it has yet to be decided on.
func (t *term) awaitRecovery(ctx context.Context) {
	left, progressed := 0, t.Clock.Now()
	_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) { // The end of the term ends the wait.
		if now := t.unrecovered.Size(); now != left {
			left, progressed = now, t.Clock.Now()
		}
		return left == 0 || t.Clock.Since(progressed) >= recoveryTimeout, nil
	})
	if left > 0 && ctx.Err() == nil {
		t.Log.Info("Running the queue without the room of gangs that could not be reconciled", "gangs", left)
	}
}

func (t *term) close() {
	t.owners.interest.Clear()
	t.storage.waiting.Clear()
	metrics.Leader.Set(0)
	metrics.Gangs.Reset()
	metrics.ReservedPods.Set(0)
	metrics.OldestWait.Set(0)
}

// GangChanged implements scheduler.Controller.
func (t *term) GangChanged(key gang.Key) { t.gangs.Add(key) }

func (t *term) work(ctx context.Context) {
	for {
		key, shutDown := t.gangs.Get()
		if shutDown {
			return
		}
		switch err := t.reconcileSafely(ctx, key); {
		case err == nil:
			t.gangs.Forget(key)
		case apierrors.IsConflict(err):
			t.gangs.AddRateLimited(key)
		case ctx.Err() == nil:
			t.Log.Error(err, "Retrying", "gang", key.String())
			t.gangs.AddRateLimited(key)
		}
		t.gangs.Done(key)
	}
}

// reconcileSafely keeps one gang from crashing the scheduler of all the others, again and again.
func (t *term) reconcileSafely(ctx context.Context, key gang.Key) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			for _, handle := range utilruntime.PanicHandlers {
				handle(ctx, cause)
			}
		}
	}()
	return t.reconcile(ctx, key)
}

// tick wakes the pods that a reservation no longer keeps out, and updates the gauges.
func (t *term) tick(ctx context.Context) {
	err := each(t.scheduler.TakeWakeUps(), func(pod cache.PodRef) error {
		err := t.patchPod(ctx, pod, func(p *podPatch) { p.wake(t.wakeToken()) })
		if err != nil {
			t.scheduler.RetryWakeUp(pod)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		t.Log.Error(err, "Waking a pod that was turned away")
	}
	metrics.ReservedPods.Set(float64(t.cache.Held()))
	if oldest := t.scheduler.Stats().OldestWaiter; oldest.IsZero() {
		metrics.OldestWait.Set(0)
	} else {
		metrics.OldestWait.Set(t.Clock.Since(oldest).Seconds())
	}
}
