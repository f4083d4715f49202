package cache

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// Observation is a gang's pods and nodes at one moment, to be decided on.
type Observation struct {
	Key gang.Key
	// Members are ordered by age, and include those that have left the API since the last decision.
	Members []*member.Member
	Nodes   map[string]lifecycle.Node
	Budgets queue.Budgets

	departed int
	vacated  uint64
}

// Observe also gives the state of the nodes that the gang uses, and of those that some assignments name.
func (c *Cache) Observe(key gang.Key, assignments []place.Assignment) *Observation {
	o := &Observation{Key: key, Nodes: map[string]lifecycle.Node{}}
	defer func() { slices.SortFunc(o.Members, member.ByAge) }()
	c.mu.Lock()
	defer c.mu.Unlock()
	o.Budgets = c.budgets
	note := func(name string) {
		if n := c.nodes[name]; n != nil {
			o.Nodes[name] = n.state
		}
	}
	for _, a := range assignments {
		note(a.Node)
	}
	if e := c.gangs[key]; e != nil {
		o.Members = slices.AppendSeq(slices.Clone(e.departed), maps.Values(e.members))
		o.departed, o.vacated = len(e.departed), e.vacated
	}
	for _, m := range o.Members {
		note(m.Node)
	}
	return o
}

// SetUsage records what was decided on an observation, and retains the room that the decision lists.
// If a pod has given up its room since, the decision knows nothing of that room: what is retained
// then stays as it is until the next decision, and current is false.
func (c *Cache) SetUsage(o *Observation, usage *lifecycle.Usage) (current, roomChanged bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listener == nil {
		return false, false
	}
	e := c.edit(o.Key)
	defer c.prune(o.Key)
	old := e.usage
	e.usage, e.departed = usage, e.departed[min(o.departed, len(e.departed)):]
	roomChanged = old == nil || old.Holds != usage.Holds || !old.Ends.Equal(usage.Ends) || old.Spare != usage.Spare ||
		old.Minimum != usage.Minimum || old.Priority != usage.Priority || old.MaxRuntime != usage.MaxRuntime
	if o.vacated != e.vacated {
		return false, roomChanged
	}
	return true, c.retainOnly(e, usage.Retained) || roomChanged
}

// retainOnly makes the retained room that of a list, but for ranks whose room is counted already.
func (c *Cache) retainOnly(e *entry, list []place.Assignment) (freed bool) {
	if len(list)+len(e.retained) == 0 {
		return false
	}
	wanted := make(map[int]place.Assignment, len(list))
	for _, a := range list {
		wanted[a.Rank] = a
	}
	for _, a := range e.assumed {
		delete(wanted, a.Rank)
	}
	for _, m := range e.members {
		if m.Occupies() && m.Run == e.usage.Run {
			delete(wanted, m.Rank)
		}
	}
	for rank, a := range e.retained {
		if wanted[rank].Node == a.Node {
			delete(wanted, rank)
		} else {
			delete(e.retained, rank)
			c.release(e, a)
			freed = true
		}
	}
	for _, a := range wanted {
		c.retain(e, a)
	}
	return freed
}

// vacate retains the room of a member that has stopped, until its gang is decided on again.
func (c *Cache) vacate(e *entry, m *member.Member) {
	drop(c.bound, m.Node, m.UID)
	if c.listener == nil {
		return
	}
	e.vacated++
	if _, taken := e.retained[m.Rank]; !taken && retains(e.usage, m) {
		c.retain(e, AssignmentOf(m))
	}
}

func (c *Cache) retain(e *entry, a place.Assignment) {
	if e.retained == nil {
		e.retained = map[int]place.Assignment{}
	}
	a.Pod, a.Demand = "", a.Demand.Expected()
	e.retained[a.Rank] = a
	c.hold(e, a)
}

// retains reports whether a member's room stays with its gang when its pod goes. Before the first decision it does.
func retains(usage *lifecycle.Usage, m *member.Member) bool {
	if m.Rank == gang.NoIndex || m.Done {
		return false
	}
	if usage == nil {
		return true
	}
	i, found := slices.BinarySearchFunc(usage.Assigned, AssignmentOf(m), place.ByRank)
	return found && usage.Run == m.Run && usage.Assigned[i].Node == m.Node
}

// keeps reports whether the last decision gave the gang some room that it does not retain yet.
func (e *entry) keeps(a place.Assignment) bool {
	_, retained := e.retained[a.Rank]
	return !retained && e.usage != nil && gang.Assignments(e.usage.Assigned).Node(a.Rank) == a.Node
}
