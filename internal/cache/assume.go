package cache

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// Assume counts room for waiting members until their pods are seen bound, in place of what was
// assumed for them before and of some room that their gang retained. The plan was made on a copy
// of the cache, so it is checked again: if a pod no longer waits or a node has no room, nothing changes.
func (c *Cache) Assume(key gang.Key, assignments, retained []place.Assignment) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.gangs[key]
	waits := func(a place.Assignment) bool { m := e.members[a.Pod]; return a.IsLate() || m != nil && m.Waits() }
	if e == nil || c.listener == nil || slices.ContainsFunc(assignments, func(a place.Assignment) bool { return !waits(a) }) {
		return false
	}
	var replaced []place.Assignment
	for _, a := range assignments {
		if old, ok := e.assumed[a.Pod]; ok {
			replaced = append(replaced, old)
		}
	}
	for _, a := range retained {
		if old, ok := e.retained[a.Rank]; ok {
			replaced = append(replaced, old)
		}
	}
	if !c.exchange(e, replaced, assignments) {
		return false
	}
	for _, a := range retained {
		delete(e.retained, a.Rank)
	}
	if e.assumed == nil {
		e.assumed = make(map[types.UID]place.Assignment, len(assignments))
	}
	for _, a := range assignments {
		e.assumed[a.Pod] = a
	}
	return true
}

// Transfer gives a waiting member the room that is assumed for a stand-in. It is false if either has gone.
func (c *Cache) Transfer(key gang.Key, standIn, pod types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.gangs[key]
	if e == nil || e.members[pod] == nil || !e.members[pod].Waits() {
		return false
	}
	a, assumed := e.assumed[standIn]
	if assumed {
		delete(e.assumed, standIn)
		a.Pod = pod
		e.assumed[pod], e.snapshot = a, nil
	}
	return assumed
}

// exchange holds new room in place of old, if all of it fits.
func (c *Cache) exchange(e *entry, old, next []place.Assignment) bool {
	for _, a := range old {
		c.release(e, a)
	}
	for i, a := range next {
		if c.cluster.HasRoom(a.Node, a.Demand) {
			c.hold(e, a)
			continue
		}
		for _, a := range next[:i] {
			c.release(e, a)
		}
		for _, a := range old {
			c.hold(e, a)
		}
		return false
	}
	return true
}

// Forget frees all that is assumed for a gang, but retains the room of late pods if it has started.
func (c *Cache) Forget(key gang.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.gangs[key]; e != nil {
		for _, a := range e.assumed {
			if c.release(e, a); a.IsLate() && e.keeps(a) {
				c.retain(e, a)
			}
		}
		e.assumed = nil
	}
}

// unassume frees what is assumed for one pod, and returns its node or nothing.
func (c *Cache) unassume(e *entry, pod types.UID) string {
	a, ok := e.assumed[pod]
	if ok {
		delete(e.assumed, pod)
		c.release(e, a)
	}
	return a.Node
}

// hold counts room that no pod takes, and release takes it back.
func (c *Cache) hold(e *entry, a place.Assignment) {
	c.cluster.Add(a.Node, a.Demand)
	put(c.held, a.Node, e, c.held[a.Node][e]+1)
	e.snapshot = nil
}

func (c *Cache) release(e *entry, a place.Assignment) {
	c.cluster.Remove(a.Node, a.Demand)
	if c.held[a.Node][e]--; c.held[a.Node][e] == 0 {
		drop(c.held, a.Node, e)
	}
	e.snapshot = nil
}

// Holding lists the gangs that have room assumed or retained on a node.
func (c *Cache) Holding(node string) (keys []gang.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for e := range c.held[node] {
		keys = append(keys, e.key)
	}
	return keys
}

// Fits reports whether the room that is assumed for a member is still there, on a node that suits it.
func (c *Cache) Fits(key gang.Key, pod types.UID, m *place.Member) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.gangs[key]
	if e == nil {
		return true
	}
	a, ok := e.assumed[pod]
	if !ok {
		return true
	}
	c.cluster.Remove(a.Node, a.Demand)
	defer c.cluster.Add(a.Node, a.Demand)
	return c.cluster.HasRoom(a.Node, a.Demand) && m.Suits(c.cluster.Node(a.Node))
}
