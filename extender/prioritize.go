package extender

import (
	"context"
	"encoding/json"
	"math"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/scheduler"
)

// prioritize packs unlabelled GPU pods, so that they leave whole nodes to gangs.
// A member never comes here: its filter leaves one node, which kube-scheduler does not score.
func prioritize(_ context.Context, s *scheduler.Scheduler, body []byte) ([]byte, error) {
	pod, offered, err := decodeOffer(body)
	if err != nil {
		return nil, err
	}
	if s == nil {
		return json.Marshal(extenderv1.HostPriorityList{})
	}
	return json.Marshal(scores(offered, s.GPUFullness(place.DemandOf(pod), offered)))
}

// scores gives the top score to one node only: the fullest, or the first of those by name. Pods that come
// together then agree on it, although the cache has seen none of them bound. The other nodes get at
// most half as much, which counts where a pod's own preferences overrule the choice.
func scores(nodes []string, fullness []float64) extenderv1.HostPriorityList {
	best := 0
	for i := range nodes {
		if fullness[i] > fullness[best] || fullness[i] == fullness[best] && nodes[i] < nodes[best] {
			best = i
		}
	}
	list := extenderv1.HostPriorityList{}
	for i, node := range nodes {
		score := extenderv1.MaxExtenderPriority
		if i != best {
			score = int64(math.Ceil(fullness[i] * float64(score) / 2))
		}
		if score > 0 {
			list = append(list, extenderv1.HostPriority{Host: node, Score: score})
		}
	}
	return list
}
