package ledger

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// ReasonReserved is what the filter says of a node whose room is promised to a gang.
const ReasonReserved = "node(s) had their room reserved by Muster for a gang"

// resampleAfter is when a pod that was refused a whole sample of nodes is woken to be offered another.
const resampleAfter = 5 * time.Second

// reservation is room that the queue keeps for a waiting gang as it comes free.
type reservation struct {
	queue.Reservation
	byNode map[string]place.Demand
}

// stranger is a pod that did not opt in, and is looking for a node.
type stranger struct {
	priority int32
	demand   place.Demand
}

// turnedAway is a stranger that the filter left with no node. Ending a
// reservation is no event to kube-scheduler, so Muster has to wake it.
type turnedAway struct {
	stranger
	pod PodRef
	// nodes is empty for a pod that an earlier leader turned away.
	nodes []string
	at    time.Time
}

func (l *Ledger) setReservations(list []queue.Reservation) {
	l.reservations = nil
	for _, r := range list {
		byNode := map[string]place.Demand{}
		for _, s := range r.Seats {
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

// Guarding reports whether any room is promised. If none is, every stranger passes on every node.
func (l *Ledger) Guarding() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.promises)+len(l.reservations) > 0
}

// Barred lists the nodes on which a pod that did not opt in would take promised room.
// If that leaves it none, it is remembered until Reprieved returns it.
func (l *Ledger) Barred(pod *corev1.Pod, nodes []string) []string {
	if !l.Guarding() || isSystem(pod) {
		return nil
	}
	s := stranger{corev1helpers.PodPriority(pod), place.DemandOf(pod)}
	l.mu.Lock()
	defer l.mu.Unlock()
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
	priority, demand := corev1helpers.PodPriority(pod), place.DemandOf(pod)
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.reservations, func(r reservation) bool {
		_, here := r.byNode[node]
		return here && l.config.Queue.Bars(&r.Reservation, l.config.Now(), priority, demand)
	})
}

func (l *Ledger) bars(s stranger, node string, now time.Time) bool {
	guarded, demand := false, s.demand
	for e := range l.promises[node] {
		guarded = guarded || (e.claim != nil && e.claim.Priority >= s.priority)
	}
	for i := range l.reservations {
		r := &l.reservations[i]
		if room, ok := r.byNode[node]; ok && l.config.Queue.Bars(&r.Reservation, now, s.priority, s.demand) {
			guarded, demand = true, together(demand, room)
		}
	}
	return guarded && !l.cluster.HasRoom(node, demand)
}

// Reprieved returns, once, the pods that were turned away from a node that is no longer barred to them.
func (l *Ledger) Reprieved() []PodRef {
	l.mu.Lock()
	defer l.mu.Unlock()
	var pods []PodRef
	now := l.config.Now()
	for uid, t := range l.turnedAway {
		resample := len(t.nodes) >= sampleSize && time.Since(t.at) > resampleAfter
		if resample || len(t.nodes) == 0 || slices.ContainsFunc(t.nodes, func(node string) bool { return !l.bars(t.stranger, node, now) }) {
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
		l.turnedAway[pod.UID] = &turnedAway{pod: pod}
	}
}
