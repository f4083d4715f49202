package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// start opens the barrier for a gang that has arrived there whole. The revisions of its earlier attempts are forgotten.
func (d *decider) start() {
	assignments := d.Plan.Assignments
	d.rec.Values, d.rec.State.Owners = nil, slices.DeleteFunc(d.rec.State.Owners, d.isOutdated)
	d.enterStarting(assignments)
	d.ensureServices(assignments)
	d.open(assignments)
}

func (d *decider) enterStarting(assignments []place.Assignment) {
	d.assign(assignments)
	for _, a := range assignments {
		if a.IsLate() {
			d.rec.State.Vacancies = append(d.rec.State.Vacancies, gang.Vacancy{Rank: a.Rank, Since: d.Now})
		}
	}
	d.rec.State.Started = cmp.Or(d.rec.State.Started, d.Now)
	hosts := slices.Compact(slices.Sorted(slices.Values(d.rec.State.Assigned.Nodes())))
	d.enter(gang.Starting, gang.ReasonPlaced, "%d of %d pods placed on %s", len(assignments), d.rec.Size, gang.Plural(len(hosts), "node"))
}

// resumeStart rebuilds what start wrote from the pods that were bound.
func (d *decider) resumeStart() {
	assignments := d.boundAssignments()
	members := make([]*member.Member, len(assignments))
	for i, a := range assignments {
		members[i] = d.current[a.Rank]
	}
	d.adoptPolicy(members)
	d.rec.Size, _ = d.sizeFor(d.reference())
	d.rec.Size = min(max(d.rec.Size, assignments[len(assignments)-1].Rank+1), gang.MaxSize)
	d.enterStarting(assignments)
}

// unbound lists the ranks of a starting gang whose Bindings are still to be written.
func (v *view) unbound() []int {
	if v.rec.Phase != gang.Starting {
		return nil
	}
	return slices.DeleteFunc(v.expected(), func(rank int) bool { return v.current[rank] != nil })
}

// finishBinding sees through Bindings that a crash or an error interrupted.
func (d *decider) finishBinding(unbound []int) {
	switch {
	case len(d.current) == 0 && (d.Plan == nil || !d.Plan.Open && len(d.Plan.Assignments) == 0):
		// A planned pod that has gone may have been bound and have run while no leader was looking.
		if len(slices.DeleteFunc(slices.Clone(d.waiting), func(m *member.Member) bool { return m.Gated })) < len(unbound) {
			d.rec.Attempt++
		}
		d.resetAttempt()
		d.waitIn(gang.Queued, gang.ReasonBindFailed, "no pod could be bound; the gang is planned again")
	case !d.waitUntil(d.inPhase(d.bindLimit())):
		d.handleFailure(d.gangFailure(gang.ReasonBindFailed, "%s could not be bound within %s%s", rankList(unbound), d.bindLimit(), d.bindProblem()), true)
	case len(d.current) == 0:
		d.keepOpening()
	default:
		d.wantRest(unbound)
	}
}

// bindLimit grows with the gang, as each member has a Binding of its own.
func (v *view) bindLimit() time.Duration {
	const perTimeout = 1024
	return v.BindTimeout * time.Duration(max(1, (v.rec.Size+perTimeout-1)/perTimeout))
}

// keepOpening covers the time between the record's write and the first Binding.
func (d *decider) keepOpening() {
	if len(d.waiting) == 0 || d.waiting[0].Spec == nil {
		return
	}
	d.join(d.withLate(d.rankWaiting(d.waiting[0], nil).assignments), false)
}

func (d *decider) wantRest(unbound []int) {
	reference := d.reference()
	if reference == nil {
		return
	}
	assignments := slices.DeleteFunc(d.rankWaiting(reference, d.current).assignments, func(a place.Assignment) bool {
		// A pod that is still gated came later, in place of one that was deleted.
		_, wanted := slices.BinarySearch(unbound, a.Rank)
		return !wanted || d.byUID[a.Pod].Gated
	})
	if len(assignments) < len(unbound) && d.Plan == nil {
		d.out.NeedsLiveOwner = true
		if !d.waitForOwnersReport() {
			d.handleFailure(d.gangFailure(gang.ReasonMemberDeleted, "a pod was deleted while the gang was being bound"), false)
		}
		return
	}
	d.join(assignments, false)
}

func (v *view) bindProblem() string {
	switch {
	case v.Backoff.Message != "":
		return ": " + v.Backoff.Message
	case v.Wait != nil:
		return ": " + v.Wait.Message
	}
	return ""
}

// join asks for nodes for pods that are to run beside the bound ones, and binds them once they are at the barrier.
func (d *decider) join(newcomers []place.Assignment, grows bool) {
	whole := !grows
	if grows {
		newcomers, whole = d.inSteps(newcomers)
	}
	if newcomers = d.withClaims(newcomers); len(newcomers) == 0 {
		return
	}
	anchors := slices.DeleteFunc(d.boundAssignments(), func(a place.Assignment) bool { return d.current[a.Rank].Fault != nil })
	assignments := slices.Concat(anchors, newcomers)
	slices.SortFunc(assignments, place.ByRank)
	want := &Want{Spec: d.spec, Assignments: assignments, Late: d.standIns(newcomers), Grows: grows, Since: d.rec.State.QueuedSince(), Avoid: d.nodesToAvoid()}
	if !whole {
		want.Min = len(anchors) + 1
	}
	d.out.Usage.Want = want
	if d.atBarrier(newcomers) {
		d.open(slices.Concat(anchors, d.Plan.Assignments))
	}
}
