package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// recordLife is how long the record of an ended run outlives its last pod, without ttl.
const recordLife = 24 * time.Hour

// cleanUp frees the room of an ended run, and in the end forgets it.
func (d *decider) cleanUp() {
	d.resumeJobs()
	d.nameCulprit()
	ttl := d.rec.State.Policy.TTL
	expired := ttl != nil && !d.waitUntil(d.inPhase(*ttl))
	sweep := expired || d.sweeps()

	var running []*member.Member
	for _, m := range d.bound {
		switch {
		case !m.Occupies():
			// A Job counts its finished pods, and must have done so before they go.
			if owner := d.Owners[m.Owner.UID]; sweep && !m.Deleted && (owner == nil || !workload.IsBatch(m.Owner) || owner.Finished) {
				d.out.Pods.Delete = append(d.out.Pods.Delete, m)
			}
		case !m.Deleted && workload.IsBatch(m.Owner) && d.decided(m.Owner) && d.waitUntil(d.inPhase(d.TerminationTimeout)):
			// That Job deletes what still runs. This pod may have ended unseen, and its log would be lost.
		default:
			running = append(running, m)
		}
	}
	keepsAll := d.cleanup() == gang.CleanupNone
	d.stop(running, d.rec.State.Since, func(m *member.Member) bool {
		return !sweep && (keepsAll || m.HasFinished() || d.rec.History.Keeps(m.UID))
	})
	d.dropUnbound(sweep)
	d.forget(expired)
}

// sweeps reports whether cleanup asks for finished pods to go too.
func (v *view) sweeps() bool {
	switch v.cleanup() {
	case gang.CleanupAll:
		return true
	case gang.CleanupOnSuccess:
		return v.rec.Phase == gang.Succeeded
	case gang.CleanupOnFailure:
		return v.rec.Phase == gang.Failed
	}
	return false
}

func (v *view) cleanup() gang.Cleanup {
	if i := slices.IndexFunc(v.bound, func(m *member.Member) bool { return m.Spec != nil }); i >= 0 {
		return v.bound[i].Spec.Cleanup
	}
	if i := slices.IndexFunc(v.waiting, func(m *member.Member) bool { return m.Spec != nil && v.leftUnbound(m) }); i >= 0 {
		return v.waiting[i].Spec.Cleanup
	}
	return gang.CleanupRunning
}

// noteUnbound names the bare pods that were released with this run and never bound. Nothing else tells them from the next run's.
func (d *decider) noteUnbound() {
	var unbound []types.UID
	for _, m := range d.waiting {
		if m.Bare() && !m.Gated {
			unbound = append(unbound, m.UID)
		}
	}
	slices.Sort(unbound)
	d.rec.State.Unbound = unbound
}

func (v *view) leftUnbound(m *member.Member) bool {
	_, found := slices.BinarySearch(v.rec.State.Unbound, m.UID)
	return found
}

// dropUnbound deletes those pods. Owned ones are left to their owner, which would only make them again.
func (d *decider) dropUnbound(sweep bool) {
	if d.cleanup() == gang.CleanupNone && !sweep {
		return
	}
	for _, m := range d.waiting {
		if d.leftUnbound(m) {
			d.out.Pods.Delete = append(d.out.Pods.Delete, m)
		}
	}
}

// woundUp reports whether nothing is left to do for an ended run but to wait.
func (v *view) woundUp() bool {
	return len(v.undecidedJobs()) == 0 &&
		!slices.ContainsFunc(v.bound, func(m *member.Member) bool { return m.Occupies() && !m.Deleted && !v.gone(m.Owner) })
}

// forget drops the record when its time is up, or its owners have gone. While the owner's new pods wait,
// the record stays: it is what keeps a failed service from starting again.
func (d *decider) forget(expired bool) {
	state := &d.rec.State
	if len(d.bound) > 0 || !d.woundUp() || slices.ContainsFunc(d.waiting, d.ownedByRun) {
		state.Emptied = time.Time{}
		return
	}
	if state.Emptied.IsZero() {
		state.Emptied = d.Now
	}
	if expired || d.ownersGone() || (state.Policy.TTL == nil && !d.waitUntil(state.Emptied.Add(recordLife))) {
		d.rec = nil
	}
}
