package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// await takes a gang that has no pods bound in this attempt as far as the barrier.
func (r *run) await() {
	r.out.Pods.Delete = r.replaceableOutdated()
	if r.ownerEnded() || !r.tearDown() || r.yields() {
		return
	}
	r.resumeJobs()
	if r.heldByOwner() || r.cannotRerun() {
		return
	}
	r.ignoreIntruders()
	if len(r.waiting) == 0 {
		r.awaitPods()
		return
	}
	seats, ok := r.assemble()
	if !ok || r.awaitsRemnants() || r.foreignGate(seats) || r.lacksVolume() || r.outsideWindow() {
		return
	}
	r.out.Claim.Want = &Want{Spec: r.spec, Seats: seats, Min: r.spec.MinSize, Since: r.rec.State.Created, Shun: r.shunned()}
	r.followQueue(seats)
}

// ignoreIntruders keeps pods that could not disturb a running gang from doing so at its next attempt.
func (r *run) ignoreIntruders() {
	owners := r.liveOwners()
	if r.rec.Attempt > 0 && len(owners) > 0 && len(owners) == len(r.rec.State.Owners) && !slices.ContainsFunc(owners, func(o *Owner) bool { return o.Superseded }) {
		r.waiting = slices.DeleteFunc(r.waiting, func(m *member.Member) bool { return !slices.Contains(owners, r.Owners[m.Owner.UID]) })
	}
}

// awaitPods handles a run that has no waiting pod at all.
func (r *run) awaitPods() {
	owners := r.liveOwners()
	retired := slices.ContainsFunc(owners, r.retiredWith)
	switch {
	case !retired && r.expectsPods():
	case (retired || len(owners) == 0) && len(r.outdated) == 0:
		r.rec = nil
	default:
		r.hold(gang.Assembling, gang.ReasonMembersMissing, "no pod of the current revision exists")
	}
}

// expectsPods reports whether a restarting gang may still keep its room for pods that are to come.
func (r *run) expectsPods() bool {
	return r.rec.Phase == gang.Restarting && !r.passed(r.rec.State.RetryAt.Add(r.ReplaceTimeout))
}

// hold is enter for a phase in which the gang holds no room.
func (r *run) hold(phase gang.Phase, reason gang.Reason, format string, args ...any) {
	r.enter(phase, reason, format, args...)
	r.releaseRoom()
}

// assemble ranks the waiting pods, and reports whether they make a gang.
func (r *run) assemble() ([]Seat, bool) {
	reference := r.waiting[0]
	if reference.Spec == nil {
		r.hold(gang.Invalid, gang.ReasonBadSetting, "pod %s: %s", reference.Name, reference.Problem)
		return nil, false
	}
	r.spec = reference.Spec
	r.rec.State.Owners = slices.DeleteFunc(r.rec.State.Owners, r.gone)
	for _, m := range r.waiting {
		r.noteOwner(m)
	}
	r.adoptPolicy(r.waiting)
	if !r.settleSize(reference) {
		return nil, false
	}
	list := r.enlist(reference, nil)
	if list.objection != nil {
		r.hold(gang.Invalid, list.objection.reason, "%s", list.objection.message)
		return nil, false
	}
	r.rec.Demand = totalDemand(list.seats)
	if !r.enough(list.seats) {
		r.reportMissing(list.seats)
		return nil, false
	}
	if err := r.rehearseWiring(list.seats); err != nil {
		r.hold(gang.Invalid, gang.ReasonListTooLong, "%v", err)
		return nil, false
	}
	return list.seats, true
}

// settleSize checks what the webhook could not, because the size may be the owner's.
func (r *run) settleSize(reference *member.Member) bool {
	size, known := r.sizeFor(reference)
	switch hosts := len(r.spec.Hosts); {
	case !known:
		r.hold(gang.Invalid, gang.ReasonBadSetting, "pod %s needs %s: it has no Job, StatefulSet or Deployment to take it from", reference.Name, gang.KeySize)
	case size > gang.MaxSize:
		r.hold(gang.Invalid, gang.ReasonBadSetting, "the gang has %d members, and the limit is %d", size, gang.MaxSize)
	case hosts > 0 && hosts != size:
		r.hold(gang.Invalid, gang.ReasonBadSetting, "%s places %d ranks, but the gang has %d", gang.KeyHosts, hosts, size)
	case r.spec.MinSize > size:
		r.hold(gang.Invalid, gang.ReasonBadSetting, "%s is %d, but the gang has only %d members", gang.KeyMinSize, r.spec.MinSize, size)
	default:
		r.rec.Size = size
		return true
	}
	return false
}

func (r *run) reportMissing(seats []Seat) {
	if r.expectsPods() {
		return
	}
	reason := gang.ReasonMembersMissing
	if r.rec.Phase == gang.Assembling && r.after(r.spec.AssembleTimeout) {
		reason, r.out.Contended = gang.ReasonAssembleTimeout, true
		r.againAt(r.Now.Add(contentionRecheck))
		if r.giveWay() {
			return
		}
	}
	r.hold(gang.Assembling, reason, "%d of %d pods exist: missing %s", len(seats), r.rec.Size, missing(r.spec, r.rec.Size, seats))
}

func (r *run) foreignGate(seats []Seat) bool {
	i := slices.IndexFunc(seats, func(s Seat) bool { return s.OtherGate != "" })
	if i >= 0 {
		r.hold(gang.Assembling, gang.ReasonForeignGate, "pod %s is held by the scheduling gate %s", seats[i].Name, seats[i].OtherGate)
	}
	return i >= 0
}

// lacksVolume keeps a gang that kube-scheduler is sure to refuse from reserving room or evicting for it.
func (r *run) lacksVolume() bool {
	if r.MissingClaim == "" {
		return false
	}
	// The claim of a StatefulSet or an ephemeral volume may be seen just after its pod.
	if r.rec.Phase != gang.Restarting || r.passed(r.waiting[len(r.waiting)-1].Created.Add(settleTime)) {
		r.hold(gang.Assembling, gang.ReasonVolumeMissing, "the PersistentVolumeClaim %s does not exist", gang.PlainText(r.MissingClaim, valueLimit))
	}
	r.againAt(r.Now.Add(time.Second))
	return true
}

// followQueue acts on the answer to the gang's want, if there is one yet.
func (r *run) followQueue(seats []Seat) {
	switch {
	case r.Plan != nil && r.Plan.Stage == Assembled && r.planMatches(seats):
		r.start()
	case r.Plan != nil:
		r.out.InTransit = true
	case r.Setback != nil:
		r.hold(gang.Queued, r.Setback.Reason, "%s", r.Setback.Message)
	case r.Wait != nil:
		r.hold(gang.Queued, r.Wait.Reason, "%s", r.Wait.Message)
		r.rec.Position, r.rec.NextStart = r.Wait.Position, r.Wait.Estimate.Round(time.Minute)
		r.expose(seats)
	default:
		r.out.InTransit = true
	}
}

// planMatches reports whether every planned member still has the rank that it was planned with.
func (r *run) planMatches(seats []Seat) bool {
	return !slices.ContainsFunc(r.Plan.Seats, func(planned Seat) bool {
		i, found := slices.BinarySearchFunc(seats, planned, byRank)
		return !found || seats[i].UID != planned.UID
	})
}

// expose shows a gang that lacks room to the cluster's autoscaler, which acts only on Unschedulable pods.
func (r *run) expose(seats []Seat) {
	lacksRoom := r.rec.Reason == gang.ReasonNoRoom || r.rec.Reason == gang.ReasonNeverFits || r.rec.Reason == gang.ReasonBehindOthers
	if r.AutoscalerDelay == 0 || !lacksRoom || !r.after(r.AutoscalerDelay) {
		return
	}
	for _, s := range seats {
		if s.Gated {
			r.out.Pods.Expose = append(r.out.Pods.Expose, s.Member)
		}
	}
}

func (r *run) unnominate() {
	if r.Plan != nil {
		return
	}
	for _, m := range r.waiting {
		if m.Nominated != "" {
			r.out.Pods.Unnominate = append(r.out.Pods.Unnominate, m)
		}
	}
}

func totalDemand(seats []Seat) corev1.ResourceList {
	var total place.Resources
	for _, s := range seats {
		total = total.Add(s.Demand.Resources)
	}
	return total.List()
}
