package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/wire"
)

// finishTime is how long a pod's other containers get once its counted ones are done.
const finishTime = 15 * time.Minute

// noteSuccess brings the record up to date with the members that have finished.
func (d *decider) noteSuccess() {
	d.noteDone()
	d.completeJobs()
	state := &d.rec.State
	counted := d.counted()
	state.Finishing = len(counted) > 0 && !slices.ContainsFunc(counted, d.isUnfinished) && !d.belowMinimum() &&
		(state.Finishing || !d.lostBefore(counted))
}

// noteDone remembers the ranks that succeeded, so that deleting their pods loses nothing.
func (d *decider) noteDone() {
	var succeeded []*member.Member
	done := &d.rec.State.Done
	for rank, m := range d.current {
		if !m.Done && (len(m.Awaits) == 0 || d.lost(m.Node) || d.waitUntil(d.finishEnds(m))) {
			continue
		}
		succeeded = append(succeeded, m)
		if i, found := slices.BinarySearch(*done, rank); !found {
			*done = slices.Insert(*done, i, rank)
		}
	}
	d.tally(succeeded)
}

// finishEnds is when a member's other containers are no longer waited for. Its work is done, so max-runtime only cuts that short.
func (v *view) finishEnds(m *member.Member) time.Time {
	if end := m.Finished.Add(finishTime); v.ends().IsZero() || end.Before(v.ends()) {
		return end
	}
	return v.ends()
}

func (v *view) isDone(rank int) bool { return gang.Ranks(v.rec.State.Done).Has(rank) }

func (v *view) isUnfinished(rank int) bool {
	m := v.current[rank]
	return !v.isDone(rank) && (m == nil || !m.HasFinished() || v.lost(m.Node))
}

// lostBefore reports whether a member may have been lost before some ranks finished. Their exit then proves nothing:
// trainers that see a peer go often save their state and exit with 0. Only a crash can be known to have come later.
func (v *view) lostBefore(ranks []int) bool {
	var finished time.Time
	for _, rank := range ranks {
		if m := v.current[rank]; m != nil && m.Finished.After(finished) {
			finished = m.Finished
		}
	}
	return slices.ContainsFunc(v.losses(true), func(l *loss) bool {
		return l.fault.Reason != gang.ReasonMemberFailed || l.fault.At.Before(finished)
	})
}

// hasSucceeded reports whether every rank that counts is done.
func (v *view) hasSucceeded() bool {
	return v.rec.State.Finishing && !slices.ContainsFunc(v.counted(), func(rank int) bool { return !v.isDone(rank) })
}

// counted lists the ranks that decide success. They go by the declared size, not by the pods that happen to exist.
func (v *view) counted() (ranks []int) {
	if v.spec == nil {
		return nil
	}
	layout := v.spec.Layout(v.rec.Size)
	for rank := range v.rec.Size {
		role, _ := layout.At(rank)
		absent := v.spec.Elastic() && !v.isDone(rank) && (v.rec.State.Assigned.Node(rank) == "" || v.vacancy(rank) != nil)
		if !absent && counts(v.spec, rank, role) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (d *decider) succeed() {
	succeeded := len(d.rec.State.Done)
	for _, t := range d.rec.State.Tallies {
		succeeded -= max(len(t.Ranks)-len(t.Succeeded), 0)
	}
	message := fmt.Sprintf("%d of %d pods succeeded", succeeded, d.rec.Size)
	if succeeded < d.rec.Size && !d.spec.Elastic() {
		message += ", which is all that count"
	}
	d.end(gang.Succeeded, gang.ReasonCompleted, message)
}

// finishing is the member of the lowest rank whose other containers are waited for, or nil.
func (v *view) finishing() (first *member.Member) {
	for rank, m := range v.current {
		if len(m.Awaits) > 0 && !v.isDone(rank) && (first == nil || rank < first.Rank) {
			first = m
		}
	}
	return first
}

func (d *decider) describeFinishing(m *member.Member) {
	d.enter(gang.Running, gang.ReasonFinishing, "pod %s has done its work, and %s may take up to %s to finish; to stop other containers at once, name those that count in %s",
		m.Name, strings.Join(m.Awaits, ", "), strings.TrimSuffix(finishTime.String(), "0s"), gang.KeyContainers)
}

func counts(spec *gang.Spec, rank int, role string) bool {
	switch spec.Success {
	case gang.SuccessAll:
		return !wire.Serves(spec, role)
	case gang.SuccessLeader:
		return rank == 0
	default:
		return role == spec.Success
	}
}
