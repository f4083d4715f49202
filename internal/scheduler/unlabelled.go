package scheduler

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/place"
)

// ReasonReserved is what the filter says of a node whose room is reserved for a gang.
const ReasonReserved = "node(s) had their room reserved by Muster for a gang"

// unlabelledPod is a pod that did not opt in, and is looking for a node.
type unlabelledPod struct {
	ref      cache.PodRef
	priority int32
	demand   place.Demand
	// gpus is the demand for GPUs alone, or nil.
	gpus *place.Demand
}

func (s *Scheduler) unlabelledOf(pod *corev1.Pod) unlabelledPod {
	p, gpus := unlabelledPod{priority: corev1helpers.PodPriority(pod), demand: s.config.Cache.DemandOf(pod)}, s.config.Queue.GPUs
	if p.ref = (cache.PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}); p.demand.Resources.Sum(gpus) > 0 {
		p.gpus = &place.Demand{Resources: p.demand.Resources.Only(gpus)}
	}
	return p
}

// FilterUnlabelled lists the nodes on which a pod that did not opt in would take a gang's room, or take its team
// over a cap. If that leaves it none, it is remembered until TakeWakeUps returns it.
func (s *Scheduler) FilterUnlabelled(pod *corev1.Pod, offered []string) (refused []string, reason string) {
	if cache.IsSystem(pod) {
		return nil, ""
	}
	p := s.unlabelledOf(pod)
	s.admitted.Lock()
	defer s.admitted.Unlock()
	if refused, reason = s.refusedOrCapped(p, offered, heldByTeam{}); len(refused) < len(offered) {
		s.admit(p)
	} else if len(refused) > 0 {
		s.turnedAway.Store(pod.UID, refusal{p, refused, reason, s.config.WallClock.Now()})
	}
	return refused, reason
}

func (s *Scheduler) refusedOrCapped(p unlabelledPod, offered []string, held heldByTeam) (refused []string, reason string) {
	capped := s.overCap(p, offered, held)
	if len(capped) == 0 {
		return s.refused(p, offered), ReasonReserved
	}
	return sets.List(sets.New(capped...).Insert(s.refused(p, offered)...)), ReasonCapped
}

func (s *Scheduler) refused(p unlabelledPod, offered []string) (refused []string) {
	reserved := s.reservedAgainst(p, s.config.Clock.Now())
	s.config.Cache.Inspect(func(nodes cache.Nodes) {
		for _, node := range offered {
			if takesRoom(p, node, nodes, reserved) {
				refused = append(refused, node)
			}
		}
	})
	return refused
}

func (s *Scheduler) reservedAgainst(p unlabelledPod, now time.Time) (reserved reservations) {
	for _, r := range *s.reservations.Load() {
		if s.config.Queue.Bars(&r.Reservation, now, p.priority, p.demand) {
			reserved = append(reserved, r)
		}
	}
	return reserved
}

// takesRoom reports whether a pod would take room on a node that is a gang's.
func takesRoom(p unlabelledPod, node string, nodes cache.Nodes, reserved reservations) bool {
	guarded, demand := nodes.Held(node, p.priority), p.demand
	for i := range reserved {
		if room, ok := reserved[i].byNode[node]; ok {
			guarded, demand = true, together(demand, room)
		}
	}
	if guarded {
		return !nodes.HasRoom(node, demand)
	}
	// kube-scheduler offers GPUs that the cache counts as taken, so it is the
	// first to have heard of a pod's end. If that was a member, its gang may retain them.
	return p.gpus != nil && !nodes.HasRoom(node, *p.gpus) && nodes.WouldRetain(node, p.priority)
}

// MayPreemptOn reports whether an unlabelled pod may evict some pods, and could use their node's room as it comes free.
func (s *Scheduler) MayPreemptOn(pod *corev1.Pod, node string, victims []types.UID) (may bool) {
	if cache.IsSystem(pod) {
		return true
	}
	p := s.unlabelledOf(pod)
	if slices.ContainsFunc(victims, func(uid types.UID) bool { return s.isGuaranteedToOthers(uid, pod.Namespace) }) || s.isCappedOn(p, node, victims) {
		return false
	}
	reserved := s.reservedAgainst(p, s.config.Clock.Now())
	s.config.Cache.Inspect(func(nodes cache.Nodes) { may = p.gpus == nil || !nodes.Held(node, p.priority) })
	return may && !reserved.has(node)
}
