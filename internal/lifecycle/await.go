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
func (d *decider) await() {
	d.replaceOutdated()
	if d.isOperated() {
		d.noteOperatorsSuccesses()
	}
	if d.ownerEnded() {
		d.followOwner()
		return
	}
	if cleared := d.tearDown(); !cleared || d.waitForRival() {
		return
	}
	if d.isOutOfTime() {
		if d.timeOut(); d.rec.Phase.Ended() {
			return
		}
	}
	d.resumeJobs()
	d.ignoreForeignPods()
	switch suspended, unable := d.suspendedJob(), d.jobThatCannotRerun(); {
	case suspended != nil:
		d.waitIn(gang.Assembling, gang.ReasonSuspended, "%s is suspended, and not by Muster", suspended.Title())
	case unable != nil:
		d.fail(d.gangFailure(gang.ReasonOwnerFailed, "%s cannot restart: %d of its pods succeeded, and it never reruns those", unable.Title(), unable.SucceededPods), "")
	case len(d.waiting) == 0:
		d.awaitPods()
	default:
		if assignments, ok := d.assemble(); ok {
			d.enqueue(assignments)
		}
	}
}

// enqueue asks for room for a gang that is complete, unless it could not use any.
func (d *decider) enqueue(assignments []place.Assignment) {
	open, next := d.window()
	d.waitUntil(next)
	switch gated, devices := d.otherwiseGated(assignments), d.missingDevices(assignments); {
	case slices.ContainsFunc(d.Members, d.isStale):
		d.awaitStalePods()
	case gated != nil:
		d.waitIn(gang.Assembling, gang.ReasonForeignGate, "pod %s is held by the scheduling gate %s", gated.Name, gated.OtherGate)
	case d.lacksVolumes():
		d.awaitVolumes()
	case devices.Missing != "":
		d.awaitClaims(devices)
	case !open:
		d.waitIn(gang.Queued, gang.ReasonOutsideWindow, "the next window starts at %s", next.UTC().Format(time.RFC3339))
		d.rec.NextStart = next
	default:
		d.out.Usage.Want = &Want{
			Spec: d.spec, Assignments: assignments, Late: d.standIns(assignments), Min: d.spec.MinSize, Since: d.rec.State.QueuedSince(), Avoid: d.nodesToAvoid(),
			Earlier: d.Earlier, Later: d.Later,
		}
		d.followQueue(assignments)
	}
}

// ignoreForeignPods keeps pods that could not disturb a running gang from doing so at its next attempt.
func (d *decider) ignoreForeignPods() {
	owners := d.liveOwners()
	if d.rec.Attempt > 0 && len(owners) > 0 && len(owners) == len(d.rec.State.Owners) && !slices.ContainsFunc(owners, d.isRetiring) {
		d.waiting = slices.DeleteFunc(d.waiting, func(m *member.Member) bool { return !slices.Contains(owners, d.Owners[m.Owner.UID]) })
	}
}

// awaitPods handles a run that has no waiting pod at all.
func (d *decider) awaitPods() {
	owners := d.liveOwners()
	retired := slices.ContainsFunc(owners, d.retiredWith) || slices.ContainsFunc(owners, isUnwanted)
	switch {
	case !retired && d.waitForNewPods():
	case (retired || len(owners) == 0) && len(d.outdated) == 0:
		d.rec = nil
	default:
		d.waitIn(gang.Assembling, gang.ReasonMembersMissing, "no pod of the current revision exists")
		d.keepReservation()
	}
}

// waitForNewPods lets a restarting gang keep its room for a while, for pods that are to come.
// If other pods have taken its quota they cannot, and those may be waiting for that very room.
func (d *decider) waitForNewPods() (waiting bool) {
	switch {
	case d.rec.Phase != gang.Restarting || !d.waitUntil(d.rec.State.RetryAt.Add(d.ReplaceTimeout)):
		return false
	case d.Quota.Held != "":
		d.waitIn(gang.Assembling, gang.ReasonMembersMissing, "it gave up its room: other pods hold the ResourceQuota %s, so its own cannot be created", d.Quota.Held)
	default:
		d.watchQuota(d.rec.State.RetryAt)
	}
	return true
}

// keepReservation does the same for a head that has lost a pod.
func (d *decider) keepReservation() {
	if d.Head && d.ownersCanFill() && d.Quota.Held == "" && !d.out.Contended && d.waitUntil(d.inPhase(d.ReplaceTimeout)) {
		d.out.Usage.AwaitsPods = true
		d.watchQuota(d.rec.State.Since)
	}
}

// ownersCanFill reports whether the gang's owners mean to have all of its pods.
func (v *view) ownersCanFill() bool { return v.podsOwed()+len(v.rec.State.Done) >= v.rec.Size }

// watchQuota asks who holds the gang's quota, once the pods that were due at some time are late.
func (d *decider) watchQuota(due time.Time) {
	if !d.waitUntil(due.Add(settleTime)) {
		d.out.Starved = true
		d.waitUntil(d.Now.Add(ContentionRecheck))
	}
}

// assemble ranks the waiting pods, and reports whether they make a gang.
func (d *decider) assemble() ([]place.Assignment, bool) {
	reference := d.waiting[0]
	if reference.Spec == nil {
		d.waitIn(gang.Invalid, gang.ReasonBadSetting, "pod %s: %s", reference.Name, reference.Problem)
		return nil, false
	}
	d.spec = reference.Spec
	d.rec.State.Owners = slices.DeleteFunc(d.rec.State.Owners, d.gone)
	for _, m := range d.waiting {
		d.noteOwner(m)
	}
	d.adoptPolicy(d.waiting)
	if !d.settleSize(reference) {
		return nil, false
	}
	list := d.rankWaiting(reference, nil)
	if list.objection != nil {
		d.waitIn(gang.Invalid, list.objection.reason, "%s", list.objection.message)
		return nil, false
	}
	list.assignments = d.withLate(slices.DeleteFunc(list.assignments, func(a place.Assignment) bool { return a.Rank >= d.startSize() }))
	if d.rec.Attempt == 0 || d.enough(list.assignments) {
		d.rec.Demand = totalDemand(list.assignments)
	}
	if !d.enough(list.assignments) {
		d.reportMissing(list.assignments)
		d.wantEarly()
		if d.spec.Elastic() {
			d.waitUntil(d.settled())
		}
		return nil, false
	}
	if err := d.rehearseWiring(list.assignments); err != nil {
		d.waitIn(gang.Invalid, gang.ReasonListTooLong, "%v", err)
		return nil, false
	}
	return list.assignments, true
}

// settleSize checks what the webhook could not, because the size may be the owner's.
func (d *decider) settleSize(reference *member.Member) bool {
	size, known := d.sizeFor(reference)
	switch hosts := len(d.spec.Hosts); {
	case d.isOperated() && d.operator().Problem != "":
		d.waitIn(gang.Invalid, gang.ReasonBadSetting, "%s: %s", d.operator().Title(), d.operator().Problem)
	case !known:
		d.waitIn(gang.Invalid, gang.ReasonBadSetting, "pod %s needs %s: it has no Job, StatefulSet or Deployment to take it from", reference.Name, gang.KeySize)
	case size > gang.MaxSize:
		d.waitIn(gang.Invalid, gang.ReasonBadSetting, "the gang has %d members, and the limit is %d", size, gang.MaxSize)
	case hosts > 0 && hosts != size:
		d.waitIn(gang.Invalid, gang.ReasonBadSetting, "%s places %d ranks, but the gang has %d", gang.KeyHosts, hosts, size)
	case d.spec.MinSize > size:
		d.waitIn(gang.Invalid, gang.ReasonBadSetting, "%s is %d, but the gang has only %d members", gang.KeyMinSize, d.spec.MinSize, size)
	default:
		d.rec.Size = size
		return true
	}
	return false
}

func (d *decider) reportMissing(assignments []place.Assignment) {
	if d.waitForNewPods() {
		return
	}
	reason := gang.ReasonMembersMissing
	if d.rec.Phase == gang.Assembling && !d.waitUntil(d.inPhase(d.spec.AssembleTimeout)) {
		reason = gang.ReasonAssembleTimeout
	}
	if d.rec.Phase == gang.Assembling && (reason == gang.ReasonAssembleTimeout || d.QuotaLost) {
		d.out.Contended = true
		d.waitUntil(d.Now.Add(ContentionRecheck))
		if d.Rival != "" && canYield(d.rec) {
			d.giveWay()
			return
		}
	}
	done := d.rec.State.Done
	d.waitIn(gang.Assembling, reason, "%d of %d pods exist: missing %s", len(assignments)+len(done), d.rec.Size, missing(d.spec, d.rec.Size, assignments, done))
	d.keepReservation()
}

// otherwiseGated is a member that a gate other than Muster's holds, or nil.
func (v *view) otherwiseGated(assignments []place.Assignment) *member.Member {
	for _, a := range assignments {
		if m := v.byUID[a.Pod]; m.OtherGate != "" {
			return m
		}
	}
	return nil
}

// followQueue acts on the answer to the gang's want, if there is one yet.
func (d *decider) followQueue(assignments []place.Assignment) {
	switch {
	case d.atBarrier(assignments):
		d.start()
	case d.Plan != nil && d.Volumes.Reason != "" && d.rec.Phase != gang.Restarting:
		d.waitIn(gang.Queued, d.Volumes.Reason, "%s", d.Volumes.Message)
	case d.Plan != nil:
		d.out.InTransit = true
	case d.Backoff.Message != "":
		d.waitIn(gang.Queued, d.Backoff.Reason, "%s", d.Backoff.Message)
	case d.Wait != nil:
		d.waitIn(gang.Queued, d.Wait.Reason, "%s", d.Wait.Message)
		if d.Wait.Position <= gang.Front {
			d.rec.Position, d.rec.NextStart, d.rec.State.Guessed = d.Wait.Position, d.Wait.Estimate.Round(time.Minute), d.Wait.Guessed
		}
		d.expose(assignments)
	default:
		d.out.InTransit = true
	}
}

// atBarrier reports whether every planned member waits at the barrier, and still has the rank that it was planned with.
func (v *view) atBarrier(assignments []place.Assignment) bool {
	return v.Plan != nil && len(v.Plan.Assignments) > 0 && !slices.ContainsFunc(v.Plan.Assignments, func(planned place.Assignment) bool {
		i, found := slices.BinarySearchFunc(assignments, planned, place.ByRank)
		return !found || assignments[i].Pod != planned.Pod
	})
}

// expose shows a gang that lacks room to the cluster's autoscaler, which acts only on Unschedulable pods.
func (d *decider) expose(assignments []place.Assignment) {
	if d.AutoscalerDelay == 0 || !d.Wait.AsksForNodes || d.waitUntil(d.inPhase(d.AutoscalerDelay)) {
		return
	}
	for _, a := range assignments {
		if m := d.byUID[a.Pod]; m.Gated {
			d.out.Pods.Expose = append(d.out.Pods.Expose, m)
		}
	}
}

func (d *decider) unnominate() {
	if d.Plan != nil {
		return
	}
	for _, m := range d.waiting {
		if m.Nominated != "" {
			d.out.Pods.Unnominate = append(d.out.Pods.Unnominate, m)
		}
	}
}

func totalDemand(assignments []place.Assignment) corev1.ResourceList {
	var total place.Resources
	for _, a := range assignments {
		total = total.Add(a.Demand.Resources)
	}
	return total.Named().List()
}
