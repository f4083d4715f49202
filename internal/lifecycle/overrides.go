package lifecycle

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// followOverrides keeps the limit and the priority of a gang that holds room up to date with its owners' annotations.
func (d *decider) followOverrides() {
	if d.rec == nil || d.rec.State.Started.IsZero() || d.rec.Phase.Ended() || d.spec == nil {
		return
	}
	if members := slices.DeleteFunc(slices.Clone(d.bound), func(m *member.Member) bool { return d.current[m.Rank] != m }); len(members) > 0 {
		d.override(members)
	}
}

// override takes the lowest limit that an owner sets, and the lowest priority of any member, by its owner or else by itself.
func (d *decider) override(members []*member.Member) {
	state, limit, priority := &d.rec.State, time.Duration(0), int32(math.MaxInt32)
	for _, m := range members {
		var o gang.Overrides
		if owner := d.Owners[m.Owner.UID]; owner != nil {
			o = owner.Overrides
		}
		value, known := d.Priorities[o.PriorityClass]
		if !known {
			value = m.Priority
		}
		limit, priority = min(cmp.Or(limit, o.MaxRuntime), cmp.Or(o.MaxRuntime, limit)), min(priority, value)
	}
	last := state.Override
	dormant := limit != 0 && !state.Started.IsZero() && (last == nil || last.Dormant && last.MaxRuntime == limit)
	if state.Override = (&gang.Override{MaxRuntime: limit, Dormant: dormant}); dormant {
		limit = 0
	}
	state.Policy.MaxRuntime, state.Policy.Priority = cmp.Or(limit, d.spec.MaxRuntime), priority
}
