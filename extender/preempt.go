package extender

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/scheduler"
)

var errPreemptArgs = errors.New("the request needs Pod and NodeNameToMetaVictims: set nodeCacheCapable in the scheduler's configuration")

// preempt keeps kube-scheduler from evicting pods in vain. It would do so pod
// by pod for a gang that may never be whole, so members get no candidates at
// all: the queue preempts for them. Another pod gets none where the filter would
// then refuse it, or where it would evict another team's guaranteed gang.
func preempt(_ context.Context, s *scheduler.Scheduler, body []byte) ([]byte, error) {
	args, err := decode[extenderv1.ExtenderPreemptionArgs](body)
	if err != nil {
		return nil, err
	}
	if args.Pod == nil || args.NodeNameToMetaVictims == nil {
		return nil, errPreemptArgs
	}
	candidates := args.NodeNameToMetaVictims
	maps.DeleteFunc(candidates, func(node string, victims *extenderv1.MetaVictims) bool {
		var uids []types.UID
		for _, pod := range cmp.Or(victims, &extenderv1.MetaVictims{}).Pods {
			uids = append(uids, types.UID(cmp.Or(pod, &extenderv1.MetaPod{}).UID))
		}
		return member.Is(args.Pod) || (s != nil && !s.MayPreemptOn(args.Pod, node, uids))
	})
	return json.Marshal(extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: candidates})
}
