package ledger

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// ReasonReserved is what the filter says of a node whose room is promised to a gang.
const ReasonReserved = "node(s) had their room reserved by Muster for a gang"

// blindWake is when a pod is woken on the off chance: one that was refused a
// whole sample of nodes, to be offered another, or one whose nodes are not known.
const blindWake = 5 * time.Second

// reservation is room that the queue keeps for a waiting gang as it comes free.
type reservation struct {
	queue.Reservation
	byNode map[string]place.Demand
}

// stranger is a pod that did not opt in, and is looking for a node.
type stranger struct {
	priority int32
	demand   place.Demand
	// gpus is the demand for GPUs alone, or nil.
	gpus *place.Demand
}

func (l *Ledger) strangerOf(pod *corev1.Pod) stranger {
	s := stranger{priority: corev1helpers.PodPriority(pod), demand: place.DemandOf(pod)}
	if s.demand.Resources.Sum(l.config.Queue.GPUs) > 0 {
		requests := s.demand.Resources.List()
		maps.DeleteFunc(requests, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return !slices.Contains(l.config.Queue.GPUs, name)
		})
		s.gpus = &place.Demand{Resources: place.ResourcesOf(requests)}
	}
	return s
}

// turnedAway is a stranger that the filter left with no node. Ending a
// reservation is no event to kube-scheduler, so Muster has to wake it.
type turnedAway struct {
	stranger
	pod PodRef
	// nodes is empty for a pod that an earlier leader turned away, or that could not be woken.
	nodes []string
	at    time.Time
}

func (l *Ledger) setReservations(list []queue.Reservation) {
	l.reservations = nil
	for _, r := range list {
		byNode := map[string]place.Demand{}
		for _, s := range r.Assignments {
			byNode[s.Node] = together(byNode[s.Node], s.Demand)
		}
		l.reservations = append(l.reservations, reservation{r, byNode})
	}
}

func together(a, b place.Demand) place.Demand {
	return place.Demand{Resources: a.Resources.Add(b.Resources), Ports: slices.Concat(a.Ports, b.Ports)}
}

func (l *Ledger) isReserved(node string) bool {
	return slices.ContainsFunc(l.reservations, func(r reservation) bool { _, ok := r.byNode[node]; return ok })
}

// Barred lists the nodes on which a pod that did not opt in would take promised room.
// If that leaves it none, it is remembered until Reprieved returns it.
func (l *Ledger) Barred(pod *corev1.Pod, nodes []string) []string {
	if isSystem(pod) {
		return nil
	}
	s := l.strangerOf(pod)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener == nil || (len(l.promises)+len(l.reservations) == 0 && s.gpus == nil) {
		return nil
	}
	now := l.config.Now()
	var barred []string
	for _, node := range nodes {
		if l.bars(s, node, now) {
			barred = append(barred, node)
		}
	}
	if len(barred) > 0 && len(barred) == len(nodes) {
		l.turnedAway[pod.UID] = &turnedAway{s, PodRef{pod.Namespace, pod.Name, pod.UID}, barred, time.Now()}
	}
	return barred
}

// Reserves reports whether a node's room is kept against a pod even as it comes free.
func (l *Ledger) Reserves(pod *corev1.Pod, node string) bool {
	if isSystem(pod) {
		return false
	}
	s := l.strangerOf(pod)
	l.mu.Lock()
	defer l.mu.Unlock()
	return (s.gpus != nil && l.promisedOver(s, node)) || slices.ContainsFunc(l.reservations, func(r reservation) bool {
		_, here := r.byNode[node]
		return here && l.config.Queue.Bars(&r.Reservation, l.config.Now(), s.priority, s.demand)
	})
}

// promisedOver reports whether a node has room promised to a gang of no lower priority than a pod's.
func (l *Ledger) promisedOver(s stranger, node string) bool {
	for e := range l.promises[node] {
		if e.claim != nil && e.claim.Priority >= s.priority {
			return true
		}
	}
	return false
}

func (l *Ledger) bars(s stranger, node string, now time.Time) bool {
	guarded, demand := l.promisedOver(s, node), s.demand
	for i := range l.reservations {
		r := &l.reservations[i]
		if room, ok := r.byNode[node]; ok && l.config.Queue.Bars(&r.Reservation, now, s.priority, s.demand) {
			guarded, demand = true, together(demand, room)
		}
	}
	if guarded {
		return !l.cluster.HasRoom(node, demand)
	}
	// kube-scheduler offers GPUs that the ledger counts as taken, so it is the
	// first to have heard of a pod's end. If that was a member, its gang may keep them.
	return s.gpus != nil && !l.cluster.HasRoom(node, *s.gpus) && l.mayKeep(node, s.priority)
}

func (l *Ledger) mayKeep(node string, priority int32) bool {
	for _, e := range l.gangs {
		for _, m := range e.members {
			if m.Node == node && m.Occupies() && m.Priority >= priority && e.retains(m) {
				return true
			}
		}
	}
	return false
}

// Reprieved returns, once, the pods that were turned away from a node that is no longer barred to them.
func (l *Ledger) Reprieved() []PodRef {
	l.mu.Lock()
	defer l.mu.Unlock()
	var pods []PodRef
	now := l.config.Now()
	for uid, t := range l.turnedAway {
		blind := (len(t.nodes) == 0 || len(t.nodes) >= sampleSize) && time.Since(t.at) > blindWake
		if blind || slices.ContainsFunc(t.nodes, func(node string) bool { return !l.bars(t.stranger, node, now) }) {
			pods = append(pods, t.pod)
			delete(l.turnedAway, uid)
		}
	}
	return pods
}

// WakeAgain makes Reprieved return a pod once more, if it still waits.
func (l *Ledger) WakeAgain(pod PodRef) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.pods[pod.UID]; l.listener != nil && p != nil && p.holder == nil {
		l.turnedAway[pod.UID] = &turnedAway{pod: pod, at: time.Now()}
	}
}
