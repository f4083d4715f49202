package scheduler

import (
	"time"

	"github.com/muster/muster/internal/gang"
)

const (
	// After a failed start a gang stays out of the queue for a delay that doubles from firstDelay to longestDelay.
	firstDelay, longestDelay = 500 * time.Millisecond, time.Minute
	// If kube-scheduler refused it, it may only use free room for this many times the delay: from 30 s to an hour.
	// So a gang that can never start does not drain the cluster again and again.
	restraintFactor = 60
	// maxReplans is how many plans in a row are made around kube-scheduler's refusals before the start counts as failed.
	maxReplans = 4
)

// backoff counts a gang's failed starts. The record stores it, so it outlasts a change of leader.
type backoff gang.Backoff

func (b *backoff) fail(now time.Time, reason gang.Reason, message string) {
	if b.Reason != reason {
		b.Failures = 0
	}
	*b = backoff{Reason: reason, Message: message, Failures: b.Failures + 1, At: now.Round(0), Eviction: b.Eviction}
	b.evictedInVain()
}

// lift ends the delay. The failures still count until the gang has been bound.
func (b *backoff) lift() { b.Message = "" }

func (b *backoff) delay() time.Duration {
	return min(firstDelay<<min(max(b.Failures-1, 0), 10), longestDelay)
}

// retryAt is when the gang joins the queue again, or zero.
func (b *backoff) retryAt() time.Time {
	if b.Message == "" {
		return time.Time{}
	}
	return b.At.Add(b.delay())
}

// restrainedUntil is when the gang may reserve and preempt again, or zero.
func (b *backoff) restrainedUntil() time.Time {
	// Volumes that were late once have most likely come since.
	if b.Reason != gang.ReasonSchedulerRefused && (b.Reason != gang.ReasonVolumeProvisioning || b.Failures < 2) {
		return time.Time{}
	}
	return b.At.Add(restraintFactor * b.delay())
}

// backOff takes a gang out of the queue for a while, and says why.
func (s *Scheduler) backOff(g *gangState, reason gang.Reason, message string) {
	g.backoff.fail(s.config.Clock.Now(), reason, message)
	g.wait, g.head, g.queued, g.feasible = nil, nil, nil, feasibleNodes{}
	s.controller.GangChanged(g.key)
	s.requestPass()
}
