package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/gang"
)

// recoveryTimeout is how long gangs that cannot be reconciled hold up the queue, counted from the last that could.
const recoveryTimeout = 30 * time.Second

// recovery follows a new leader's first decision on each gang from before its term.
// Until that has reached the scheduler, the room that the gang retains only looks free.
type recovery struct {
	mu      sync.Mutex
	pending sets.Set[gang.Key]
	// progress holds one token at most.
	progress chan struct{}
}

func newRecovery(keys []gang.Key) *recovery {
	return &recovery{pending: sets.New(keys...), progress: make(chan struct{}, 1)}
}

func (r *recovery) done(key gang.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending.Has(key) {
		r.pending.Delete(key)
		select {
		case r.progress <- struct{}{}:
		default:
		}
	}
}

func (r *recovery) left() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending.Len()
}

// wait returns how many gangs it gave up on.
func (r *recovery) wait(ctx context.Context, clock clock.Clock) int {
	timer := clock.NewTimer(recoveryTimeout)
	defer timer.Stop()
	for r.left() > 0 {
		select {
		case <-r.progress:
			timer.Reset(recoveryTimeout)
		case <-timer.C():
			return r.left()
		case <-ctx.Done():
			return r.left()
		}
	}
	return 0
}
