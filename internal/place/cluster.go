package place

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Cluster is a set of nodes and what their pods take. It is stored in columns,
// one a resource, so that a scan or a clone of thousands of nodes takes
// microseconds. Methods that do not change it may run concurrently.
type Cluster struct {
	*inventory
	gpus  []corev1.ResourceName
	used  [][]int64 // by column and slot
	ports []portSet // by slot; nil until a port is used
	pods  *podTable // nil if they are ignored
	// allocations is by slot, up to the last that has had any.
	allocations []allocationSet
	// unoffered is the use of resources that have no column. Pods choose these
	// names, and must not be able to add a column to every node.
	unoffered map[slotResource]int64
	// ceiling is nil, or by column at least the most that is free on one node.
	ceiling []int64
}

type slotResource struct {
	at   slot
	name corev1.ResourceName
}

const podsColumn = 0

// NewCluster returns an empty cluster in which the given resources count as GPUs.
func NewCluster(gpus []corev1.ResourceName) *Cluster {
	return &Cluster{
		inventory: &inventory{
			slots: map[string]slot{}, namespaces: map[string]labels.Set{},
			resources: []corev1.ResourceName{corev1.ResourcePods}, capacity: make([][]int64, 1),
		},
		pods: &podTable{},
		gpus: gpus,
		used: make([][]int64, 1),
	}
}

// Clone returns an independent copy.
func (c *Cluster) Clone() *Cluster { return c.CloneInto(new(Cluster)) }

// CloneInto is Clone into the memory of a cluster that is no longer needed.
func (c *Cluster) CloneInto(clone *Cluster) *Cluster {
	c.shared.Store(true)
	c.pods.share()
	used, ports := slices.Grow(clone.used[:0], len(c.used))[:len(c.used)], clone.ports
	allocations := clone.allocations[:0]
	allocations = append(allocations, c.allocations...)
	for i, column := range c.used {
		used[i] = append(used[i][:0], column...)
	}
	*clone = *c
	clone.used, clone.unoffered, clone.allocations = used, maps.Clone(c.unoffered), allocations
	if c.ports != nil {
		ports = append(ports[:0], c.ports...)
		clone.ports = ports
	}
	return clone
}

// Empty returns a copy with the same nodes and no pods. It ignores pods, so that it says what could ever fit.
func (c *Cluster) Empty() *Cluster {
	c.shared.Store(true)
	empty := &Cluster{inventory: c.inventory, gpus: c.gpus, used: make([][]int64, len(c.used))}
	for i := range empty.used {
		empty.used[i] = make([]int64, len(c.nodes))
	}
	return empty
}

// Len is the number of nodes.
func (c *Cluster) Len() int { return c.known }

// Node is the node of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	if at, ok := c.slots[name]; ok {
		return c.nodes[at]
	}
	return nil
}

// Nodes yields all of them, in no order.
func (c *Cluster) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, n := range c.nodes {
			if n != nil && !yield(n) {
				return
			}
		}
	}
}

// Capacity is the total of a resource over all nodes.
func (c *Cluster) Capacity(name corev1.ResourceName) (total int64) {
	if column := c.column(name); column >= 0 {
		for _, value := range c.capacity[column] {
			total += value
		}
	}
	return total
}

// Free is what is left of some resources on a node.
func (c *Cluster) Free(node string, names []corev1.ResourceName) (total int64) {
	at, known := c.find(node)
	for _, name := range names {
		if column := c.column(name); known && column >= 0 {
			total += max(c.capacity[column][at]-c.used[column][at], 0)
		}
	}
	return total
}

// Largest is the most of a resource that one node has.
func (c *Cluster) Largest(name corev1.ResourceName) int64 {
	if column := c.column(name); column >= 0 {
		return slices.Max(c.capacity[column])
	}
	return 0
}

// SetNode adds a node or replaces the one of its name.
func (c *Cluster) SetNode(n *Node) {
	if c.Node(n.Name).Equal(n) {
		return
	}
	at := c.slotFor(n.Name)
	c.ownInventory()
	for name := range n.Allocatable.All() {
		if c.column(name) < 0 {
			c.addColumn(name)
		}
	}
	if c.nodes[at] == nil {
		c.known++
	}
	c.nodes[at] = n
	for column, name := range c.resources {
		c.capacity[column][at] = n.Allocatable.Get(name)
	}
}

// RemoveNode forgets a node. What its pods take stays counted until it is removed too.
func (c *Cluster) RemoveNode(name string) {
	at, ok := c.find(name)
	if !ok {
		return
	}
	c.ownInventory()
	c.nodes[at] = nil
	c.known--
	for _, column := range c.capacity {
		column[at] = 0
	}
	c.vacateIfUnused(name, at)
}

// Add counts a pod on a node, which need not be known yet nor have room.
func (c *Cluster) Add(node string, d Demand) {
	at := c.slotFor(node)
	c.count(at, d.Resources, 1)
	c.addTraits(at, d.Traits)
	c.addAllocations(at, d.Allocations)
	if len(d.Ports) > 0 {
		if c.ports == nil {
			c.ports = make([]portSet, len(c.nodes))
		}
		c.ports[at] = c.ports[at].with(d.Ports)
	}
}

// Remove undoes an Add.
func (c *Cluster) Remove(node string, d Demand) {
	at, ok := c.slots[node]
	if !ok {
		return
	}
	c.count(at, d.Resources, -1)
	c.removeTraits(at, d.Traits)
	c.removeAllocations(at, d.Allocations)
	c.ceiling = nil
	if c.ports != nil {
		c.ports[at] = c.ports[at].without(d.Ports)
	}
	c.vacateIfUnused(node, at)
}

// Withhold takes resources, pod slots and ports of a node out of use.
func (c *Cluster) Withhold(node string, d Demand, pods int) {
	c.Add(node, d)
	c.used[podsColumn][c.slots[node]] += int64(pods - 1)
}

// HasRoom reports whether a node has the resources, a pod slot and the ports for a pod.
// It only counts, and allocates nothing, because the filter asks it of hundreds of nodes for each pod.
func (c *Cluster) HasRoom(node string, d Demand) bool {
	at, ok := c.find(node)
	if !ok {
		return false
	}
	_, clash := c.portsOn(at).clash(d.Ports)
	lacks := func(a amount) bool {
		n := c.needOf(a)
		return n.free(at) < a.value
	}
	return !clash && !lacks(podSlot) && !slices.ContainsFunc(d.Resources.amounts, lacks)
}

func (c *Cluster) count(at slot, r Resources, sign int64) {
	c.used[podsColumn][at] += sign
	for _, a := range r.amounts {
		if column := c.column(a.name); column >= 0 {
			c.used[column][at] += sign * a.value
			continue
		}
		if c.unoffered == nil {
			c.unoffered = map[slotResource]int64{}
		}
		key := slotResource{at, a.name}
		if c.unoffered[key] += sign * a.value; c.unoffered[key] == 0 {
			delete(c.unoffered, key)
		}
	}
}

func (c *Cluster) portsOn(at slot) portSet {
	if c.ports == nil {
		return nil
	}
	return c.ports[at]
}

// ownInventory comes before any change to the inventory.
func (c *Cluster) ownInventory() {
	if c.shared.Load() {
		c.inventory = c.copy()
	}
	c.derived, c.ceiling = derived{}, nil
}

func (c *Cluster) slotFor(name string) slot {
	if at, ok := c.slots[name]; ok {
		return at
	}
	c.ownInventory()
	at := slot(len(c.nodes))
	if last := len(c.vacant) - 1; last >= 0 {
		at, c.vacant = c.vacant[last], c.vacant[:last]
	} else {
		c.nodes = append(c.nodes, nil)
		for i := range c.resources {
			c.capacity[i], c.used[i] = append(c.capacity[i], 0), append(c.used[i], 0)
		}
		if c.ports != nil {
			c.ports = append(c.ports, nil)
		}
	}
	c.slots[name] = at
	return at
}

func (c *Cluster) vacateIfUnused(name string, at slot) {
	if c.nodes[at] == nil && c.used[podsColumn][at] == 0 {
		c.ownInventory()
		delete(c.slots, name)
		c.vacant = append(c.vacant, at)
	}
}

func (c *Cluster) addColumn(name corev1.ResourceName) {
	used := make([]int64, len(c.nodes))
	for key, value := range c.unoffered {
		if key.name == name {
			used[key.at] = value
			delete(c.unoffered, key)
		}
	}
	c.resources = append(c.resources, name)
	c.capacity = append(c.capacity, make([]int64, len(c.nodes)))
	c.used = append(c.used, used)
}
