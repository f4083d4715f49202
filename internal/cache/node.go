package cache

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/place"
)

// Node is all that is kept of a node.
type Node struct {
	metav1.ObjectMeta
	host   *place.Node
	state  lifecycle.Node
	notice health.Notice
}

// NodeOf reduces a node.
func NodeOf(node *corev1.Node, rules ...health.Rule) *Node {
	n := &Node{ObjectMeta: Identity(node), host: place.NodeOf(node)}
	n.state.Address = cmp.Or(addressOf(node, corev1.NodeInternalIP), addressOf(node, corev1.NodeExternalIP), addressOf(node, corev1.NodeHostName), node.Name)
	n.state.Cordoned = node.Spec.Unschedulable
	if n.notice = health.Rules(rules).Read(node); n.notice.Action == health.Leave {
		n.state.Fatal = n.notice.Signal
	}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue {
			n.state.NotReadySince = cmp.Or(c.LastTransitionTime, node.CreationTimestamp).Time
		}
	}
	return n
}

func addressOf(node *corev1.Node, kind corev1.NodeAddressType) string {
	for _, address := range node.Status.Addresses {
		if address.Type == kind {
			return address.Address
		}
	}
	return ""
}

// SetNode records a new or changed node.
func (c *Cache) SetNode(n *Node) {
	c.update(func(change *Change) {
		old := c.nodes[n.Name]
		c.nodes[n.Name] = n
		if old == nil || !old.host.Equal(n.host) {
			c.cluster.SetNode(c.devices.Catalog().Equip(n.host))
			change.Recheck, change.Room = n.Name, true
		}
		change.Room = c.setNotice(n.Name, n.notice) || change.Room
		if old != nil && !old.state.NotReadySince.Equal(n.state.NotReadySince) || cmp.Or(old, &Node{}).state.Fatal != n.state.Fatal {
			change.Gangs = c.gangsOn(n.Name)
		}
	})
}

// RemoveNode records that a node is gone.
func (c *Cache) RemoveNode(n *Node) {
	c.update(func(change *Change) {
		delete(c.nodes, n.Name)
		c.setNotice(n.Name, health.Notice{})
		c.cluster.RemoveNode(n.Name)
		*change = Change{Gangs: c.gangsOn(n.Name), Recheck: n.Name, Room: true}
	})
}

// setNotice replaces the map, which snapshots share.
func (c *Cache) setNotice(node string, notice health.Notice) (changed bool) {
	if c.notices[node] == notice {
		return false
	}
	all := map[string]health.Notice{}
	maps.Copy(all, c.notices)
	if all[node] = notice; notice == (health.Notice{}) {
		delete(all, node)
	}
	c.notices = all
	return true
}

func (c *Cache) gangsOn(node string) (keys []gang.Key) {
	for _, m := range c.bound[node] {
		keys = append(keys, m.Gang)
	}
	return keys
}
