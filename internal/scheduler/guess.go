package scheduler

import (
	"time"

	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/runtimes"
)

// turn is what is needed to learn from the time for which a gang holds its room.
type turn struct {
	// like is nil for a service, and until the gang has had a pod.
	like  *runtimes.Likeness
	guess queue.Guess
	// started is zero while it holds no room.
	started time.Time
	limit   time.Duration
}

// learn notes how long a gang ran when it gives up its room. A run that was cut
// short says only that it needed longer, and so counts only if that was not expected.
func (s *Scheduler) learn(g *gangState, usage *lifecycle.Usage) {
	t := &g.turn
	if t.like != nil && !t.started.IsZero() && !t.started.Equal(usage.Started) {
		if ran := s.config.Clock.Since(t.started); usage.Completed || t.guess.Runtime > 0 && ran > t.guess.Runtime {
			s.history.Add(*t.like, ran, t.limit)
		}
	}
	if g.run != usage.Run {
		*t = turn{}
	}
	if t.started, t.limit = usage.Started, max(usage.Ends.Sub(usage.Started), 0); t.like == nil && usage.Size > 0 && !usage.Service {
		t.like = new(runtimes.Like(g.key.Namespace, g.key.Name, usage.Image, usage.Size, usage.Procs))
		s.guess(g)
	}
}

// guess is called for as long as a gang waits, and for one that a new leader finds running.
func (s *Scheduler) guess(g *gangState) {
	if g.turn.like != nil {
		g.turn.guess = s.history.Guess(*g.turn.like)
	}
}

// HistoryVersion changes whenever something is learned.
func (s *Scheduler) HistoryVersion() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history.Version()
}

// History encodes what has been learned.
func (s *Scheduler) History() (text string, version uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history.Encode(), s.history.Version()
}
