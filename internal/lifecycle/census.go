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

// census sorts the pods that carry a gang's name by what they are to one run.
type census struct {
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

// identify finds the run that the name stands for now, and takes its census.
func (r *run) identify() {
	r.sortWaiting()
	if r.Record != nil {
		r.rec = cloneRecord(r.Record)
		r.rec.State.LossSeen = time.Time{}
		r.sortBound()
	}
	switch {
	case r.rec != nil && !r.superseded():
	case r.rec == nil && r.recover():
	case len(r.waiting) > 0:
		r.begin(gang.Digest(string(r.waiting[0].UID), r.Now.String()), 0, r.waiting[0])
	}
	// The Bindings are the truth, also if the record that announced them was lost or rewritten.
	if r.rec != nil && !r.rec.Phase.Ended() && !r.rec.Phase.Active() && r.reference() != nil {
		r.resumeStart()
	}
}

func (r *run) sortWaiting() {
	r.byUID = make(map[types.UID]*member.Member, len(r.Members))
	for _, m := range r.Members {
		r.byUID[m.UID] = m
		owner := r.Owners[m.Owner.UID]
		switch {
		case !m.Waits() || r.gone(m.Owner) || (owner != nil && owner.Outcome != ""):
		case r.isOutdated(m.Owner):
			r.outdated = append(r.outdated, m)
		default:
			r.waiting = append(r.waiting, m)
		}
	}
}

func (r *run) sortBound() {
	r.bound, r.current, r.spec = nil, map[int]*member.Member{}, nil
	for _, m := range r.Members {
		if m.Rank == gang.NoIndex || m.Run != r.rec.State.Run {
			continue
		}
		if !m.Gone {
			r.bound = append(r.bound, m)
		}
		if m.Attempt != r.rec.Attempt {
			continue
		}
		// A replacement outranks the pod whose rank it took, also if they were created in the same second.
		if other := r.current[m.Rank]; other == nil || r.written(other) || (!r.written(m) && (other.Fault != nil || m.Fault == nil)) {
			r.current[m.Rank] = m
		}
		r.spec = cmp.Or(r.spec, m.Spec)
		r.noteOwner(m)
	}
	for _, m := range r.waiting {
		r.spec = cmp.Or(r.spec, m.Spec)
	}
}

// written reports whether the loss of a pod is already in the record.
func (r *run) written(m *member.Member) bool {
	return slices.ContainsFunc(r.rec.State.Vacancies, func(v gang.Vacancy) bool { return v.Lost == m.UID })
}

// superseded reports whether waiting pods belong to a new run under the same name.
func (r *run) superseded() bool {
	if !r.rec.Phase.Ended() {
		return len(r.waiting) > 0 && r.ownersGone()
	}
	fresh := slices.DeleteFunc(slices.Clone(r.waiting), r.ownedByRun)
	if len(fresh) == 0 || !r.woundUp() {
		return false
	}
	// A stray pod that outlived the run does not wipe out its outcome.
	newest := fresh[len(fresh)-1]
	return len(r.bound) == 0 || !newest.Bare() || !newest.Created.Before(r.rec.State.Since.Truncate(time.Second)) ||
		(newest.Spec != nil && len(fresh) >= newest.Spec.Size)
}

// recover rebuilds a lost record from the pods that still run.
func (r *run) recover() bool {
	for _, m := range slices.Backward(r.Members) {
		if m.Rank != gang.NoIndex && m.Spec != nil && m.Occupies() && !m.Deleted && !m.Stopping && !r.gone(m.Owner) {
			r.begin(m.Run, m.Attempt, m)
			return true
		}
	}
	return false
}

func (r *run) begin(id string, attempt int, oldest *member.Member) {
	// A creation time is whole seconds. The present orders the gangs of one second.
	created := oldest.Created.Add(time.Second)
	if r.Now.Before(created) {
		created = r.Now
	}
	created = cmp.Or(r.Seniority, created)
	r.rec = &gang.Record{
		Gang: r.Key.Name, Phase: gang.Assembling, Reason: gang.ReasonMembersMissing, Attempt: attempt,
		State: gang.State{Run: id, Created: created, Since: r.Now},
	}
	r.sortBound()
}

// noteOwner adds a member's owner to those that the run is known by.
func (r *run) noteOwner(m *member.Member) {
	owners := &r.rec.State.Owners
	switch i := slices.IndexFunc(*owners, func(o gang.OwnerRef) bool { return o.UID == m.Owner.UID }); {
	case m.Bare():
	case i < 0:
		*owners = append(*owners, m.Owner)
	default:
		(*owners)[i] = m.Owner
	}
}

func (r *run) ownedByRun(m *member.Member) bool { return slices.Contains(r.rec.State.Owners, m.Owner) }

// gone reports whether an owner was deleted. A controller of a kind that is not watched
// is there as long as its pods are.
func (r *run) gone(owner gang.OwnerRef) bool {
	return r.Owners[owner.UID] == nil && workload.KindOf(owner).IsWatched()
}

func (r *run) ownersGone() bool {
	owners := r.rec.State.Owners
	return len(owners) > 0 && !slices.ContainsFunc(owners, func(o gang.OwnerRef) bool { return !r.gone(o) })
}

// abandoned reports whether the run's owners were deleted and take its pods with them. Orphans run on as bare pods.
func (r *run) abandoned() bool {
	orphaned := func(m *member.Member) bool { return m.Bare() && !m.Deleted }
	return r.ownersGone() && (!r.rec.Phase.Active() || !slices.ContainsFunc(r.bound, orphaned))
}

// liveOwners are the run's watched owners that still exist.
func (r *run) liveOwners() []*workload.Owner {
	var live []*workload.Owner
	for _, ref := range r.rec.State.Owners {
		if owner := r.Owners[ref.UID]; owner != nil {
			live = append(live, owner)
		}
	}
	return live
}

// ranks lists the ranks that have a pod in this attempt, in order.
func (r *run) ranks() []int { return slices.Sorted(maps.Keys(r.current)) }

// cloneRecord copies all that the rules change in place.
func cloneRecord(rec *gang.Record) *gang.Record {
	c := *rec
	c.State.Owners = slices.Clone(rec.State.Owners)
	c.State.Done = slices.Clone(rec.State.Done)
	c.State.Vacancies = slices.Clone(rec.State.Vacancies)
	c.State.Suspects = slices.Clone(rec.State.Suspects)
	c.State.Services = slices.Clone(rec.State.Services)
	if rec.Failure != nil {
		failure := *rec.Failure
		c.Failure = &failure
	}
	return &c
}
