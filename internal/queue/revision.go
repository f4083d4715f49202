package queue

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/place"
)

// predecessors are the earlier revisions that a gang replaces, each as one victim. They make way whatever their priority.
// A rollout asks no disruption budget.
func (p *pass) predecessors(e *entry) (victims []*victim) {
	if len(e.Replaces) == 0 || e.HasEvicted {
		return nil
	}
	for _, h := range p.Holders {
		if slices.Contains(e.Replaces, h.ID) && p.evictable(h) && !p.isTaken(h.ID) {
			victims = append(victims, &victim{Holder: h, assignments: h.Assignments, loss: loss{priority: math.MinInt32, whole: true}})
		}
	}
	return victims
}

// inherited is the charge of those revisions, which the gang takes over under its team's cap.
func (p *pass) inherited(e *entry) (sum place.Resources) {
	if len(e.Replaces) == 0 {
		return sum
	}
	for _, h := range p.Holders {
		if slices.Contains(e.Replaces, h.ID) {
			sum = sum.Add(p.charge(h.Assignments))
		}
	}
	return sum
}
