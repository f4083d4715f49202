package cache

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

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
