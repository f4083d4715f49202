package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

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
	// Writes that only refresh a message share this budget, in writes a second.
	refreshRate, refreshBurst = 5, 50
	tickPeriod                = 250 * time.Millisecond
)

// term is one spell of leadership. Nothing in it outlives the spell: a leader starts from pods and records alone.
type term struct {
	*Controller
	scheduler *scheduler.Scheduler
	recovery  *recovery
	gangs     workqueue.TypedRateLimitingInterface[gang.Key]
	events    *events
	poller    *progress.Poller
	refreshes *rate.Limiter

	mu       sync.Mutex
	memories map[gang.Key]*memory
}

// Lead runs the controller until it is asked to step down, and stops at once when held ends. The caches must be full.
func (c *Controller) Lead(held context.Context, stepDown <-chan struct{}) {
	t := c.newTerm()
	defer t.close()
	working, stopWorking := context.WithCancel(held)
	queueing, stopQueueing := context.WithCancel(held)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { t.work(working) })
	}
	running.Go(func() { wait.UntilWithContext(working, t.tick, tickPeriod) })
	running.Go(func() {
		if late := t.recovery.wait(queueing, c.Clock); late > 0 && queueing.Err() == nil {
			c.Log.Info("Running the queue without the room of gangs that could not be reconciled", "gangs", late)
		}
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

func (c *Controller) newTerm() *term {
	t := &term{
		Controller: c,
		gangs: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[gang.Key](20*time.Millisecond, 5*time.Second),
			workqueue.TypedRateLimitingQueueConfig[gang.Key]{Name: "gangs", Clock: c.Clock},
		),
		events:    newEvents(c.Client),
		refreshes: rate.NewLimiter(refreshRate, refreshBurst),
		memories:  map[gang.Key]*memory{},
	}
	t.poller = progress.NewPoller(c.Clock.Now, t.GangChanged)
	var withPods []gang.Key
	t.scheduler, withPods = scheduler.New(c.Scheduling, t)
	c.term.Store(t)
	known := slices.Concat(withPods, c.records.keys(), c.owners.suspendedFor())
	t.recovery = newRecovery(known)
	for _, key := range known {
		t.GangChanged(key)
	}
	for _, phase := range gang.Phases() {
		metrics.Gangs.WithLabelValues(string(phase))
	}
	metrics.Leader.Set(1)
	return t
}

func (t *term) close() {
	t.owners.forgetInterest()
	t.events.close()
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
		case ctx.Err() == nil:
			t.logFailure(key, err)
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

func (t *term) logFailure(key gang.Key, err error) {
	if apierrors.IsConflict(err) {
		t.Log.V(1).Info("Retrying after a conflict", "gang", key.String(), "error", err.Error())
	} else {
		t.Log.Error(err, "Retrying", "gang", key.String())
	}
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
