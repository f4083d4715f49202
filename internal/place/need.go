package place

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// need is one amount of a Demand, tied to the columns of a Cluster.
type need struct {
	amount
	column         int // -1 for a resource that no node offers
	capacity, used []int64
	gpu            bool
	// hopeless is set if it is known that no node has the amount free.
	hopeless bool
	// layoutIn is set if the resource is a layout, for which the counts are only an upper bound.
	layoutIn *Cluster
}

// Measure notes the most that is free on any node. Until room is next freed,
// a pod that asks for more is turned down without a scan.
func (c *Cluster) Measure() {
	c.ceiling = make([]int64, len(c.used))
	for column, used := range c.used {
		for at, capacity := range c.capacity[column] {
			c.ceiling[column] = max(c.ceiling[column], capacity-used[at])
		}
	}
}

// needsOf puts GPUs first: they rule out the most nodes, and are what a shortfall should name.
// Layouts go last, so that the allocator is asked only about nodes that have all else.
func (c *Cluster) needsOf(r Resources) []need {
	needs := make([]need, 0, len(r.amounts)+1)
	var layouts []need
	for _, a := range r.amounts {
		switch n := c.needOf(a); {
		case n.gpu:
			needs = slices.Insert(needs, 0, n)
		case strings.HasPrefix(string(a.name), LayoutPrefix):
			n.layoutIn = c
			layouts = append(layouts, n)
		default:
			needs = append(needs, n)
		}
	}
	return append(append(needs, c.needOf(podSlot)), layouts...)
}

// podSlot is what every pod takes, whatever it requests.
var podSlot = amount{corev1.ResourcePods, 1}

func (c *Cluster) needOf(a amount) need {
	n := need{amount: a, column: c.column(a.name), gpu: slices.Contains(c.gpus, a.name)}
	if n.column >= 0 {
		n.capacity, n.used = c.capacity[n.column], c.used[n.column]
		n.hopeless = c.ceiling != nil && c.ceiling[n.column] < a.value
	}
	return n
}

func (n *need) free(at slot) int64 {
	switch {
	case n.column < 0:
		return 0
	case n.layoutIn != nil:
		return n.layoutIn.allocatable(n, at, n.capacity[at]-n.used[at])
	}
	return n.capacity[at] - n.used[at]
}

// skip drops the leading nodes that lack the amount. It is the inner loop of
// every scan, and in a busy cluster passes over nearly all of them.
func (n *need) skip(nodes []slot) []slot {
	if n.column < 0 || n.hopeless {
		return nil
	}
	capacity, used, value := n.capacity, n.used[:len(n.capacity)], n.value
	for i, at := range nodes {
		if capacity[at]-used[at] >= value {
			return nodes[i:]
		}
	}
	return nil
}

// room is how many pods with these needs fit on a node, up to limit.
func (c *Cluster) room(at slot, needs []need, limit int64) int64 {
	for i := range needs {
		n := &needs[i]
		free := n.free(at)
		if free < n.value {
			return 0
		}
		if free < n.value*limit {
			limit = free / n.value
		}
	}
	return limit
}

// gpuColumns are the columns of those GPU resources that some node offers.
func (c *Cluster) gpuColumns() (columns []int) {
	for _, name := range c.gpus {
		if column := c.column(name); column >= 0 {
			columns = append(columns, column)
		}
	}
	return columns
}
