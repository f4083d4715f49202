package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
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
	assignments, ok := r.assemble()
	if !ok || r.awaitsRemnants() || r.foreignGate(assignments) || r.lacksVolume() || r.outsideWindow() {
		return
	}
	r.out.Usage.Want = &Want{Spec: r.spec, Assignments: assignments, Min: r.spec.MinSize, Since: r.rec.State.Created, Avoid: r.shunned()}
	r.followQueue(assignments)
}

// ignoreIntruders keeps pods that could not disturb a running gang from doing so at its next attempt.
func (r *run) ignoreIntruders() {
	owners := r.liveOwners()
	if r.rec.Attempt > 0 && len(owners) > 0 && len(owners) == len(r.rec.State.Owners) && !slices.ContainsFunc(owners, func(o *workload.Owner) bool { return o.Superseded }) {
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
func (r *run) assemble() ([]place.Assignment, bool) {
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
	r.rec.Demand = totalDemand(list.assignments)
	if !r.enough(list.assignments) {
		r.reportMissing(list.assignments)
		return nil, false
	}
	if err := r.rehearseWiring(list.assignments); err != nil {
		r.hold(gang.Invalid, gang.ReasonListTooLong, "%v", err)
		return nil, false
	}
	return list.assignments, true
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

func (r *run) reportMissing(assignments []place.Assignment) {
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
	r.hold(gang.Assembling, reason, "%d of %d pods exist: missing %s", len(assignments), r.rec.Size, missing(r.spec, r.rec.Size, assignments))
}

func (r *run) foreignGate(assignments []place.Assignment) bool {
	i := slices.IndexFunc(assignments, func(a place.Assignment) bool { return r.byUID[a.Pod].OtherGate != "" })
	if i >= 0 {
		r.hold(gang.Assembling, gang.ReasonForeignGate, "pod %s is held by the scheduling gate %s", r.byUID[assignments[i].Pod].Name, r.byUID[assignments[i].Pod].OtherGate)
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
func (r *run) followQueue(assignments []place.Assignment) {
	switch {
	case r.Plan != nil && r.Plan.Stage == Assembled && r.planMatches(assignments):
		r.start()
	case r.Plan != nil:
		r.out.InTransit = true
	case r.Backoff.Message != "":
		r.hold(gang.Queued, r.Backoff.Reason, "%s", r.Backoff.Message)
	case r.Wait != nil:
		r.hold(gang.Queued, r.Wait.Reason, "%s", r.Wait.Message)
		r.rec.Position, r.rec.NextStart = r.Wait.Position, r.Wait.Estimate.Round(time.Minute)
		r.expose(assignments)
	default:
		r.out.InTransit = true
	}
}

// planMatches reports whether every planned member still has the rank that it was planned with.
func (r *run) planMatches(assignments []place.Assignment) bool {
	return !slices.ContainsFunc(r.Plan.Assignments, func(planned place.Assignment) bool {
		i, found := slices.BinarySearchFunc(assignments, planned, place.ByRank)
		return !found || assignments[i].Pod != planned.Pod
	})
}

// expose shows a gang that lacks room to the cluster's autoscaler, which acts only on Unschedulable pods.
func (r *run) expose(assignments []place.Assignment) {
	lacksRoom := r.rec.Reason == gang.ReasonNoRoom || r.rec.Reason == gang.ReasonNeverFits || r.rec.Reason == gang.ReasonBehindOthers
	if r.AutoscalerDelay == 0 || !lacksRoom || !r.after(r.AutoscalerDelay) {
		return
	}
	for _, a := range assignments {
		if m := r.byUID[a.Pod]; m.Gated {
			r.out.Pods.Expose = append(r.out.Pods.Expose, m)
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

func totalDemand(assignments []place.Assignment) corev1.ResourceList {
	var total place.Resources
	for _, a := range assignments {
		total = total.Add(a.Demand.Resources)
	}
	return total.List()
}
