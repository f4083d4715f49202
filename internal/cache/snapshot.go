package cache

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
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

// Has reports whether a gang has pods or room, or is in the queue.
func (c *Cache) Has(key gang.Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.gangs[key] != nil
}

// Counts reports whether some room is counted for a gang, as bound or as assumed.
func (c *Cache) Counts(key gang.Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.gangs[key]
	if e == nil || len(e.assumed) > 0 {
		return e != nil
	}
	for _, m := range e.members {
		if m.Bound() {
			return true
		}
	}
	return false
}

// Members lists a gang's pods, from the oldest.
func (c *Cache) Members(key gang.Key) (members []*member.Member) {
	defer func() { slices.SortFunc(members, member.ByAge) }()
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.gangs[key]; e != nil {
		members = slices.Collect(maps.Values(e.members))
	}
	return members
}

// Notices is Snapshot.Notices.
func (c *Cache) Notices() map[string]health.Notice {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.notices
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

// Pod is nil for a pod that is not known.
func (c *Cache) Pod(uid types.UID) *Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pods[uid]
}

// Pods lists the pods that match.
func (c *Cache) Pods(matches func(*Pod) bool) (pods []PodRef) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pods {
		if matches(p) {
			pods = append(pods, p.Ref())
		}
	}
	return pods
}

// Held counts the assignments that are assumed or retained.
func (c *Cache) Held() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.gangs {
		count += len(e.assumed) + len(e.retained)
	}
	return count
}

// Nodes answers questions about single nodes. The filter asks them of hundreds for each pod, so none searches or allocates.
type Nodes struct{ cache *Cache }

// Inspect calls look with the cache locked.
func (c *Cache) Inspect(look func(Nodes)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	look(Nodes{c})
}

// HasRoom reports whether a pod fits beside all that is bound, assumed and retained on a node.
func (n Nodes) HasRoom(node string, d place.Demand) bool { return n.cache.cluster.HasRoom(node, d) }

// GPUFullness is the share in use of those GPUs of a node that a pod asks for.
func (n Nodes) GPUFullness(node string, d place.Demand) float64 {
	return n.cache.cluster.GPUFullness(node, d)
}

// Held reports whether a node has room assumed or retained for a gang of at least some priority.
// Until a new leader has decided on a gang, its priority may be any.
func (n Nodes) Held(node string, priority int32) bool {
	for e := range n.cache.held[node] {
		if e.usage == nil || e.usage.Priority >= priority {
			return true
		}
	}
	return false
}

// WouldRetain reports whether a node runs a member of at least some priority whose room its gang would retain.
func (n Nodes) WouldRetain(node string, priority int32) bool {
	for _, m := range n.cache.bound[node] {
		if m.Priority >= priority && retains(n.cache.gangs[m.Gang].usage, m) {
			return true
		}
	}
	return false
}

// GPUsOf lists the room with GPUs that some namespaces hold or are about to.
func (c *Cache) GPUsOf(counts func(namespace string) bool, gpus []corev1.ResourceName) (all []place.Assignment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	add := func(a place.Assignment) {
		if a.Demand.Resources.Sum(gpus) > 0 {
			all = append(all, a)
		}
	}
	for _, h := range c.unlabelled {
		if !h.Resident && counts(h.Namespace) {
			add(h.Assignments[0])
		}
	}
	for key, e := range c.gangs {
		if !counts(key.Namespace) {
			continue
		}
		g := e.freeze()
		for _, a := range slices.Concat(g.Assumed, g.Retained) {
			add(a)
		}
		for _, m := range g.Members {
			if m.Occupies() {
				add(AssignmentOf(m))
			}
		}
	}
	return all
}

// Node is nil for one that is not known.
func (n Nodes) Node(name string) *place.Node { return n.cache.cluster.Node(name) }
