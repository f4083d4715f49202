package ledger

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
func (l *Ledger) SetNode(n *Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.nodes[n.Name]
	l.nodes[n.Name] = n
	if old == nil || !old.host.Equal(n.host) {
		l.cluster.SetNode(n.host)
		l.recheck(n.Name)
		l.roomChanged()
	}
	if old != nil && !old.state.NotReadySince.Equal(n.state.NotReadySince) {
		l.notifyGangsOn(n.Name)
	}
}

// RemoveNode records that a node is gone.
func (l *Ledger) RemoveNode(n *Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.nodes, n.Name)
	l.cluster.RemoveNode(n.Name)
	l.recheck(n.Name)
	l.notifyGangsOn(n.Name)
	l.roomChanged()
}

// SetDelegated names the extended resources that DRA provides, which no node lists.
func (l *Ledger) SetDelegated(names []corev1.ResourceName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cluster.SetDelegated(names)
	l.roomChanged()
}

// notifyGangsOn scans every member, which is affordable because nodes rarely fail.
func (l *Ledger) notifyGangsOn(node string) {
	for _, e := range l.gangs {
		for _, m := range e.members {
			if m.Node == node {
				l.gangChanged(e)
				break
			}
		}
	}
}
