package binder

import (
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/cache"
)

// Environment is what all binders share.
type Environment struct {
	Cache  *cache.Cache
	Writer *Writer
	// Clock has to keep pace with kube-scheduler's.
	Clock clock.WithDelayedExecution
	// Timeout is how long a start may go without a new member at the barrier.
	Timeout time.Duration
	// Reserved reports whether the queue keeps a node for a waiting gang. No member is moved there.
	Reserved func(node string) bool

	lastCall atomic.Pointer[time.Time]
}

// NoteCall records that kube-scheduler has asked about a member of any gang.
func (e *Environment) NoteCall() { e.lastCall.Store(new(e.Clock.Now())) }

// silence is how long ago that was, and at most the time-out.
func (e *Environment) silence() time.Duration {
	if last := e.lastCall.Load(); last != nil {
		return min(e.Clock.Since(*last), e.Timeout)
	}
	return e.Timeout
}
