package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// start opens the barrier for a gang that has arrived there whole.
func (r *run) start() {
	assignments := r.Plan.Assignments
	r.rec.Values = nil
	r.assign(assignments)
	if r.rec.State.Started.IsZero() {
		r.rec.State.Started = r.Now
	}
	r.enterStarting(len(assignments))
	r.ensureServices(assignments)
	r.open(assignments)
}

func (r *run) enterStarting(pods int) {
	hosts := slices.Compact(slices.Sorted(slices.Values(r.rec.State.Assigned.Nodes())))
	r.enter(gang.Starting, gang.ReasonPlaced, "%d of %d pods placed on %s", pods, r.rec.Size, gang.Plural(len(hosts), "node"))
}

// resumeStart rebuilds what start wrote from the pods that were bound.
func (r *run) resumeStart() {
	assignments := r.boundAssignments()
	members := make([]*member.Member, len(assignments))
	for i, a := range assignments {
		members[i] = r.current[a.Rank]
	}
	r.adoptPolicy(members)
	r.rec.Size, _ = r.sizeFor(r.reference())
	r.rec.Size = min(max(r.rec.Size, assignments[len(assignments)-1].Rank+1), gang.MaxSize)
	r.assign(assignments)
	if r.rec.State.Started.IsZero() {
		r.rec.State.Started = r.Now
	}
	r.enterStarting(len(assignments))
}

// unbound lists the ranks of a starting gang whose Bindings are still to be written.
func (r *run) unbound() []int {
	if r.rec.Phase != gang.Starting {
		return nil
	}
	return slices.DeleteFunc(r.expected(), func(rank int) bool { return r.current[rank] != nil })
}

// finishBinding sees through Bindings that a crash or an error interrupted. It
// reports whether some are outstanding.
func (r *run) finishBinding() bool {
	unbound := r.unbound()
	if len(unbound) == 0 {
		return false
	}
	switch {
	case len(r.current) == 0 && (r.Plan == nil || r.Plan.Stage == Reserved):
		r.resetAttempt()
		r.hold(gang.Queued, gang.ReasonBindFailed, "no pod could be bound; the gang is planned again")
	case r.after(r.bindLimit()):
		r.suffer(r.gangFailure(gang.ReasonBindFailed, "%s could not be bound within %s%s", rankList(unbound), r.bindLimit(), r.bindProblem()), true)
	case len(r.current) == 0:
		r.keepOpening()
	default:
		r.wantRest(unbound)
	}
	return true
}

// bindLimit grows with the gang, as each member has a Binding of its own.
func (r *run) bindLimit() time.Duration {
	const perTimeout = 1024
	return r.BindTimeout * time.Duration(max(1, (r.rec.Size+perTimeout-1)/perTimeout))
}

// keepOpening covers the time between the record's write and the first Binding.
func (r *run) keepOpening() {
	if len(r.waiting) == 0 || r.waiting[0].Spec == nil {
		return
	}
	r.join(r.enlist(r.waiting[0], nil).assignments, false)
}

func (r *run) wantRest(unbound []int) {
	reference := r.reference()
	if reference == nil {
		return
	}
	assignments := slices.DeleteFunc(r.enlist(reference, r.current).assignments, func(a place.Assignment) bool {
		// A pod that is still gated came later, in place of one that was deleted.
		_, wanted := slices.BinarySearch(unbound, a.Rank)
		return !wanted || r.byUID[a.Pod].Gated
	})
	if len(assignments) < len(unbound) && r.Plan == nil {
		r.out.NeedsLiveOwner = true
		if !r.awaitOwnersReport() {
			r.suffer(r.gangFailure(gang.ReasonMemberDeleted, "a pod was deleted while the gang was being bound"), false)
		}
		return
	}
	r.join(assignments, false)
}

func (r *run) bindProblem() string {
	switch {
	case r.Backoff.Message != "":
		return ": " + r.Backoff.Message
	case r.Wait != nil:
		return ": " + r.Wait.Message
	}
	return ""
}

// join asks for nodes for pods that are to run beside the bound ones, and binds them once they are at the barrier.
func (r *run) join(newcomers []place.Assignment, grows bool) {
	if len(newcomers) == 0 {
		return
	}
	anchors := slices.DeleteFunc(r.boundAssignments(), func(a place.Assignment) bool { return r.current[a.Rank].Fault != nil })
	assignments := slices.Concat(anchors, newcomers)
	slices.SortFunc(assignments, place.ByRank)
	want := &Want{Spec: r.spec, Assignments: assignments, Grows: grows, Since: r.rec.State.Created, Avoid: r.shunned()}
	if grows {
		want.Min = len(anchors) + 1
	}
	r.out.Usage.Want = want
	if r.Plan != nil && r.Plan.Stage == Assembled && r.planMatches(newcomers) {
		r.open(slices.Concat(anchors, r.Plan.Assignments))
	}
}

// awaitStart moves a bound gang on to Running, or gives up on it.
func (r *run) awaitStart() {
	ranks := r.ranks()
	i := slices.IndexFunc(ranks, func(rank int) bool { return !r.current[rank].Started && !r.written(r.current[rank]) })
	switch {
	case i < 0:
		r.rec.State.Moved = r.Now
		r.enter(gang.Running, gang.ReasonStarted, "%d of %d pods are running", len(ranks), r.rec.Size)
	case r.after(r.StartTimeout):
		// A pod that only lacks its values is waiting for another.
		late := r.current[ranks[i]]
		if j := slices.IndexFunc(ranks, func(rank int) bool { m := r.current[rank]; return !m.Started && !m.AwaitsValues }); j >= 0 {
			late = r.current[ranks[j]]
		}
		r.suffer(r.failureOf(r.lateStart(late)), false)
	}
}

func (r *run) lateStart(m *member.Member) *loss {
	what := "did not start within " + r.StartTimeout.String()
	if m.Blocked != "" {
		what += ": " + m.Blocked
	}
	return &loss{rank: m.Rank, pod: m, fault: &member.Fault{Reason: gang.ReasonStartTimeout, What: what}}
}
