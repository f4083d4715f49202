package scheduler

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
)

// A gang gets one round of evictions. The planner does not know all that kube-scheduler does, and
// some pods get past the filter, so a round can be in vain. A second one would then be too, unless
// the gang's pods or volumes have changed, or the nodes that were cleared, or a higher priority took them.

const vainRemark = "; it has preempted in vain, and evicts no more until its pods, its volumes or the nodes that it cleared change"

// circumstances is a digest of what would make another round worth a try. It is stored, so it is the same for every leader.
func (in *snapshot) circumstances(w *want, nodes []string) string {
	var parts []string
	for i, a := range w.Assignments {
		parts = append(parts, fmt.Sprint(a.Pod, w.unbound[i], w.request.Members[i].Shape.NumTolerations()))
	}
	for _, name := range nodes {
		if n := in.Cluster.Node(name); n != nil {
			parts = append(parts, fmt.Sprint(name, n.Allocatable.Named(), n.Taints))
		}
	}
	// A pod that is overdue there will not free the room that was counted on.
	var overdue []string
	for _, h := range in.Holders {
		if !h.Leaving || !h.IsOverdue(in.Now) {
			continue
		}
		for _, a := range h.Assignments {
			if _, cleared := slices.BinarySearch(nodes, a.Node); cleared {
				overdue = append(overdue, string(a.Pod))
			}
		}
	}
	slices.Sort(overdue)
	return gang.Digest(append(parts, overdue...)...)
}

// noteEvictions marks the preemptors of a pass.
func (in *snapshot) noteEvictions(victims map[queue.ID][]Victim, reservations []queue.Reservation) {
	for _, r := range reservations {
		if victims[r.ID] == nil {
			continue
		}
		nodes := sets.New[string]()
		for _, a := range r.Assignments {
			nodes.Insert(a.Node)
		}
		w, cleared := in.waiters[r.ID], slices.Sorted(maps.Keys(nodes))
		w.gang.backoff.Eviction, w.gang.evicted = &gang.Eviction{Nodes: cleared, Circumstances: in.circumstances(w.want, cleared)}, true
	}
}

// reviewEviction forgets a round once the circumstances have changed.
func (s *Scheduler) reviewEviction(g *gangState, in *snapshot) {
	if e := g.backoff.Eviction; e != nil && e.Circumstances != in.circumstances(g.want, e.Nodes) {
		s.forgetEviction(g)
	}
}

// excuseEvictions forgets the rounds whose room a gang of higher priority, or a guaranteed one, has taken.
func (s *Scheduler) excuseEvictions(in *snapshot, result queue.Result) {
	for _, w := range in.waiters {
		e := w.gang.backoff.Eviction
		if e != nil && slices.ContainsFunc(result.Starts, func(start queue.Start) bool {
			return start.ID != w.ID && (in.waiters[start.ID].Priority > w.Priority || result.Guaranteed.Has(start.ID)) && sets.New(e.Nodes...).HasAny(start.Placement...)
		}) {
			s.forgetEviction(w.gang)
			s.requestPass()
		}
	}
}

func (s *Scheduler) forgetEviction(g *gangState) {
	g.backoff.Eviction, g.evicted = nil, false
	s.controller.GangChanged(g.key)
}

// hasEvicted reports whether the gang has had its round. A new leader may finish one that its predecessor began.
func (g *gangState) hasEvicted() bool {
	return g.backoff.Eviction != nil && (g.evicted || g.backoff.Eviction.Vain)
}

func (b *backoff) evictedInVain() {
	if e := b.Eviction; e != nil {
		b.Eviction = &gang.Eviction{Nodes: e.Nodes, Circumstances: e.Circumstances, Vain: true}
	}
}
