package scheduler

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// awaitClaims keeps the barrier closed until every planned member's claims are seen reserved for it.
// Only then is it sure that none is being released, and known how many GPUs each pod has got.
func (o *Observation) awaitClaims() {
	if o.Plan == nil || len(o.Plan.Assignments) == 0 {
		return
	}
	unreserved := map[types.UID]bool{}
	for _, m := range o.Members {
		if m.Devices.Unreserved {
			unreserved[m.UID] = true
		}
	}
	if slices.ContainsFunc(o.Plan.Assignments, func(a place.Assignment) bool { return unreserved[a.Pod] }) {
		o.Plan = &lifecycle.Plan{ID: o.Plan.ID}
	}
}

// shareOneNode reports whether all the pods wait for one claim, whose devices will be those of a single node.
func shareOneNode(assignments []place.Assignment, pods map[types.UID]*member.Member) bool {
	return len(assignments) > 1 && !slices.ContainsFunc(assignments, func(a place.Assignment) bool {
		claim := pods[a.Pod].Devices.Shared
		return claim == "" || claim != pods[assignments[0].Pod].Devices.Shared
	})
}
