package scheduler

import (
	"iter"
	"slices"
	"time"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/place"
)

// departures groups the room that a gang is giving up by when it should be free, which is zero for at once.
func (g *gangState) departures(pods *cache.Gang, leaving []place.Assignment) iter.Seq2[time.Time, []place.Assignment] {
	var decided time.Time
	switch {
	case g.preemption != nil:
		decided = g.preemption.chosen
	case pods.Usage != nil:
		decided = pods.Usage.Released
	}
	due := func(a place.Assignment) time.Time {
		switch m := pods.Members[a.Pod]; {
		case m == nil:
			return time.Time{}
		case m.Deleted:
			// The API server's clock may be behind Muster's, and no pod is overdue before its room was given up.
			return slices.MaxFunc([]time.Time{m.GraceEnds, decided}, time.Time.Compare)
		case m.Stopping && !decided.IsZero():
			return decided.Add(m.Grace)
		}
		// It should be told to go within moments. One whose eviction is refused thus becomes overdue, whatever its grace.
		return decided
	}
	slices.SortFunc(leaving, func(a, b place.Assignment) int { return due(a).Compare(due(b)) })
	return func(yield func(time.Time, []place.Assignment) bool) {
		for rest := leaving; len(rest) > 0; {
			at, n := due(rest[0]), 1
			for n < len(rest) && due(rest[n]).Equal(at) {
				n++
			}
			if !yield(at, rest[:n:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
