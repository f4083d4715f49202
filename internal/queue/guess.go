package queue

import (
	"cmp"
	"time"
)

// Trust is how long a head can be passed on a guess, at most.
const Trust = 72 * time.Hour

// Guess is what earlier gangs say of one like them.
type Guess struct {
	// Runtime is 0 if they say nothing.
	Runtime time.Duration
	// Newcomer reports that its namespace has had none.
	Newcomer bool
}

// runtime is how long a gang is expected to run, or 0 if nothing is known. A limit can only shorten it.
func (w *Waiter) runtime() time.Duration {
	return min(cmp.Or(w.Guess.Runtime, w.MaxRuntime), cmp.Or(w.MaxRuntime, w.Guess.Runtime))
}

// stepOf is when a holder that runs is expected to give its room back, which is zero if nothing is known.
// A head needs the last of many holders, and some guess among those is always too short. So a limit comes before a guess.
func (p *pass) stepOf(h *Holder) step {
	s := step{at: h.Ends, assignments: h.Assignments}
	if h.Preemptible {
		s.at = p.Now
	} else if at := after(h.Started, h.Guess.Runtime); h.Ends.IsZero() && at.After(p.Now) {
		s.at, s.guessed = at, true
	}
	return s
}

// trustsUntil is the time by which a gang must be expected to end, to pass a reservation on a guess. It is zero if none may.
// A promise never moves, so that gangs which overrun it cannot make room for more that will.
func (p *pass) trustsUntil(h *reservation) time.Time {
	switch {
	case h.Guaranteed || h.Preempting || !p.Now.Before(h.Since.Add(Trust)):
		return time.Time{}
	case !h.Promised.IsZero() && h.Promised.Before(h.safe):
		return h.Promised
	}
	return h.safe
}

// welcome spares the oldest gang of a newcomer its deferral, while nothing else of that namespace runs. The rest can then be guessed.
func (p *pass) welcome(entries []*entry) {
	first := map[string]*entry{}
	for _, e := range entries {
		if f := first[e.Namespace]; e.Guess.Newcomer && (f == nil || cmp.Or(e.Since.Compare(f.Since), cmp.Compare(e.ID, f.ID)) < 0) {
			first[e.Namespace] = e
		}
	}
	for i := 0; i < len(p.Holders) && len(first) > 0; i++ {
		if h := p.Holders[i]; h.Gang {
			delete(first, h.Namespace)
		}
	}
	for _, e := range first {
		e.due = e.Since
	}
}
