package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// pods sorts those that carry a gang's name by what they are to one run.
type pods struct {
	byUID map[types.UID]*member.Member
	// bound are this run's pods of every attempt, but for those that are gone.
	bound []*member.Member
	// current has the pod of each rank in this attempt.
	current map[int]*member.Member
	// waiting pods could be given a node.
	waiting []*member.Member
	// outdated pods wait in vain: their owner has moved on to a newer revision.
	outdated []*member.Member
	// spec is nil when no pod is left to read it from.
	spec *gang.Spec
}

// identify finds the run that the name stands for now, and sorts its pods.
func (d *decider) identify() {
	d.sortWaiting()
	if d.Record != nil {
		d.rec = cloneRecord(d.Record)
		d.rec.State.LossSeen = time.Time{}
		d.sortBound()
	}
	switch survivor := d.survivor(); {
	case d.rec != nil && !d.superseded():
	case d.rec == nil && survivor != nil:
		d.begin(survivor.Run, survivor.Attempt, survivor)
	case len(d.waiting) > 0:
		d.begin(gang.Digest(string(d.waiting[0].UID), d.Now.String()), 0, d.waiting[0])
	}
	// The Bindings are the truth, also if the record that announced them was lost or rewritten.
	if d.rec != nil && !d.rec.Phase.Ended() && !d.rec.Phase.Active() && d.reference() != nil {
		d.resumeStart()
	}
}

func (d *decider) sortWaiting() {
	d.byUID = make(map[types.UID]*member.Member, len(d.Members))
	for _, m := range d.Members {
		d.byUID[m.UID] = m
		switch {
		case !m.Waits() || d.gone(m.Owner) || d.decided(m.Owner) || !tallyOf(d.Record, m.Owner.UID).Completed.IsZero():
		case d.isOutdated(m.Owner):
			d.outdated = append(d.outdated, m)
		default:
			d.waiting = append(d.waiting, m)
		}
	}
}

func (d *decider) sortBound() {
	d.bound, d.current, d.spec = nil, map[int]*member.Member{}, nil
	for _, m := range d.Members {
		if m.Rank == gang.NoIndex || m.Run != d.rec.State.Run {
			continue
		}
		if !m.Gone {
			d.bound = append(d.bound, m)
		}
		if m.Attempt != d.rec.Attempt {
			continue
		}
		// A replacement outranks the pod whose rank it took, also if they were created in the same second.
		if other := d.current[m.Rank]; other == nil || d.written(other) || (!d.written(m) && (other.Fault != nil || m.Fault == nil)) {
			d.current[m.Rank] = m
		}
		d.spec = cmp.Or(d.spec, m.Spec)
		d.noteOwner(m)
	}
	for _, m := range d.waiting {
		d.spec = cmp.Or(d.spec, m.Spec)
	}
}

// written reports whether the loss of a pod is already in the record.
func (v *view) written(m *member.Member) bool {
	return slices.ContainsFunc(v.rec.State.Vacancies, func(vacancy gang.Vacancy) bool { return vacancy.Lost == m.UID })
}

// superseded reports whether waiting pods belong to a new run under the same name.
func (v *view) superseded() bool {
	if !v.rec.Phase.Ended() {
		return len(v.waiting) > 0 && v.ownersGone()
	}
	fresh := slices.DeleteFunc(slices.Clone(v.waiting), v.ownedByRun)
	if len(fresh) == 0 || !v.woundUp() {
		return false
	}
	// A stale pod that outlived the run does not wipe out its outcome.
	newest := fresh[len(fresh)-1]
	return len(v.bound) == 0 || !newest.Bare() || !newest.Created.Before(v.rec.State.Since.Truncate(time.Second)) ||
		(newest.Spec != nil && len(fresh) >= newest.Spec.Size)
}

// survivor is a pod from which a lost record can be rebuilt, or nil: one that still runs, or whose success its Job has yet to hear of.
func (v *view) survivor() *member.Member {
	for _, m := range slices.Backward(v.Members) {
		job := v.Owners[m.Owner.UID]
		untold := m.Done && job != nil && job.Outcome == "" && workload.IsBatch(m.Owner)
		if m.Rank != gang.NoIndex && m.Spec != nil && (untold || m.Occupies() && !m.Stopping) && !m.Deleted && !v.gone(m.Owner) {
			return m
		}
	}
	return nil
}

func (d *decider) begin(id string, attempt int, oldest *member.Member) {
	// A creation time is whole seconds. The present orders the gangs of one second.
	created := oldest.Created.Add(time.Second)
	if d.Now.Before(created) {
		created = d.Now
	}
	created = cmp.Or(d.Seniority, created)
	d.rec = &gang.Record{
		Gang: d.Key.Name, Phase: gang.Assembling, Reason: gang.ReasonMembersMissing, Attempt: attempt,
		State: gang.State{Run: id, Created: created, Since: d.Now},
	}
	d.sortBound()
}

// noteOwner adds a member's owner to those that the run is known by.
func (d *decider) noteOwner(m *member.Member) {
	owners := &d.rec.State.Owners
	switch i := slices.IndexFunc(*owners, func(o gang.OwnerRef) bool { return o.UID == m.Owner.UID }); {
	case m.Bare():
	case i < 0:
		*owners = append(*owners, m.Owner)
	default:
		(*owners)[i] = m.Owner
	}
}

// ownedByRun holds for every restart of an operator's job that has failed, which would otherwise get round max-runtime.
func (v *view) ownedByRun(m *member.Member) bool {
	if m.Bare() {
		return v.leftUnbound(m)
	}
	anyRevision := v.rec.Phase == gang.Failed && workload.IsOperated(m.Owner) && !workload.IsService(m.Owner)
	return slices.ContainsFunc(v.rec.State.Owners, func(o gang.OwnerRef) bool { return o == m.Owner || anyRevision && o.UID == m.Owner.UID })
}

// gone reports whether an owner was deleted. A controller of a kind that is not watched
// is there as long as its pods are.
func (v *view) gone(owner gang.OwnerRef) bool {
	return v.Owners[owner.UID] == nil && workload.KindOf(owner).IsWatched()
}

func (v *view) ownersGone() bool {
	owners := v.rec.State.Owners
	return len(owners) > 0 && !slices.ContainsFunc(owners, func(o gang.OwnerRef) bool { return !v.gone(o) })
}

// abandoned reports whether the run's owners were deleted and take its pods with them. Orphans run on as bare pods.
func (v *view) abandoned() bool {
	orphaned := func(m *member.Member) bool {
		return (m.Bare() || workload.IsOperated(m.Owner) && m.Occupies()) && !m.Deleted
	}
	return v.ownersGone() && (!v.rec.Phase.Active() || !slices.ContainsFunc(v.bound, orphaned))
}

// liveOwners are the run's watched owners that still exist.
func (v *view) liveOwners() []*workload.Owner {
	var live []*workload.Owner
	for _, ref := range v.rec.State.Owners {
		if owner := v.Owners[ref.UID]; owner != nil {
			live = append(live, owner)
		}
	}
	return live
}

// ranks lists the ranks that have a pod in this attempt, in order.
func (v *view) ranks() []int { return slices.Sorted(maps.Keys(v.current)) }

// cloneRecord copies all that the rules change in place.
func cloneRecord(rec *gang.Record) *gang.Record {
	c := *rec
	c.State.Owners = slices.Clone(rec.State.Owners)
	c.State.Done = slices.Clone(rec.State.Done)
	c.State.Tallies = slices.Clone(rec.State.Tallies)
	c.State.Vacancies = slices.Clone(rec.State.Vacancies)
	c.State.Suspects = slices.Clone(rec.State.Suspects)
	c.State.Services = slices.Clone(rec.State.Services)
	if rec.Failure != nil {
		c.Failure = new(*rec.Failure)
	}
	return &c
}
