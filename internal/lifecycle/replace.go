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

// replaces declares lost ranks vacant, if the gang can carry on without a restart.
func (r *run) replaces(losses []*loss) bool {
	if r.rec.State.Policy.OnFailure != gang.Replace || r.rec.Phase != gang.Running || r.spec == nil {
		return false
	}
	layout := r.spec.Layout(r.rec.Size)
	if slices.ContainsFunc(losses, func(l *loss) bool {
		role, _ := layout.At(l.rank)
		return l.rank == 0 || wire.Listed(r.spec, role)
	}) {
		return false
	}
	first := r.failureOf(losses[0])
	if r.spec.Elastic() {
		if len(r.expected())+len(r.rec.State.Done)-len(losses) < r.spec.MinSize {
			return false
		}
	} else if !losses[0].fault.Infrastructure() && !r.spend(first) {
		return false
	}
	r.rec.Failure = first
	r.suspect(first.Node)
	r.rec.State.RetryAt = r.Now.Add(r.backOff())
	for _, l := range losses {
		vacancy := gang.Vacancy{Rank: l.rank, Since: r.Now}
		if l.pod != nil {
			vacancy.Lost = l.pod.UID
		}
		r.rec.State.Vacancies = append(r.rec.State.Vacancies, vacancy)
	}
	return true
}

func (r *run) vacancy(rank int) *gang.Vacancy {
	vacancies := r.rec.State.Vacancies
	if i := slices.IndexFunc(vacancies, func(v gang.Vacancy) bool { return v.Rank == rank }); i >= 0 {
		return &vacancies[i]
	}
	return nil
}

// fillVacancies closes those whose replacement has started, or has already failed in its turn.
func (r *run) fillVacancies() {
	r.rec.State.Vacancies = slices.DeleteFunc(r.rec.State.Vacancies, func(v gang.Vacancy) bool {
		m := r.current[v.Rank]
		return m != nil && m.UID != v.Lost && (m.Fault == nil && m.Started || m.Fault != nil && !m.Created.Before(v.Since.Truncate(time.Second)))
	})
}

// vacanciesExpire clears lost pods out of the way and bounds the wait for their
// replacements. It reports whether that ended the attempt.
func (r *run) vacanciesExpire() bool {
	elastic := r.spec != nil && r.spec.Elastic()
	for _, v := range slices.Clone(r.rec.State.Vacancies) {
		m := r.current[v.Rank]
		if m != nil && m.UID != v.Lost && m.Fault == nil {
			switch {
			case !r.passed(v.Since.Add(r.ReplaceTimeout + r.StartTimeout)):
			case elastic:
				r.rec.Failure, r.out.Pods.Delete = r.failureOf(r.lateStart(m)), append(r.out.Pods.Delete, m)
			default:
				r.suffer(r.failureOf(r.lateStart(m)), false)
				return true
			}
			continue
		}
		if m != nil && m.Occupies() && !m.Deleted {
			r.out.Pods.Delete = append(r.out.Pods.Delete, m)
		}
		stuck := m != nil && m.Occupies() && r.lost(m.Node) && r.passed(v.Since.Add(r.TerminationTimeout))
		expired := !v.Fenced && r.Plan == nil && r.passed(v.Since.Add(r.ReplaceTimeout)) && r.passed(r.rec.State.RetryAt.Add(time.Minute))
		switch {
		case elastic && stuck:
			r.vacancy(v.Rank).Fenced = true
			r.unassign(v.Rank)
			r.givesUpOn(m, v.Since)
		case elastic && expired:
			r.dropRank(v.Rank)
		case stuck:
			// The old pod may still run, so its rank can only be given out in a new attempt.
			r.suffer(r.failureOf(&loss{v.Rank, m, r.nodeLoss(m.Node)}), true)
			return true
		case expired:
			r.suffer(r.gangFailure(gang.ReasonReplaceTimeout, "no pod took rank %d within %s", v.Rank, r.ReplaceTimeout), true)
			r.releaseRoom()
			return true
		}
	}
	return false
}

// admitNewcomers gives free ranks to waiting pods, and says how the running gang stands.
func (r *run) admitNewcomers() {
	reference := r.reference()
	if reference == nil {
		return
	}
	holders := map[int]*member.Member{}
	for rank, m := range r.current {
		if m.Fault == nil && !r.written(m) {
			holders[rank] = m
		}
	}
	list := r.enlist(reference, holders)
	r.describeRunning(list.objection)
	r.join(slices.DeleteFunc(list.assignments, func(a place.Assignment) bool { return r.byUID[a.Pod].OtherGate != "" || !r.isFree(a.Rank) }), true)
}

// isFree reports whether a rank may be taken: never while its last pod could still be running.
func (r *run) isFree(rank int) bool {
	if m := r.current[rank]; (m != nil && m.Occupies()) || r.isDone(rank) {
		return false
	}
	if v := r.vacancy(rank); v != nil {
		return !v.Fenced && r.passed(r.rec.State.RetryAt)
	}
	return r.spec.Elastic() && len(r.rec.State.Done) == 0
}

func (r *run) describeRunning(objection *objection) {
	var vacant []int
	for _, v := range r.rec.State.Vacancies {
		if joining := v.Lost == "" && r.current[v.Rank] != nil; !v.Fenced && !joining {
			vacant = append(vacant, v.Rank)
		}
	}
	slices.Sort(vacant)
	switch {
	case len(vacant) > 0 && r.rec.Failure != nil:
		r.enter(gang.Running, gang.ReasonReplacing, "waiting for a pod to take %s: %s", rankList(vacant), r.rec.Failure.Message)
	case objection != nil:
		r.enter(gang.Running, objection.reason, "%s; the running pods carry on", objection.message)
	default:
		message := fmt.Sprintf("%d of %d pods are running", len(r.expected())+len(r.rec.State.Done), r.rec.Size)
		reason := gang.ReasonStarted
		if r.spec.Elastic() && (r.rec.Reason != gang.ReasonStarted || r.rec.Message != message) {
			reason = gang.ReasonResized
		}
		r.enter(gang.Running, reason, "%s", message)
	}
}
