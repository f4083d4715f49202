package extender

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/scheduler"
)

// reasonUnplanned is constant: kube-scheduler writes it to the pod, and retries at once whenever it changes.
const reasonUnplanned = "node(s) were not planned by Muster for this member of a gang"

var errFilterArgs = errors.New("the request needs Pod and NodeNames: set nodeCacheCapable in the scheduler's configuration")

// filter never refuses through the result's Error, which for an ignorable extender would pass every node.
func filter(_ context.Context, s *scheduler.Scheduler, body []byte) ([]byte, error) {
	pod, offered, err := decodeOffer(body)
	if err != nil {
		return nil, err
	}
	switch {
	case s == nil && !member.Is(pod):
		return json.Marshal(extenderv1.ExtenderFilterResult{NodeNames: &offered})
	case !member.Is(pod):
		refused, reason := s.FilterUnlabelled(pod, offered)
		result := without(offered, refused, reason)
		*result.NodeNames = s.Shortlist(pod, *result.NodeNames)
		return json.Marshal(result)
	case s != nil:
		offer := binder.Offer{Nodes: offered, Nominated: pod.Status.NominatedNodeName, Untried: member.IsUntried(pod)}
		if node, ok := s.FilterMember(member.GangOf(pod), pod.UID, offer); ok {
			return json.Marshal(extenderv1.ExtenderFilterResult{NodeNames: &[]string{node}})
		}
	}
	return json.Marshal(without(offered, offered, reasonUnplanned))
}

// decodeOffer reads a pod, and the nodes that have passed kube-scheduler's filters for it.
func decodeOffer(body []byte) (*corev1.Pod, []string, error) {
	args, err := decode[extenderv1.ExtenderArgs](body)
	if err != nil {
		return nil, nil, err
	}
	if args.Pod == nil || args.NodeNames == nil {
		return nil, nil, errFilterArgs
	}
	return args.Pod, *args.NodeNames, nil
}

// without passes the offered nodes, whose slice it reuses, but for some. Those are unresolvable: evicting pods there would not help.
func without(offered, refused []string, reason string) extenderv1.ExtenderFilterResult {
	failed := make(extenderv1.FailedNodesMap, len(refused))
	for _, node := range refused {
		failed[node] = reason
	}
	passed := slices.DeleteFunc(offered, func(node string) bool { return failed[node] != "" })
	return extenderv1.ExtenderFilterResult{NodeNames: &passed, FailedAndUnresolvableNodes: failed}
}
