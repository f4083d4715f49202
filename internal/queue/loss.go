package queue

import (
	"cmp"
	"slices"
)

// loss is the work that evictions throw away, at one priority.
type loss struct {
	// guaranteed marks a gang that would reclaim in its turn, and so costs more than any other.
	guaranteed bool
	priority   int32
	// whole is false for the spare members of elastic gangs, which cost less than any gang of their priority.
	whole bool
	// Both count from the start of the run. podSeconds tells apart gangs that have no GPU.
	gpuSeconds, podSeconds int64
}

// compareKind orders losses by what no amount of GPU time makes up for.
func (l loss) compareKind(other loss) int {
	if l.guaranteed != other.guaranteed {
		return firstIf(other.guaranteed)
	}
	if l.priority == other.priority && l.whole != other.whole {
		return firstIf(other.whole)
	}
	return cmp.Compare(l.priority, other.priority)
}

func (l loss) compare(other loss) int {
	return cmp.Or(l.compareKind(other), cmp.Compare(l.gpuSeconds, other.gpuSeconds), cmp.Compare(l.podSeconds, other.podSeconds))
}

// cost is the losses of a set of victims, one of each kind, the gravest first. So
// any number of gangs of a low priority cost less than one of a higher.
type cost []loss

// plus may change c.
func (c cost) plus(l loss) cost {
	i, found := slices.BinarySearchFunc(c, l, func(a, b loss) int { return b.compareKind(a) })
	if !found {
		return slices.Insert(c, i, l)
	}
	c[i].gpuSeconds += l.gpuSeconds
	c[i].podSeconds += l.podSeconds
	return c
}

func (c cost) compare(other cost) int { return slices.CompareFunc(c, other, loss.compare) }

func costOf(victims []*victim) (c cost) {
	for _, v := range broadest(victims) {
		c = c.plus(v.loss)
	}
	return c
}

func cheapestFirst(a, b *victim) int {
	if c := a.loss.compare(b.loss); c != 0 {
		return c
	}
	return cmp.Compare(a.ID, b.ID)
}

// byYield puts first the victims that lose the least for the room that they free.
func byYield(victims []*victim) []*victim {
	rate := func(v *victim) float64 { return float64(v.loss.gpuSeconds+1) / float64(max(v.useful, 1)) }
	return slices.SortedStableFunc(slices.Values(victims), func(a, b *victim) int {
		return cmp.Or(a.loss.compareKind(b.loss), cmp.Compare(rate(a), rate(b)), cmp.Compare(b.useful, a.useful))
	})
}

// byNode puts first the victims on the nodes that cost the least to clear.
func byNode(victims []*victim) []*victim {
	type node struct {
		cost    cost
		victims []*victim
	}
	var nodes []*node
	named := map[string]*node{}
	for _, v := range victims {
		for _, s := range v.assignments {
			n := named[s.Node]
			if n == nil {
				n = &node{}
				named[s.Node], nodes = n, append(nodes, n)
			}
			if len(n.victims) == 0 || n.victims[len(n.victims)-1] != v {
				n.cost, n.victims = n.cost.plus(v.loss), append(n.victims, v)
			}
		}
	}
	slices.SortStableFunc(nodes, func(a, b *node) int { return a.cost.compare(b.cost) })
	order, seen := make([]*victim, 0, len(victims)), make(map[*victim]bool, len(victims))
	for _, n := range nodes {
		for _, v := range n.victims {
			if !seen[v] {
				seen[v], order = true, append(order, v)
			}
		}
	}
	return order
}
