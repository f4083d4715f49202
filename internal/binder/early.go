package binder

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// An early start has its plan before the gang has all its pods. Each pod that comes takes the
// place of a stand-in, and goes as far as the barrier. That stays shut until Complete.

// earlyPatience is how long such a start holds its room for the next pod.
const earlyPatience = 2 * time.Second

// IsEarly is true until Complete.
func (b *Binder) IsEarly() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.early
}

func (b *Binder) lacksPods() bool { return b.early && len(b.byUID) < len(b.pods) }

// Join gives new members their places in an early start. One that is unlike the rest, or has no
// place, ends the start. It reports whether these were the last.
func (b *Binder) Join(members ...*member.Member) (last bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range members {
		if !b.early || b.ended() || b.byUID[m.UID] != nil || !m.Waits() {
			continue
		}
		// A pod without an index gets its rank only once all exist.
		i := len(b.byUID)
		if m.Index >= 0 {
			i = m.Index % len(b.pods)
		}
		if i == len(b.pods) || !b.pods[i].IsLate() || !m.IsLike(b.plan.Typical) || !b.env.Cache.Transfer(b.plan.Gang, b.pods[i].Pod, m.UID) {
			b.abort(Result{Err: ErrWithdrawn})
			return false
		}
		p := b.pods[i]
		p.Pod, p.ungate = m.UID, true
		b.byUID[m.UID], b.progressed = p, b.env.Clock.Now()
		last = !b.lacksPods()
	}
	return last
}

// Complete makes an early start an ordinary one, if its pods are those of the complete gang. They get their ranks here.
func (b *Binder) Complete(members []place.Assignment) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.early || b.ended() || len(members) != len(b.pods) {
		return
	}
	ranked, assignments := make([]*pod, len(members)), slices.Clone(members)
	for i, a := range members {
		if ranked[i] = b.byUID[a.Pod]; ranked[i] == nil {
			return
		}
		assignments[i].Node = ranked[i].Node
	}
	if !b.env.Cache.Assume(b.plan.Gang, assignments, nil) {
		return
	}
	for i, p := range ranked {
		p.Rank, p.Demand = members[i].Rank, members[i].Demand
	}
	b.pods, b.early = ranked, false
	b.assemble()
}
