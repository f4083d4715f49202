package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// reportUsage tells the queue what the gang holds, going by the record as it now stands.
func (d *decider) reportUsage() {
	usage := &d.out.Usage
	if d.rec == nil {
		return
	}
	state := &d.rec.State
	usage.Run, usage.Priority = state.Run, state.Policy.Priority
	usage.Preemptible, usage.Evicted, usage.Completed = state.Policy.Preemptible, state.Evicted, d.rec.Phase == gang.Succeeded || d.rec.Reason == gang.ReasonMaxRuntime
	usage.MaxRuntime, usage.Charged = state.Policy.MaxRuntime, len(state.Charged) > 0
	usage.Service = slices.ContainsFunc(state.Owners, workload.IsService)
	if len(d.Members) > 0 && d.Members[0].Spec != nil {
		usage.Size, usage.Procs, usage.Image = d.rec.Size, d.Members[0].Spec.Procs, d.Members[0].Image
	}
	if d.spec != nil && d.spec.Elastic() && state.Policy.OnFailure == gang.Replace {
		usage.Minimum = d.spec.MinSize
	}
	if state.Started.IsZero() || d.rec.Phase.Ended() || d.abandoned() {
		if !d.rec.Phase.Active() && len(d.bound) > 0 {
			usage.Released = state.Since
		}
		return
	}
	usage.Holds, usage.Started = true, state.Started
	usage.Binding = d.rec.Phase.Active()
	usage.Ends, usage.Assigned = d.ends(), state.Assigned
	for _, a := range state.Assigned {
		if m := d.current[a.Rank]; (m == nil || !m.Occupies()) && !d.isDone(a.Rank) {
			usage.Retained = append(usage.Retained, a)
		}
	}
	if d.rec.Phase == gang.Running && usage.Minimum > 0 && !state.Finishing {
		usage.Spare = d.spare()
	}
}

// spare counts the assignments above those that make up an elastic gang's minimum: vacant ones too, but not those that are done.
func (v *view) spare() int {
	spare, needed := 0, v.spec.MinSize
	for _, a := range v.rec.State.Assigned {
		switch {
		case needed == 0 && !v.isDone(a.Rank):
			spare++
		case needed > 0 && v.vacancy(a.Rank) == nil:
			needed--
		}
	}
	return spare
}

func (d *decider) releaseRoom() {
	d.rec.State.Assigned, d.rec.State.Started = nil, time.Time{}
}

// expected lists the ranks that should have a pod now.
func (v *view) expected() []int {
	elastic := v.spec != nil && (v.spec.Elastic() || v.spec.Operated)
	var ranks []int
	for rank := range v.rec.Size {
		absent := v.rec.State.Assigned.Node(rank) == "" && (elastic || v.spec == nil)
		if !absent && !v.isDone(rank) && v.vacancy(rank) == nil {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// boundAssignments are those of the pods of this attempt, in rank order.
func (v *view) boundAssignments() []place.Assignment {
	assignments := make([]place.Assignment, 0, len(v.current))
	for _, rank := range v.ranks() {
		m := v.current[rank]
		assignments = append(assignments, place.Assignment{Rank: rank, Node: m.Node, Demand: m.Demand, Pod: m.UID})
	}
	return assignments
}

// noteMoves records the nodes of members that joined after the start, or had to move during it.
func (d *decider) noteMoves() {
	state := &d.rec.State
	moved := slices.DeleteFunc(d.boundAssignments(), func(a place.Assignment) bool {
		return d.current[a.Rank].Fault != nil || a.Rank >= d.rec.Size || state.Assigned.Node(a.Rank) == a.Node
	})
	if len(moved) == 0 {
		return
	}
	for _, a := range moved {
		// A newcomer's rank counts as vacant until it has started, which puts a limit on that.
		if d.rec.Phase == gang.Running && !d.current[a.Rank].Started && d.vacancy(a.Rank) == nil {
			state.Vacancies = append(state.Vacancies, gang.Vacancy{Rank: a.Rank, Since: d.Now})
		}
	}
	all := slices.DeleteFunc(slices.Concat(moved, state.Assigned), func(a place.Assignment) bool { return a.Rank >= d.rec.Size })
	slices.SortStableFunc(all, place.ByRank)
	d.assign(slices.CompactFunc(all, func(a, b place.Assignment) bool { return a.Rank == b.Rank }))
}

// unassign gives up the room of one rank.
func (d *decider) unassign(rank int) {
	assigned := d.rec.State.Assigned
	if i, found := slices.BinarySearchFunc(assigned, place.Assignment{Rank: rank}, place.ByRank); found {
		d.assign(slices.Concat(assigned[:i], assigned[i+1:]))
	}
}

// assign records the room that the gang holds.
func (d *decider) assign(assignments []place.Assignment) {
	assigned := slices.Clone(assignments)
	for i := range assigned {
		assigned[i].Pod = ""
	}
	d.rec.State.Assigned, d.rec.Demand = assigned, totalDemand(assigned)
}

// present counts the ranks that run, are about to, or have finished.
func (v *view) present() int { return len(v.expected()) + len(v.rec.State.Done) }
