package lifecycle

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// logLimit is the most that a kubelet reports of a container.
const logLimit = 4096

// noteEnding adds to the history, and so chooses the pod whose log is kept.
func (d *decider) noteEnding(f *gang.Failure) {
	e := gang.Ending{Attempt: f.Attempt, Reason: f.Reason, Message: f.Message}
	m := d.byUID[f.UID]
	if e.Culprit = m != nil && f.HasCulprit(); e.Culprit {
		e.Container = f.Container
	} else if m = d.spokesman(); m == nil {
		return
	}
	if e.Container == "" && m.Spec != nil {
		e.Container = m.Spec.Counted[0]
	}
	e.Rank, e.Pod, e.UID = m.Rank, m.Name, m.UID
	d.rec.History = d.rec.History.With(e)
}

// spokesman is the member of the lowest rank among those most likely to leave a log, or nil.
func (v *view) spokesman() (best *member.Member) {
	doubts := func(m *member.Member) int {
		return slices.Index([]bool{!m.Deleted && !v.lost(m.Node) && m.Started, m.Log != "", !m.Gone && m.Started, true}, true)
	}
	for _, m := range v.current {
		if best == nil || cmp.Or(doubts(m)-doubts(best), m.Rank-best.Rank) < 0 {
			best = m
		}
	}
	return best
}

// noteLogs copies the end of a log to the history. The kubelet reports it when the container stops, which may be just before its pod goes.
func (d *decider) noteLogs() {
	if d.rec == nil {
		return
	}
	for i, e := range d.rec.History {
		if m := d.byUID[e.UID]; m != nil && e.Log == "" && m.Log != "" {
			d.rec.History = slices.Clone(d.rec.History)
			d.rec.History[i].Log = m.Log[max(len(m.Log)-logLimit, 0):]
		}
	}
}

// prunePods bounds the ended pods that a run collects. It keeps those of this attempt and the one before, and those that the history asks for.
func (d *decider) prunePods() {
	if d.rec == nil || d.rec.Phase.Ended() || d.isOperated() {
		return
	}
	for _, m := range d.bound {
		t := tallyOf(d.rec, m.Owner.UID)
		needed := m.Attempt == t.Attempt && t.Succeeded.Has(m.Rank)
		wanted := d.current[m.Rank] == m || m.Attempt == d.rec.Attempt-1 || d.rec.History.Keeps(m.UID)
		// A controller that Muster does not know may count its ended pods.
		if m.Terminal && !m.Deleted && d.Owners[m.Owner.UID] != nil && !needed && (!wanted || d.Quota.CountsEndedPods) {
			d.out.Pods.Delete = append(d.out.Pods.Delete, m)
		}
	}
}
