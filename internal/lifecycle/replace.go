package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/wire"
)

// canReplace reports whether the gang can carry on without some ranks until new pods take them.
func (v *view) canReplace(losses []*loss) bool {
	if v.rec.State.Policy.OnFailure != gang.Replace || v.rec.Phase != gang.Running || v.spec == nil {
		return false
	}
	layout := v.spec.Layout(v.rec.Size)
	essential := func(l *loss) bool {
		role, _ := layout.At(l.rank)
		return l.rank == 0 || wire.Listed(v.spec, role)
	}
	switch {
	case slices.ContainsFunc(losses, essential):
		return false
	case v.spec.Elastic() && v.present()-len(losses) < v.spec.MinSize:
		return false
	}
	return v.isFreeToReplace(losses[0]) || v.hasRestartsLeft()
}

// isFreeToReplace is isExcused for a gang that carries on. An elastic one is meant to have pods taken away.
func (v *view) isFreeToReplace(l *loss) bool {
	return v.isExcused(l) || v.spec.Elastic() && l.fault.Reason == gang.ReasonMemberDeleted
}

// vacate declares lost ranks vacant.
func (d *decider) vacate(losses []*loss) {
	f := d.failureOf(losses[0])
	if d.rec.State.RetryAt = d.Now.Add(d.noteFailure(f, d.isFreeToReplace(losses[0]))); f.Reason == gang.ReasonMemberFailed {
		d.noteEnding(f)
	}
	d.addVacancies(losses, f.Spent)
}

func (d *decider) addVacancies(losses []*loss, spent bool) {
	for _, l := range losses {
		vacancy := gang.Vacancy{Rank: l.rank, Since: d.Now, Spent: spent}
		if l.pod != nil {
			vacancy.Lost = l.pod.UID
		}
		d.rec.State.Vacancies = append(d.rec.State.Vacancies, vacancy)
	}
}

func (v *view) vacancy(rank int) *gang.Vacancy {
	vacancies := v.rec.State.Vacancies
	if i := slices.IndexFunc(vacancies, func(vacancy gang.Vacancy) bool { return vacancy.Rank == rank }); i >= 0 {
		return &vacancies[i]
	}
	return nil
}

// fillVacancies closes those whose replacement has started, or has already failed in its turn.
func (d *decider) fillVacancies() {
	d.rec.State.Vacancies = slices.DeleteFunc(d.rec.State.Vacancies, func(vacancy gang.Vacancy) bool {
		m := d.current[vacancy.Rank]
		return m != nil && m.UID != vacancy.Lost && (m.Fault == nil && m.Started || m.Fault != nil && !m.Created.Before(vacancy.Since.Truncate(time.Second)))
	})
}

// expireVacancies clears lost pods out of the way, and bounds the wait for their replacements.
func (d *decider) expireVacancies() {
	elastic := d.spec != nil && d.spec.Elastic()
	starved := d.Quota.Held != "" && d.lacksPods()
	for _, vacancy := range slices.Clone(d.rec.State.Vacancies) {
		m := d.current[vacancy.Rank]
		if m != nil && m.UID != vacancy.Lost && m.Fault == nil {
			switch {
			case d.waitForStart(m, vacancy.Since.Add(d.ReplaceTimeout)):
			case elastic:
				d.rec.Failure, d.out.Pods.Delete = d.failureOf(d.lateStart(m)), append(d.out.Pods.Delete, m)
			default:
				d.failToStart(m)
				return
			}
			continue
		}
		if m != nil && m.Occupies() && !m.Deleted {
			d.out.Pods.Delete = append(d.out.Pods.Delete, m)
		}
		stuck := m != nil && m.Occupies() && d.lost(m.Node) && !d.waitUntil(vacancy.Since.Add(d.TerminationTimeout))
		expired := !vacancy.Fenced && d.Plan == nil && !d.waitUntil(vacancy.Since.Add(d.ReplaceTimeout)) && !d.waitUntil(d.rec.State.RetryAt.Add(time.Minute))
		if !vacancy.Fenced && d.lacksPods() && (m == nil || !m.Occupies()) {
			d.watchQuota(vacancy.Since)
		}
		switch {
		case elastic && stuck:
			d.vacancy(vacancy.Rank).Fenced = true
			d.unassign(vacancy.Rank)
			d.waitForExit(m, vacancy.Since)
		case elastic && (expired || starved):
			d.dropRank(vacancy.Rank)
		case stuck:
			// The old pod may still run, so its rank can only be given out in a new attempt.
			d.handleFailure(d.failureOf(&loss{vacancy.Rank, m, d.nodeLoss(m.Node)}), true)
			return
		case expired:
			d.handleFailure(d.gangFailure(gang.ReasonReplaceTimeout, "no pod took rank %d within %s", vacancy.Rank, d.ReplaceTimeout), true)
			d.releaseRoom()
			return
		case starved:
			d.handleFailure(d.gangFailure(gang.ReasonReplaceTimeout, "no pod can take rank %d: other pods hold the ResourceQuota %s", vacancy.Rank, d.Quota.Held), true)
			d.releaseRoom()
			return
		}
	}
}

// admitNewcomers gives free ranks to waiting pods, and says how the running gang stands.
func (d *decider) admitNewcomers() {
	reference := d.reference()
	if reference == nil {
		return
	}
	holders := map[int]*member.Member{}
	for rank, m := range d.current {
		if m.Fault == nil && !d.written(m) {
			holders[rank] = m
		}
	}
	list := d.rankWaiting(reference, holders)
	d.waitUntil(d.rec.State.RetryAt)
	d.describeRunning(list.objection)
	d.join(slices.DeleteFunc(list.assignments, func(a place.Assignment) bool { return d.byUID[a.Pod].OtherGate != "" || !d.isFree(a.Rank) }), true)
}

// isFree reports whether a rank may be taken: never while its last pod could still be running.
func (v *view) isFree(rank int) bool {
	if m := v.current[rank]; (m != nil && m.Occupies()) || v.isDone(rank) {
		return false
	}
	if vacancy := v.vacancy(rank); vacancy != nil {
		return !vacancy.Fenced && v.reached(v.rec.State.RetryAt)
	}
	return v.spec.Operated || v.spec.Elastic() && len(v.rec.State.Done) == 0
}

func (d *decider) describeRunning(objection *objection) {
	var vacant []int
	for _, vacancy := range d.rec.State.Vacancies {
		if joining := vacancy.Lost == "" && d.current[vacancy.Rank] != nil; !vacancy.Fenced && !joining {
			vacant = append(vacant, vacancy.Rank)
		}
	}
	slices.Sort(vacant)
	switch {
	case len(vacant) > 0 && d.rec.Failure != nil:
		d.enter(gang.Running, gang.ReasonReplacing, "waiting for a pod to take %s: %s", rankList(vacant), d.rec.Failure.Message)
	case objection != nil:
		d.enter(gang.Running, objection.reason, "%s; the running pods carry on", objection.message)
	case d.finishing() != nil:
		d.describeFinishing(d.finishing())
	default:
		message := fmt.Sprintf("%d of %d pods are running", d.present(), d.rec.Size)
		reason := gang.ReasonStarted
		if d.spec.Elastic() && (d.rec.Reason != gang.ReasonStarted || d.rec.Message != message) {
			reason = gang.ReasonResized
		}
		d.enter(gang.Running, reason, "%s", message)
	}
}
