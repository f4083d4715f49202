package cluster

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GPU is the resource that the builders' GPUs stand for.
const GPU corev1.ResourceName = "nvidia.com/gpu"

// NodeBuilder describes a node. Each method returns a changed copy.
type NodeBuilder struct{ node *corev1.Node }

// NewNode describes a ready node with 64 CPUs, 512 GiB, 8 GPUs and room for 110 pods.
func NewNode(name string) NodeBuilder {
	now := metav1.Now()
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelOSStable: "linux"}},
		Status:     corev1.NodeStatus{Capacity: corev1.ResourceList{}, Conditions: []corev1.NodeCondition{ready}},
	}
	return NodeBuilder{node}.Capacity(corev1.ResourceCPU, "64").Capacity(corev1.ResourceMemory, "512Gi").Capacity(corev1.ResourcePods, "110").GPUs(8)
}

// Edit makes any other change.
func (b NodeBuilder) Edit(edit func(*corev1.Node)) NodeBuilder {
	node := b.node.DeepCopy()
	edit(node)
	return NodeBuilder{node}
}

// Capacity sets how much of a resource is allocatable.
func (b NodeBuilder) Capacity(name corev1.ResourceName, quantity string) NodeBuilder {
	return b.Edit(func(n *corev1.Node) { n.Status.Capacity[name] = resource.MustParse(quantity) })
}

// GPUs sets the number of GPUs that a device plugin offers. A node without any does not list the resource.
func (b NodeBuilder) GPUs(n int) NodeBuilder {
	if n == 0 {
		return b.Edit(func(n *corev1.Node) { delete(n.Status.Capacity, GPU) })
	}
	return b.Capacity(GPU, fmt.Sprint(n))
}

// Label sets a label. The hostname label is the node's name unless it is set here.
func (b NodeBuilder) Label(key, value string) NodeBuilder {
	return b.Edit(func(n *corev1.Node) { n.Labels[key] = value })
}

// Taint adds a NoSchedule taint.
func (b NodeBuilder) Taint(key string) NodeBuilder {
	return b.Edit(func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	})
}

// Cordoned makes the node unschedulable.
func (b NodeBuilder) Cordoned() NodeBuilder {
	return b.Edit(func(n *corev1.Node) { n.Spec.Unschedulable = true })
}

// Node builds the node.
func (b NodeBuilder) Node() *corev1.Node {
	node := b.node.DeepCopy()
	node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	if node.Labels[corev1.LabelHostname] == "" {
		node.Labels[corev1.LabelHostname] = node.Name
	}
	return node
}

// Nodes builds n nodes, named <name>-0 and up.
func (b NodeBuilder) Nodes(n int) []*corev1.Node {
	nodes := make([]*corev1.Node, n)
	for i := range nodes {
		nodes[i] = b.Edit(func(n *corev1.Node) { n.Name += fmt.Sprint("-", i) }).Node()
	}
	return nodes
}
