package scheduler

import (
	"cmp"
	"hash/maphash"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/place"
)

// GPUFullness gives, for each node, the share in use of the GPUs that an unlabelled pod asks for.
func (s *Scheduler) GPUFullness(demand place.Demand, offered []string) []float64 {
	fullness := make([]float64, len(offered))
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
	if len(nodes) < 2*binder.SampleSize || pod.Spec.Affinity != nil || len(pod.Spec.TopologySpreadConstraints) > 0 {
		return nodes
	}
	demand := place.DemandOf(pod)
	if demand.Resources.Sum(s.config.Queue.GPUs) == 0 {
		return nodes
	}
	// sample has the idle nodes with the lowest hashes so far, in order.
	type lot struct {
		hash uint64
		node string
	}
	kept, sample := nodes[:0], make([]lot, 0, binder.SampleSize+1)
	for i, fullness := range s.GPUFullness(demand, nodes) {
		if fullness > 0 {
			kept = append(kept, nodes[i])
		} else if hash := maphash.String(shortlistSeed, nodes[i]); len(sample) < binder.SampleSize || hash < sample[len(sample)-1].hash {
			at, _ := slices.BinarySearchFunc(sample, hash, func(l lot, hash uint64) int { return cmp.Compare(l.hash, hash) })
			sample = slices.Insert(sample, at, lot{hash, nodes[i]})
			sample = sample[:min(len(sample), binder.SampleSize)]
		}
	}
	for _, l := range sample {
		kept = append(kept, l.node)
	}
	return kept
}
