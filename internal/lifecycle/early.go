package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// recountInterval is how often the record of a gang that starts early says how many of its pods exist.
const recountInterval = time.Second

// wantEarly asks for room for a gang that still lacks pods, if one of them is on its way through
// kube-scheduler already. No pod is bound on such a plan until the whole gang has asked as usual.
func (d *decider) wantEarly() {
	i := slices.IndexFunc(d.waiting, func(m *member.Member) bool { return m.Untried })
	if i < 0 || d.rec.Attempt > 0 || d.rec.Phase != gang.Assembling || d.lacksVolumes() {
		return
	}
	typical := d.waiting[i]
	if slices.ContainsFunc(d.waiting, func(m *member.Member) bool { return !m.IsLike(typical) }) || slices.ContainsFunc(d.Members, d.isStale) {
		return
	}
	d.out.Usage.Want = EarlyWant(typical, d.rec.Size)
	if d.out.Usage.Want.Since = d.rec.State.QueuedSince(); d.Plan != nil {
		d.waitUntil(d.Now.Add(recountInterval))
	}
}

// EarlyWant is that of a gang whose members will all be like one pod.
func EarlyWant(typical *member.Member, size int) *Want {
	w := &Want{Spec: typical.Spec, Typical: typical, Assignments: make([]place.Assignment, size)}
	for rank := range w.Assignments {
		w.Assignments[rank] = place.Assignment{Rank: rank, Demand: typical.Demand, Pod: place.LatePod(rank)}
	}
	return w
}
