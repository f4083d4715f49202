package cache

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/place"
)

// Node is all that is kept of a node.
type Node struct {
	metav1.ObjectMeta
	host  *place.Node
	state lifecycle.Node
}

// NodeOf reduces a node.
func NodeOf(node *corev1.Node) *Node {
	n := &Node{ObjectMeta: Identity(node), host: place.NodeOf(node)}
	n.state.Address = cmp.Or(addressOf(node, corev1.NodeInternalIP), addressOf(node, corev1.NodeExternalIP), addressOf(node, corev1.NodeHostName), node.Name)
	n.state.Cordoned = node.Spec.Unschedulable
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
		if old != nil && !old.state.NotReadySince.Equal(n.state.NotReadySince) {
			change.Gangs = c.gangsOn(n.Name)
		}
	})
}

// RemoveNode records that a node is gone.
func (c *Cache) RemoveNode(n *Node) {
	c.update(func(change *Change) {
		delete(c.nodes, n.Name)
		c.cluster.RemoveNode(n.Name)
		*change = Change{Gangs: c.gangsOn(n.Name), Recheck: n.Name, Room: true}
	})
}

func (c *Cache) gangsOn(node string) (keys []gang.Key) {
	for _, m := range c.bound[node] {
		keys = append(keys, m.Gang)
	}
	return keys
}
