package place

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Allocation is the devices that one ResourceClaim holds on a node. It must be comparable.
type Allocation interface {
	// Layout is the resource that stands for claims like this one.
	Layout() corev1.ResourceName
}

// Allocator answers what counting cannot: on a node with six GPUs free, it may be that no four share a PCIe root.
type Allocator interface {
	// Copies is how many claims of a layout fit on the node beside some allocations. It may search, so no lock must be held.
	Copies(layout corev1.ResourceName, beside []Allocation) int64
}

// allocationSet is those of one node. It is never changed in place, so that the clones of a Cluster can share it.
type allocationSet []Allocation

func (c *Cluster) addAllocations(at slot, allocations []Allocation) {
	if len(allocations) == 0 {
		return
	}
	if missing := int(at) + 1 - len(c.allocations); missing > 0 {
		c.allocations = append(c.allocations, make([]allocationSet, missing)...)
	}
	c.allocations[at] = slices.Concat(c.allocations[at], allocations)
}

func (c *Cluster) removeAllocations(at slot, allocations []Allocation) {
	if len(allocations) > 0 && int(at) < len(c.allocations) {
		c.allocations[at] = slices.DeleteFunc(slices.Clone(c.allocations[at]), func(a Allocation) bool { return slices.Contains(allocations, a) })
	}
}

// allocatable is how many of the claims that a node counts as free could really be allocated there.
func (c *Cluster) allocatable(layout *need, at slot, counted int64) int64 {
	if counted <= 0 || int(at) >= len(c.allocations) || len(c.allocations[at]) == 0 || c.nodes[at].Allocator == nil {
		return counted
	}
	// Claims that are planned for the node, or that room is kept for, are counted but have no devices yet.
	pending := layout.used[at]
	for _, a := range c.allocations[at] {
		if a.Layout() == layout.name {
			pending--
		}
	}
	return min(counted, c.nodes[at].Allocator.Copies(layout.name, c.allocations[at])-max(pending, 0))
}
