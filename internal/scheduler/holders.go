package scheduler

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/workload"
)

// holders is a gang's room as the queue sees it, with the version of the gang that it was derived from.
type holders struct {
	of   *cache.Gang
	list []*queue.Holder
}

func (g *gangState) holdersOf(pods *cache.Gang) []*queue.Holder {
	if g.holders.of == pods {
		return g.holders.list
	}
	g.holders = holders{of: pods}
	usage := cmp.Or(pods.Usage, &lifecycle.Usage{})
	add := func(assignments []place.Assignment, h queue.Holder) {
		if len(assignments) > 0 {
			h.ID, h.Namespace, h.Gang, h.Priority, h.Assignments = idOf(g.key), g.key.Namespace, true, usage.Priority, assignments
			g.holders.list = append(g.holders.list, &h)
		}
	}
	// A gang on its way through the barrier becomes a victim only once it is bound.
	run := queue.Holder{Started: usage.Started, Ends: usage.Ends, Service: usage.Service, Protected: !usage.Holds || g.start != nil}
	run.Guess, run.Minimum, run.Preemptible = g.turn.guess, usage.Minimum, usage.Preemptible
	if g.preemption == nil {
		run.Spare = usage.Spare
	}
	if g.start != nil && !usage.Holds {
		run.Started = g.start.granted
		if limit := usage.MaxRuntime; limit > 0 {
			run.Ends = run.Started.Add(limit)
		}
	}
	staying, leaving, stale := classify(pods, g.preemption)
	if pods.Usage != nil && !usage.Holds && g.start == nil {
		// This was retained for a pod that went after the last decision, and the next will give it up.
		staying, leaving = nil, append(leaving, staying...)
	}
	run.Unhealthy = unhealthy(pods)
	add(staying, run)
	for due, assignments := range g.departures(pods, leaving) {
		add(assignments, queue.Holder{Leaving: true, Ends: due})
	}
	if len(stale) > 0 {
		m := pods.Members[stale[0].Pod]
		add(stale, queue.Holder{Started: m.Created, Protected: true, Service: workload.IsService(m.Owner), Unhealthy: run.Unhealthy})
	}
	return g.holders.list
}

// classify splits the room under a gang's name into what the run means to keep, in
// rank order, what is being given up, and what is taken by pods that are no part of the run.
func classify(pods *cache.Gang, preempted *preemption) (staying, leaving, stale []place.Assignment) {
	staying = slices.Clone(pods.Assumed)
	keep := func(a place.Assignment) {
		if preempted.takes(a.Rank) {
			leaving = append(leaving, a)
		} else {
			staying = append(staying, a)
		}
	}
	for _, a := range pods.Retained {
		keep(a)
	}
	for _, m := range pods.Members {
		switch a := cache.AssignmentOf(m); {
		case !m.Occupies():
		case pods.Retains(m):
			keep(a)
		case m.Deleted:
			leaving = append(leaving, a)
		case m.Rank == gang.NoIndex || pods.Usage == nil || pods.Usage.Run != m.Run:
			stale = append(stale, a)
		case pods.Usage.Holds:
			keep(a)
		default:
			leaving = append(leaving, a)
		}
	}
	slices.SortFunc(staying, place.ByRank)
	return staying, leaving, stale
}

// unhealthy has the members that a disruption budget does not count as healthy. It is nil if there are none.
func unhealthy(pods *cache.Gang) (health map[types.UID]queue.Health) {
	for uid, m := range pods.Members {
		if m.Health == queue.Healthy {
			continue
		}
		if health == nil {
			health = map[types.UID]queue.Health{}
		}
		health[uid] = m.Health
	}
	return health
}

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
