package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// awaitsRemnants keeps a run from publishing values while a pod of an earlier one could start with them.
// Both read one record, so that pod would join the new master under a rank that is taken.
func (r *run) awaitsRemnants() bool {
	i := slices.IndexFunc(r.Members, r.isRemnant)
	if i < 0 {
		return false
	}
	r.hold(gang.Assembling, gang.ReasonEarlierRun, "pod %s of an earlier run has not been deleted yet", r.Members[i].Name)
	// That is the garbage collector's work, but it can miss an owner's deletion.
	if r.after(r.TerminationTimeout) {
		for _, m := range r.Members {
			if r.isRemnant(m) {
				r.out.Pods.Delete = append(r.out.Pods.Delete, m)
			}
		}
	}
	return true
}

// isRemnant is true of a deleted owner's pod, bound or not, as its Binding may be under way.
// A pod that was orphaned on purpose counts only if it has not started, and now never can.
func (r *run) isRemnant(m *member.Member) bool {
	if m.Terminal || m.Deleted || m.Gone {
		return false
	}
	return r.gone(m.Owner) || (m.Rank != gang.NoIndex && m.Run != r.rec.State.Run && !m.Started)
}
