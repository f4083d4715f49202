package lifecycle

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// tallyOf is zero for a Job of which no pod has succeeded. The record may be nil.
func tallyOf(rec *gang.Record, job types.UID) gang.Tally {
	if rec != nil {
		if i, found := findTally(rec.State.Tallies, job); found {
			return rec.State.Tallies[i]
		}
	}
	return gang.Tally{Job: job}
}

func findTally(tallies []gang.Tally, job types.UID) (int, bool) {
	return slices.BinarySearchFunc(tallies, job, func(t gang.Tally, job types.UID) int { return cmp.Compare(t.Job, job) })
}

// hasCompleted reports whether an owner is a Job whose success is final, although its gang may go on.
func (v *view) hasCompleted(owner gang.OwnerRef) bool {
	return !tallyOf(v.rec, owner.UID).Completed.IsZero()
}

// tally credits their Jobs with some members that have succeeded.
func (d *decider) tally(succeeded []*member.Member) {
	tallies, ranks := &d.rec.State.Tallies, map[types.UID][]int{}
	for _, m := range succeeded {
		job := d.Owners[m.Owner.UID]
		if job == nil || !workload.IsBatch(m.Owner) {
			continue
		}
		if i, found := findTally(*tallies, job.UID); !found {
			*tallies = slices.Insert(*tallies, i, gang.Tally{Job: job.UID, Attempt: m.Attempt, First: firstRank(job, m)})
		}
		ranks[job.UID] = append(ranks[job.UID], m.Rank)
	}
	for i, t := range *tallies {
		(*tallies)[i].Succeeded = t.Succeeded.With(ranks[t.Job]...)
	}
}

// firstRank is Tally.First, going by one member. The only pod of a Job may have been given any rank.
func firstRank(job *workload.Owner, m *member.Member) int {
	switch {
	case !job.Indexed:
		return 0
	case job.Completions == 1:
		return m.Rank
	}
	return m.Rank - m.Index
}

// completeJobs makes the success of each Job final that has all it asks for. Any other ranks of it have nothing left to do.
func (d *decider) completeJobs() {
	state := &d.rec.State
	for i := range state.Tallies {
		t := &state.Tallies[i]
		if !t.Completed.IsZero() || !d.isSatisfied(*t) {
			continue
		}
		ranks := slices.DeleteFunc(d.ranks(), func(rank int) bool { return d.current[rank].Owner.UID != t.Job })
		t.Completed, t.Ranks = d.Now, t.Succeeded.With(ranks...)
		state.Done = gang.Ranks(state.Done).With(t.Ranks...)
		state.Vacancies = slices.DeleteFunc(state.Vacancies, func(vacancy gang.Vacancy) bool { return t.Ranks.Has(vacancy.Rank) })
	}
}

// isSatisfied takes the word of a Job that has counted its pods itself, once the watch of pods has caught up with it.
func (v *view) isSatisfied(t gang.Tally) bool {
	switch job := v.Owners[t.Job]; {
	case job == nil:
		return false
	case job.Outcome == gang.Succeeded:
		return !slices.ContainsFunc(v.bound, func(m *member.Member) bool { return runsFor(job, m) })
	case v.awaitsWorkers(job, t.Succeeded):
		return false
	default:
		return job.IsSatisfiedBy(t.Indexes()) && !v.lostBefore(t.Succeeded)
	}
}

func runsFor(job *workload.Owner, m *member.Member) bool {
	return m.Owner.UID == job.UID && m.Occupies() && !m.Deleted
}

// forgetSuccesses has every rank run again, but for those of the Jobs that have completed.
func (d *decider) forgetSuccesses() {
	state := &d.rec.State
	state.Tallies = slices.DeleteFunc(state.Tallies, func(t gang.Tally) bool { return t.Completed.IsZero() })
	state.Done, state.Finishing = nil, false
	for _, t := range state.Tallies {
		state.Done = append(state.Done, t.Ranks...)
	}
	slices.Sort(state.Done)
}
