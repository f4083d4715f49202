package cache

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// Snapshot is the whole cache at one moment. Its Cluster is the caller's to change, and the rest is shared.
type Snapshot struct {
	Cluster    *place.Cluster
	Unlabelled []*queue.Holder
	// Nominated is the room that schedulers are clearing for unlabelled pods. Cluster does not count it.
	Nominated []*queue.Holder
	Gangs     map[gang.Key]*Gang
	Budgets   queue.Budgets
	// Notices has the nodes that have one.
	Notices map[string]health.Notice
}

// Gang is one gang at one moment. It never changes, and stays the same value until the gang does.
type Gang struct {
	Members           map[types.UID]*member.Member
	Assumed, Retained []place.Assignment
	// Usage is nil until the gang has been decided on.
	Usage *lifecycle.Usage
}

// Retains reports whether a member's room stays with the gang when its pod goes.
func (g *Gang) Retains(m *member.Member) bool { return retains(g.Usage, m) }

// Waits reports whether some member could still be given a node.
func (g *Gang) Waits() bool {
	for _, m := range g.Members {
		if m.Waits() {
			return true
		}
	}
	return false
}

// Snapshot costs a copy of each node's counters and of a pointer to each pod.
func (c *Cache) Snapshot() Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Snapshot{Cluster: c.cluster.Clone(), Gangs: make(map[gang.Key]*Gang, len(c.gangs)), Budgets: c.budgets, Notices: c.notices}
	s.Unlabelled = slices.AppendSeq(make([]*queue.Holder, 0, len(c.unlabelled)+len(c.gangs)), maps.Values(c.unlabelled))
	s.Nominated = slices.Collect(maps.Values(c.nominated))
	c.addUnpaidClaims(&s)
	for key, e := range c.gangs {
		s.Gangs[key] = e.freeze()
	}
	return s
}

func (e *entry) freeze() *Gang {
	if e.snapshot == nil {
		e.snapshot = &Gang{
			Members: maps.Clone(e.members), Usage: e.usage,
			Assumed: slices.Collect(maps.Values(e.assumed)), Retained: slices.Collect(maps.Values(e.retained)),
		}
	}
	return e.snapshot
}

// WithCluster gives a solver a copy of the nodes and their use, with the cache unlocked. It must not keep the copy.
func (c *Cache) WithCluster(solve func(*place.Cluster)) {
	cluster := c.copies.Get().(*place.Cluster)
	defer c.copies.Put(cluster)
	c.mu.Lock()
	c.cluster.CloneInto(cluster)
	c.mu.Unlock()
	solve(cluster)
}
