package scheduler

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
)

// snapshot is the input of one pass over the queue, which runs with nothing locked.
type snapshot struct {
	queue.Snapshot
	policy  *queue.Config
	waiters map[queue.ID]waiter
	// unconfirmed are the preemptors whose victims may yet turn out to be protected.
	unconfirmed map[queue.ID]int
	// again is the first time at which the input changes by itself, or zero.
	again time.Time
}

// waiter is a gang's want as the queue was given it.
type waiter struct {
	*queue.Waiter
	gang *gangState
	want *want
}

func idOf(key gang.Key) queue.ID { return queue.ID(key.String()) }

// keyOf is false for the ID of an unlabelled pod.
func keyOf(id queue.ID) (key gang.Key, isGang bool) {
	key.Namespace, key.Name, isGang = strings.Cut(string(id), "/")
	return key, isGang
}

func (in *snapshot) wakeAt(t time.Time) {
	if t.After(in.Now) && (in.again.IsZero() || t.Before(in.again)) {
		in.again = t
	}
}

// snapshot has no cluster if nobody waits.
func (s *Scheduler) snapshot() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := &snapshot{policy: s.policy.Load(), waiters: map[queue.ID]waiter{}}
	in.Now = s.config.Clock.Now()
	var waiting []*gangState
	for _, g := range s.gangs {
		if g.want == nil && g.queued == nil || g.start != nil {
			continue
		}
		in.wakeAt(g.backoff.retryAt())
		in.wakeAt(g.backoff.restrainedUntil())
		if !in.Now.Before(g.backoff.retryAt()) {
			waiting = append(waiting, g)
		}
	}
	if len(waiting) == 0 {
		s.fewestNodes = math.MaxInt
		return in
	}
	cached := s.addHolders(in)
	s.fewestNodes = min(s.fewestNodes, in.Cluster.Len())
	in.NewNodes = in.Cluster.Len() - s.fewestNodes
	if len(in.policy.Teams.Teams) > 0 {
		in.Usage = s.usage.Means(in.policy.Teams.UsageHalfLife)
	}
	avoid := s.addNotices(in, cached.Notices)
	s.markVictims(in)
	s.addNominated(in, cached.Nominated)
	for _, g := range waiting {
		if pods := cached.Gangs[g.key]; pods != nil && pods.Usage != nil && g.want != nil && !g.want.outdated(pods) {
			s.reviewEviction(g, in)
			g.queued, g.incomplete = s.waiterOf(g, cached.Gangs, in.Now), time.Time{}
			g.queued.Request.Avoid = slices.Concat(g.queued.Request.Avoid, avoid)
		} else if !s.keepsPlace(in, g, pods) {
			g.queued = nil
			continue
		}
		in.Waiting, in.waiters[g.queued.ID] = append(in.Waiting, g.queued), waiter{g.queued, g, g.want}
		if g.head != nil {
			in.Previous = append(in.Previous, *g.head)
		}
	}
	for _, r := range *s.reservations.Load() {
		in.Previous = append(in.Previous, r.Reservation)
	}
	return in
}

// addHolders fills in the cluster, and who holds what of it.
func (s *Scheduler) addHolders(in *snapshot) cache.Snapshot {
	cached := s.config.Cache.Snapshot()
	in.Cluster, in.Holders, in.Budgets, in.Guaranteed = cached.Cluster, cached.Unlabelled, cached.Budgets, sets.New[queue.ID]()
	for key, pods := range cached.Gangs {
		g := cmp.Or(s.gangs[key], &gangState{key: key})
		if in.Holders = append(in.Holders, g.holdersOf(pods)...); g.standing == gang.Guaranteed {
			in.Guaranteed.Insert(idOf(key))
		}
	}
	return cached
}

// keepsPlace lets a head that cannot start for lack of a pod keep its reservation: for as long as it awaits
// that pod from its owner, and otherwise for a moment, if it has other pods or has yet to be decided on.
func (s *Scheduler) keepsPlace(in *snapshot, g *gangState, pods *cache.Gang) bool {
	if pods == nil || !s.isHead(g) {
		return false
	}
	g.incomplete, g.queued = cmp.Or(g.incomplete, in.Now), new(*g.queued)
	g.queued.Incomplete, g.queued.HasEvicted, g.queued.Retained = true, true, nil
	in.wakeAt(g.incomplete.Add(queue.Grace))
	if pods.Usage != nil && pods.Usage.AwaitsPods {
		return true
	}
	return (pods.Waits() || g.want != nil) && in.Now.Before(g.incomplete.Add(queue.Grace))
}

func (s *Scheduler) waiterOf(g *gangState, gangs map[gang.Key]*cache.Gang, now time.Time) *queue.Waiter {
	pods := gangs[g.key]
	w := &queue.Waiter{
		ID: idOf(g.key), Namespace: g.key.Namespace, Priority: pods.Usage.Priority, NeverPreempts: g.want.neverPreempts,
		Since: g.want.Since, MaxRuntime: pods.Usage.MaxRuntime, Request: g.feasible.narrow(g.want),
		Retained: g.want.usable(pods.Retained), Grows: g.want.Grows, BackingOff: g.want.isEarly() || now.Before(g.backoff.restrainedUntil()),
	}
	w.HasEvicted, w.WasEvicted, w.Sheds, w.Preemptible = g.hasEvicted(), pods.Usage.Evicted, pods.Usage.Minimum > 0, pods.Usage.Preemptible
	if !pods.Usage.Holds {
		s.guess(g)
		w.Guess = g.turn.guess
	}
	for _, key := range g.want.Earlier {
		w.Replaces = append(w.Replaces, idOf(key))
	}
	// A revision whose successor has its room is about to be scaled away.
	w.BackingOff = w.BackingOff || slices.ContainsFunc(g.want.Later, func(key gang.Key) bool {
		next, pods := s.gangs[key], gangs[key]
		return next != nil && pods != nil && (next.start != nil || pods.Usage != nil && pods.Usage.Holds || next.evicted && !next.backoff.Eviction.Vain)
	})
	if len(w.Request.PreferTopology) == 0 {
		w.Request.PreferTopology = s.config.PreferTopology
	}
	if ends := pods.Usage.Ends; !ends.IsZero() {
		w.MaxRuntime = max(ends.Sub(now), 1)
	}
	return w
}
