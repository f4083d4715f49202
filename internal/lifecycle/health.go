package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// sickNode names a node that the gang has to leave, or is empty. A gang that could not come back stays: it may yet finish.
func (v *view) sickNode() string {
	for _, a := range v.rec.State.Assigned {
		if m := v.current[a.Rank]; v.Nodes[a.Node].Fatal != "" && m != nil && m.Occupies() && !v.rec.State.Finishing && v.canComeBack() {
			return a.Node
		}
	}
	return ""
}

// leave takes the gang down with its own grace period, at no cost, and keeps its other room.
func (d *decider) leave(node string) {
	d.takeDown(gang.ReasonNodeUnhealthy, fmt.Sprintf("it leaves node %s, which reports %s", node, d.Nodes[node].Fatal), true)
}

// settleWithNodes gives back the restarts that were spent on nodes which are now blamed.
// A script that always fails could have every node blamed in turn, so no run gets back more than its limit.
func (d *decider) settleWithNodes() {
	if d.rec == nil || d.rec.Phase == gang.Failed {
		return
	}
	state := &d.rec.State
	state.Charged = slices.DeleteFunc(slices.Clone(state.Charged), func(node string) bool {
		blamed := d.Blamed.Has(node)
		if blamed && d.rec.Restarts > 0 && state.Refunded < ptr.Deref(state.Policy.MaxRestarts, state.Refunded+1) {
			d.rec.Restarts--
			state.Refunded++
		}
		return blamed
	})
	if len(state.Suspects) > 0 && d.rec.Phase == gang.Running && len(state.Vacancies) == 0 {
		state.RanWell = !d.waitUntil(slices.MaxFunc([]time.Time{state.Since, state.Faulted}, time.Time.Compare).Add(stableRun))
	}
}
