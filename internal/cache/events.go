package cache

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/queue"
)

// SetPod records a new or changed pod.
func (c *Cache) SetPod(p *Pod) {
	if old := c.Pod(p.UID); old != nil && old.Member != nil && (p.Member == nil || p.Member.Gang != old.Member.Gang) {
		// Its labels were edited. It leaves its gang, and its room stays counted.
		c.update(func(change *Change) { c.removeMember(old.Member, change) })
	}
	c.update(func(change *Change) {
		c.noteDevices(c.devices.SetPod(p.UID, p.uses))
		c.setPod(c.withDevices(p), change)
	})
}

func (c *Cache) setPod(p *Pod, change *Change) {
	old := c.pods[p.UID]
	c.pods[p.UID] = p
	c.recount(old, p, change)
	c.setNominated(p.UID, p.nominated, change)
	if p.Member != nil {
		c.setMember(p.Member, change)
	} else {
		c.setUnlabelled(p, change)
	}
}

// RemovePod records that a pod is gone. The argument is its last version.
func (c *Cache) RemovePod(last *Pod) {
	c.update(func(change *Change) {
		old := c.pods[last.UID]
		if old == nil {
			return
		}
		c.noteDevices(c.devices.SetPod(old.UID, nil))
		c.recount(old, nil, change)
		c.setNominated(old.UID, nil, change)
		delete(c.pods, old.UID)
		delete(c.unlabelled, old.UID)
		switch {
		case old.Member == nil:
			change.Settled = old.UID
		case last.Member != nil && last.Member.Gang == old.Member.Gang:
			c.removeMember(last.Member, change)
		default:
			c.removeMember(old.Member, change)
		}
	})
}

// recount moves the cluster's account from one version of a pod to the next.
func (c *Cache) recount(old, next *Pod, change *Change) {
	before, was := old.assignment()
	after, is := next.assignment()
	if was == is && before.Node == after.Node && before.Demand.Equal(after.Demand) {
		return
	}
	if was {
		c.cluster.Remove(before.Node, before.Demand)
	}
	if is {
		c.cluster.Add(after.Node, after.Demand)
	}
	if change.Room = true; is && !was && c.held[after.Node] != nil {
		change.Recheck = after.Node
	}
}

func (c *Cache) setNominated(uid types.UID, room *queue.Holder, change *Change) {
	change.Room = change.Room || room != nil || c.nominated[uid] != nil
	if delete(c.nominated, uid); room != nil {
		c.nominated[uid] = room
	}
}

func (c *Cache) setUnlabelled(p *Pod, change *Change) {
	old := c.unlabelled[p.UID]
	if p.holder == nil {
		delete(c.unlabelled, p.UID)
		return
	}
	c.unlabelled[p.UID] = p.holder
	if old == nil {
		change.Settled = p.UID
	} else if !old.Ends.Equal(p.holder.Ends) || c.affectsBudgets(p.Namespace, old.Unhealthy[p.UID], p.holder.Unhealthy[p.UID]) {
		change.Room = true
	}
}

func (c *Cache) setMember(m *member.Member, change *Change) {
	delete(c.unlabelled, m.UID)
	e := c.edit(m.Gang)
	old := e.members[m.UID]
	m = m.After(old)
	e.members[m.UID], change.Member = m, m
	if m.Bound() && c.unassume(e, m.UID) == m.Node {
		change.Recheck = ""
	}
	if m.Occupies() {
		put(c.bound, m.Node, m.UID, m)
		change.Room = change.Room || old != nil && (!old.GraceEnds.Equal(m.GraceEnds) || c.affectsBudgets(m.Gang.Namespace, old.Health, m.Health))
	} else if old != nil && old.Occupies() {
		c.vacate(e, m)
	}
}

func (c *Cache) removeMember(last *member.Member, change *Change) {
	e := c.edit(last.Gang)
	old := cmp.Or(e.members[last.UID], last)
	delete(e.members, last.UID)
	c.unassume(e, last.UID)
	if last.Bound() && c.listener != nil {
		e.departed = append(e.departed, last.After(old).Departed(c.clock.Now()))
	}
	if old.Occupies() {
		c.vacate(e, old)
	}
	change.Member, change.Removed = last, true
	c.prune(last.Gang)
}
