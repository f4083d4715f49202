package extender

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/member"
)

// reasonUnplanned is constant: kube-scheduler writes it to the pod, and retries at once whenever it changes.
const reasonUnplanned = "node(s) were not planned by Muster for this member of a gang"

var errFilterArgs = errors.New("the request needs Pod and NodeNames: set nodeCacheCapable in the scheduler's configuration")

// filterArgs is extenderv1.ExtenderArgs as a scheduler with nodeCacheCapable sends it.
type filterArgs struct {
	Pod       *corev1.Pod
	NodeNames *nodeNames
}

// filter never refuses through the result's Error, which for an ignorable extender would pass every node.
func (e *Extender) filter(_ context.Context, body []byte) ([]byte, error) {
	args, err := decode[filterArgs](body)
	if err != nil {
		return nil, err
	}
	if args.Pod == nil || args.NodeNames == nil {
		return nil, errFilterArgs
	}
	offered := args.NodeNames.list
	if !member.Is(args.Pod) {
		if barred := e.Ledger.Barred(args.Pod, offered); len(barred) > 0 {
			return json.Marshal(without(offered, barred, ledger.ReasonReserved))
		}
		return args.NodeNames.allPass(), nil
	}
	if node, ok := e.Ledger.Steer(args.Pod.UID, args.Pod.Status.NominatedNodeName, offered); ok {
		return json.Marshal(extenderv1.ExtenderFilterResult{NodeNames: &[]string{node}})
	}
	return json.Marshal(without(offered, offered, reasonUnplanned))
}

// without passes the offered nodes but for some. Those are unresolvable: evicting pods there would not help.
func without(offered, refused []string, reason string) extenderv1.ExtenderFilterResult {
	failed := make(extenderv1.FailedNodesMap, len(refused))
	for _, node := range refused {
		failed[node] = reason
	}
	passed := slices.DeleteFunc(slices.Clone(offered), func(node string) bool { return failed[node] != "" })
	return extenderv1.ExtenderFilterResult{NodeNames: &passed, FailedAndUnresolvableNodes: failed}
}
