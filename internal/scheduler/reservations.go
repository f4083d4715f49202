package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// reservations is the room that the queue keeps for waiting gangs as it comes free. It never changes.
type reservations []reservation

type reservation struct {
	queue.Reservation
	byNode map[string]place.Demand
}

func reservationsOf(list []queue.Reservation) *reservations {
	var all reservations
	for _, r := range list {
		byNode := map[string]place.Demand{}
		for _, a := range r.Assignments {
			byNode[a.Node] = together(byNode[a.Node], a.Demand)
		}
		all = append(all, reservation{r, byNode})
	}
	return &all
}

func together(a, b place.Demand) place.Demand {
	return place.Demand{Resources: a.Resources.Add(b.Resources), Ports: slices.Concat(a.Ports, b.Ports)}
}

func (all *reservations) has(node string) bool {
	return slices.ContainsFunc(*all, func(r reservation) bool { _, ok := r.byNode[node]; return ok })
}

// idleGPUs is what stands idle for each head.
func (all reservations) idleGPUs(cluster *place.Cluster, gpus []corev1.ResourceName) map[gang.Key]int64 {
	idle, taken := map[gang.Key]int64{}, map[string]int64{}
	for _, r := range all {
		key, _ := keyOf(r.ID)
		for node, wanted := range r.byNode {
			if n := min(wanted.Resources.Sum(gpus), cluster.Free(node, gpus)-taken[node]); r.Head && n > 0 {
				idle[key], taken[node] = idle[key]+n, taken[node]+n
			}
		}
	}
	return idle
}

func (s *Scheduler) isHead(g *gangState) bool {
	id := idOf(g.key)
	return g.queued != nil && slices.ContainsFunc(*s.reservations.Load(), func(r reservation) bool { return r.ID == id && r.Head })
}
