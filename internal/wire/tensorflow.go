package wire

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/internal/gang"
)

const (
	keyCluster           = gang.ValuePrefix + "tf-cluster"
	keyEvaluatorsCluster = gang.ValuePrefix + "tf-cluster-evaluator"
)

const (
	tfChief     = "chief"
	tfServer    = "ps"
	tfEvaluator = "evaluator"
)

func init() {
	register("tensorflow", &framework{
		variables:   []string{"MUSTER_TF_CLUSTER", "TF_CONFIG"},
		roles:       []role{{name: tfChief, single: true}, {name: gang.DefaultRole}, {name: tfServer}, {name: tfEvaluator, single: true}},
		serves:      tfServes,
		listed:      func(_ *gang.Spec, role string) bool { return role != tfEvaluator },
		longestList: tfLongestList,
		env:         tfEnv,
		share:       tfShare,
	})
}

// tfServes includes the workers under ParameterServerStrategy, which only run what the chief sends them.
func tfServes(spec *gang.Spec, role string) bool {
	if role == gang.DefaultRole {
		return spec.HasRole(tfChief) && spec.HasRole(tfServer)
	}
	return role != tfChief
}

func tfLongestList(_ *gang.Spec, layout gang.Layout) (variable string, members int) {
	for _, r := range layout {
		if r.Name != tfEvaluator {
			members += r.Count
		}
	}
	return "TF_CONFIG", members
}

// tfEnv has the kubelet put TF_CONFIG together, so that the cluster is stored once and not in every pod.
func tfEnv(e *env) {
	key := keyCluster
	if e.Spec.Role == tfEvaluator {
		key = keyEvaluatorsCluster
	}
	e.set("MUSTER_TF_CLUSTER", e.shared(key))
	e.compose("TF_CONFIG", fmt.Sprintf(`{"cluster":$(MUSTER_TF_CLUSTER),"task":{"type":%q,"index":$(MUSTER_ROLE_INDEX)}}`, e.Spec.Role))
}

// tfShare leaves out the evaluator, which the others would wait for. Its own
// cluster has it, as a strategy starts a server at its task's address. Nobody else calls that.
func tfShare(v *values) {
	cluster := map[string][]string{}
	for _, r := range v.Spec.Layout(v.Size) {
		if r.Name == tfEvaluator {
			continue
		}
		if cluster[r.Name] = v.each(r.Name, (*Peer).endpoint); cluster[r.Name] == nil {
			v.waiting = true
			return
		}
	}
	put := func(key string) {
		text, _ := json.Marshal(cluster) // It is plain data.
		v.putList(key, "TF_CONFIG", string(text))
	}
	if put(keyCluster); v.Spec.HasRole(tfEvaluator) {
		first, _ := v.Spec.Layout(v.Size).Span(tfEvaluator)
		cluster[tfEvaluator] = []string{"localhost:" + cmp.Or(v.peer(first), &Peer{}).port()}
		put(keyEvaluatorsCluster)
	}
}
