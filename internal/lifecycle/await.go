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

// otherwiseGated is a member that a gate other than Muster's holds, or nil.
func (v *view) otherwiseGated(assignments []place.Assignment) *member.Member {
	for _, a := range assignments {
		if m := v.byUID[a.Pod]; m.OtherGate != "" {
			return m
		}
	}
	return nil
}

func totalDemand(assignments []place.Assignment) corev1.ResourceList {
	var total place.Resources
	for _, a := range assignments {
		total = total.Add(a.Demand.Resources)
	}
	return total.Named().List()
}
