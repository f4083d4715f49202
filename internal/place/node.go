package place

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Node is what placement reads of a node. It must not change once it is in a Cluster.
type Node struct {
	Name   string
	Labels map[string]string
	// Taints include the one that stands for a cordon.
	Taints      []corev1.Taint
	Allocatable Resources
	// ClaimsOnly are the resources in Allocatable that a pod gets through a ResourceClaim, and not by requesting them.
	ClaimsOnly []corev1.ResourceName
	// Allocator is nil unless Allocatable has layouts.
	Allocator Allocator
}

// NodeOf extracts a Node. It shares the labels with its argument.
func NodeOf(node *corev1.Node) *Node {
	n := &Node{Name: node.Name, Labels: node.Labels, Allocatable: ResourcesOf(node.Status.Allocatable)}
	for _, t := range node.Spec.Taints {
		n.Taints = append(n.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	if node.Spec.Unschedulable && !slices.Contains(n.Taints, cordon) {
		n.Taints = append(n.Taints, cordon)
	}
	return n
}

// Equal reports whether placement can tell the two apart. Either may be nil.
func (n *Node) Equal(other *Node) bool {
	if n == nil || other == nil {
		return n == other
	}
	return n.Name == other.Name && n.Allocatable.Equal(other.Allocatable) && slices.Equal(n.ClaimsOnly, other.ClaimsOnly) &&
		n.Allocator == other.Allocator && slices.Equal(n.Taints, other.Taints) && maps.Equal(n.Labels, other.Labels)
}

// describe fills in what the matchers of component-helpers read, so that one
// large API object can serve for a whole scan.
func (n *Node) describe(into *corev1.Node) *corev1.Node {
	into.ObjectMeta = metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}
	return into
}
