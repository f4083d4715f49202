package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// reportUsage tells the queue what the gang holds, going by the record as it now stands.
func (r *run) reportUsage() {
	usage := &r.out.Usage
	if r.rec == nil {
		return
	}
	state := &r.rec.State
	usage.Run, usage.Priority = state.Run, state.Policy.Priority
	if state.Started.IsZero() || r.rec.Phase.Ended() || r.abandoned() {
		return
	}
	usage.Holds, usage.Started, usage.Protected = true, state.Started, len(state.Done) > 0
	usage.Binding, usage.Service = r.rec.Phase.Active(), slices.ContainsFunc(state.Owners, workload.IsService)
	if state.Policy.MaxRuntime > 0 {
		usage.Ends = state.Started.Add(state.Policy.MaxRuntime)
	}
	usage.Assigned = state.Assigned
	for _, a := range state.Assigned {
		if m := r.current[a.Rank]; (m == nil || !m.Occupies()) && !r.isDone(a.Rank) {
			usage.Retained = append(usage.Retained, a)
		}
	}
	if r.rec.Phase == gang.Running && r.spec != nil && r.spec.Elastic() && state.Policy.OnFailure == gang.Replace {
		usage.Spare = r.spare()
	}
}

// spare counts the assignments above those that make up an elastic gang's minimum, vacant ones included.
func (r *run) spare() int {
	spare, needed := 0, r.spec.MinSize
	for _, a := range r.rec.State.Assigned {
		switch {
		case needed == 0:
			spare++
		case r.vacancy(a.Rank) == nil:
			needed--
		}
	}
	return spare
}

func (r *run) releaseRoom() {
	r.rec.State.Assigned, r.rec.State.Started = nil, time.Time{}
}

// expected lists the ranks that should have a pod now.
func (r *run) expected() []int {
	elastic := r.spec != nil && r.spec.Elastic()
	var ranks []int
	for rank := range r.rec.Size {
		absent := r.rec.State.Assigned.Node(rank) == "" && (elastic || r.spec == nil)
		if !absent && !r.isDone(rank) && r.vacancy(rank) == nil {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// boundAssignments are those of the pods of this attempt, in rank order.
func (r *run) boundAssignments() []place.Assignment {
	assignments := make([]place.Assignment, 0, len(r.current))
	for _, rank := range r.ranks() {
		m := r.current[rank]
		assignments = append(assignments, place.Assignment{Rank: rank, Node: m.Node, Demand: m.Demand, Pod: m.UID})
	}
	return assignments
}

// noteMoves records the nodes of members that joined after the start, or had to move during it.
func (r *run) noteMoves() {
	state := &r.rec.State
	moved := slices.DeleteFunc(r.boundAssignments(), func(a place.Assignment) bool {
		return r.current[a.Rank].Fault != nil || a.Rank >= r.rec.Size || state.Assigned.Node(a.Rank) == a.Node
	})
	if len(moved) == 0 {
		return
	}
	for _, a := range moved {
		// A newcomer's rank counts as vacant until it has started, which puts a limit on that.
		if r.rec.Phase == gang.Running && !r.current[a.Rank].Started && r.vacancy(a.Rank) == nil {
			state.Vacancies = append(state.Vacancies, gang.Vacancy{Rank: a.Rank, Since: r.Now})
		}
	}
	all := slices.DeleteFunc(slices.Concat(moved, state.Assigned), func(a place.Assignment) bool { return a.Rank >= r.rec.Size })
	slices.SortStableFunc(all, place.ByRank)
	r.assign(slices.CompactFunc(all, func(a, b place.Assignment) bool { return a.Rank == b.Rank }))
}

// unassign gives up the room of one rank.
func (r *run) unassign(rank int) {
	assigned := r.rec.State.Assigned
	if i, found := slices.BinarySearchFunc(assigned, place.Assignment{Rank: rank}, place.ByRank); found {
		r.assign(slices.Concat(assigned[:i], assigned[i+1:]))
	}
}

// assign records the room that the gang holds.
func (r *run) assign(assignments []place.Assignment) {
	assigned := slices.Clone(assignments)
	for i := range assigned {
		assigned[i].Pod = ""
	}
	r.rec.State.Assigned, r.rec.Demand = assigned, totalDemand(assigned)
}
