package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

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
