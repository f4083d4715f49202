package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// withLate adds the ranks whose pods the operator makes only once the others are ready. Each has
// a stand-in from its template, which is placed with the gang. Its room is then kept like a vacancy's.
func (d *decider) withLate(assignments []place.Assignment) []place.Assignment {
	if !d.isOperated() || len(assignments) == 0 {
		return assignments
	}
	all := slices.Clone(assignments)
	for _, late := range d.operator().Late {
		pod := late.Pod(d.Key.Namespace)
		standIn := member.Member{Demand: place.DemandOf(pod), Pending: member.Pending{Shape: place.ShapeOf(pod)}, Binding: member.Binding{Rank: gang.NoIndex}}
		standIn.Spec = new(*d.spec)
		standIn.Spec.Role, standIn.Spec.Segment = late.Role, gang.DeclaredSegment(&pod.ObjectMeta)
		first, count := d.spec.Layout(d.rec.Size).Span(late.Role)
		for rank := first; rank < first+count; rank++ {
			a := place.Assignment{Rank: rank, Node: d.rec.State.Assigned.Node(rank), Demand: standIn.Demand, Pod: place.LatePod(rank)}
			if _, exists := slices.BinarySearchFunc(assignments, a, place.ByRank); !exists && !d.isDone(rank) {
				standIn.UID = a.Pod
				all, d.byUID[a.Pod] = append(all, a), new(standIn)
			}
		}
	}
	slices.SortFunc(all, place.ByRank)
	return all
}

func (v *view) standIns(assignments []place.Assignment) (late []*member.Member) {
	for _, a := range assignments {
		if a.IsLate() {
			late = append(late, v.byUID[a.Pod])
		}
	}
	return late
}

func (v *view) isLate(rank int) bool {
	if v.spec == nil {
		return false
	}
	role, _ := v.spec.Layout(v.rec.Size).At(rank)
	return slices.ContainsFunc(v.operator().Late, func(late workload.Late) bool { return late.Role == role })
}

// startSize is how many of its lowest ranks a gang starts with. An operator's spare pods join afterwards.
func (v *view) startSize() int {
	if v.isOperated() && v.operator().MinSize > 0 {
		return min(v.operator().MinSize, v.rec.Size)
	}
	return v.rec.Size
}

// inSteps holds back newcomers that are of use only together, and reports whether it applies.
func (v *view) inSteps(newcomers []place.Assignment) (next []place.Assignment, whole bool) {
	if !v.isOperated() || v.operator().Step <= 1 {
		return newcomers, false
	}
	if step := v.operator().Step; len(newcomers) >= step {
		return newcomers[:step], true
	}
	if len(v.waiting)+len(v.expected()) < v.operator().Size {
		return nil, true
	}
	return newcomers, true
}
