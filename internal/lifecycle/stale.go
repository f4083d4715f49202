package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// awaitStalePods keeps a run from publishing values while a pod of an earlier one could start with them.
// Both read one record, so that pod would join the new master under a rank that is taken.
func (d *decider) awaitStalePods() {
	stale := slices.DeleteFunc(slices.Clone(d.Members), func(m *member.Member) bool { return !d.isStale(m) })
	d.waitIn(gang.Assembling, gang.ReasonEarlierRun, "pod %s of an earlier run has not been deleted yet", stale[0].Name)
	// That is the garbage collector's work, but it can miss an owner's deletion.
	if !d.waitUntil(d.inPhase(d.TerminationTimeout)) {
		d.out.Pods.Delete = append(d.out.Pods.Delete, stale...)
	}
}

// isStale is true of a deleted owner's pod, bound or not, as its Binding may be under way.
// A pod that was orphaned on purpose counts only if it has not started, and now never can.
func (v *view) isStale(m *member.Member) bool {
	if m.Terminal || m.Deleted || m.Gone {
		return false
	}
	return v.gone(m.Owner) || (m.Rank != gang.NoIndex && m.Run != v.rec.State.Run && !m.Started)
}
