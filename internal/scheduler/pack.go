package scheduler

import (
	"hash/maphash"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/place"
)

// GPUFullness gives, for each node, the share in use of the GPUs that an unlabelled pod asks for.
func (s *Scheduler) GPUFullness(pod *corev1.Pod, offered []string) []float64 {
	demand, fullness := place.DemandOf(pod), make([]float64, len(offered))
	s.config.Cache.Inspect(func(nodes cache.Nodes) {
		for i, node := range offered {
			fullness[i] = nodes.GPUFullness(node, demand)
		}
	})
	return fullness
}

var shortlistSeed = maphash.MakeSeed()

// Shortlist spares kube-scheduler the scoring of thousands of idle nodes for a GPU pod that has no preferences. It keeps, in
// place, every node with GPUs in use, and a sample of the others as large as kube-scheduler's own. The sample is
// the same for the next pod, which therefore finds a node that this one has taken although the cache does not show that yet.
func (s *Scheduler) Shortlist(pod *corev1.Pod, nodes []string) []string {
	if len(nodes) < 2*binder.SampleSize || pod.Spec.Affinity != nil || len(pod.Spec.TopologySpreadConstraints) > 0 ||
		place.DemandOf(pod).Resources.Sum(s.config.Queue.GPUs) == 0 {
		return nodes
	}
	fullness := s.GPUFullness(pod, nodes)
	var idle []uint64
	for i, node := range nodes {
		if fullness[i] == 0 {
			idle = append(idle, maphash.String(shortlistSeed, node))
		}
	}
	if len(idle) <= binder.SampleSize {
		return nodes
	}
	slices.Sort(idle)
	kept := nodes[:0]
	for i, node := range nodes {
		if fullness[i] > 0 || maphash.String(shortlistSeed, node) < idle[binder.SampleSize] {
			kept = append(kept, node)
		}
	}
	return kept
}
