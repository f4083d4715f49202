// Package controller watches the cluster, runs the queue, and carries out what
// package lifecycle decides. Every API write but the Bindings is made here.
package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/progress"
	"github.com/muster/muster/internal/queue"
)

const (
	// workers spend their time waiting for the API server, so there are many.
	workers = 32
	// drainTime is how long a leader that steps down goes on with gangs that are being bound.
	drainTime = time.Second
	// Writes that only refresh a message share this budget, in writes a second.
	refreshRate, refreshBurst = 5, 50
)

// Options are the controller's dependencies and settings.
type Options struct {
	Client   kubernetes.Interface
	Ledger   *ledger.Ledger
	Clock    clock.WithTicker
	Log      logr.Logger
	Settings lifecycle.Settings
	Queue    queue.Config
	Defaults gang.Defaults
}

// Controller keeps its caches warm on every replica, and acts only while it leads.
type Controller struct {
	Options
	watches
	records *records
	owners  *owners
	// term is nil on a follower.
	term atomic.Pointer[term]
}

// term is one spell of leadership. Nothing in it outlives the spell: a leader starts from pods and records alone.
type term struct {
	*Controller
	gangs workqueue.TypedRateLimitingInterface[gang.Key]
	// passDue holds one token at most, so that any number of changes make one pass.
	passDue   chan struct{}
	events    *events
	poller    *progress.Poller
	refreshes *rate.Limiter

	mu       sync.Mutex
	memories map[gang.Key]*memory
	// unseen are the gangs from before the term that have yet to claim their room.
	unseen map[gang.Key]bool
}

// New sets up the watches. Nothing runs before Watch.
func New(o Options) (*Controller, error) {
	c := &Controller{Options: o}
	return c, c.setUpWatches()
}

// Lead runs the controller until ctx ends. The caches must be full.
func (c *Controller) Lead(ctx context.Context) {
	t := c.newTerm()
	defer t.close()
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { t.work(work) })
	}
	running.Go(func() { t.runQueue(ctx) })
	running.Go(func() { wait.UntilWithContext(work, t.tick, tickPeriod) })

	<-ctx.Done()
	for deadline := time.Now().Add(drainTime); c.Ledger.Busy() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	stopWork()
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
		passDue:   make(chan struct{}, 1),
		events:    newEvents(c.Client),
		refreshes: rate.NewLimiter(refreshRate, refreshBurst),
		memories:  map[gang.Key]*memory{},
		unseen:    map[gang.Key]bool{},
	}
	t.poller = progress.NewPoller(c.Clock.Now, t.GangChanged)
	c.term.Store(t)
	for _, key := range slices.Concat(c.Ledger.Lead(t), c.records.keys(), c.owners.suspendedFor()) {
		t.unseen[key] = true
		t.GangChanged(key)
	}
	for _, phase := range gang.Phases() {
		metrics.Gangs.WithLabelValues(string(phase))
	}
	metrics.Leader.Set(1)
	return t
}

func (t *term) close() {
	t.term.Store(nil)
	t.Ledger.Resign()
	t.owners.forgetInterest()
	t.events.close()
	metrics.Leader.Set(0)
	metrics.Gangs.Reset()
	metrics.ReservedPods.Set(0)
	metrics.OldestWait.Set(0)
}

// GangChanged implements ledger.Listener.
func (t *term) GangChanged(key gang.Key) { t.gangs.Add(key) }

// RoomChanged implements ledger.Listener.
func (t *term) RoomChanged() {
	select {
	case t.passDue <- struct{}{}:
	default:
	}
}

// changed has a gang decided on again, if this replica leads.
func (c *Controller) changed(key gang.Key) {
	if t := c.term.Load(); t != nil {
		t.GangChanged(key)
	}
}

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
		t.markSeen(key)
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

func (t *term) markSeen(key gang.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unseen[key] {
		delete(t.unseen, key)
		t.RoomChanged()
	}
}

func (t *term) seenAll() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.unseen) == 0
}
