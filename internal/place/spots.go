package place

import (
	"cmp"
	"slices"
)

// maxRoom caps the room that is counted on one node, and so keeps products from overflowing.
const maxRoom = 1 << 13

// spot is a node with room for a class.
type spot struct {
	at   slot
	room int32
	grade
	order int32 // by name
}

// grade says how good a node is for a member; lower is better, field by field.
type grade struct {
	// dislike puts avoided nodes last, then weighs the pod's preferences, then
	// keeps a pod that needs no GPU off GPU nodes.
	dislike int64
	// gpus and slack are what is free: GPUs, and the other resources as shares of the node.
	gpus  int64
	cost  int64
	slack float32
}

const avoided = 1 << 32

func (g grade) compare(other grade) int {
	switch {
	case g.dislike != other.dislike:
		return cmp.Compare(g.dislike, other.dislike)
	case g.cost != other.cost:
		return cmp.Compare(g.cost, other.cost)
	case g.gpus != other.gpus:
		return cmp.Compare(g.gpus, other.gpus)
	}
	return cmp.Compare(g.slack, other.slack)
}

// roomFor is how many members of a class a node could take, their own ports and the rules among siblings aside.
func (p *problem) roomFor(k *class, at slot) int64 {
	room := p.room(at, k.needs, maxRoom)
	if room == 0 || k.owns != 0 && p.barring(k, at) != nil {
		return 0
	}
	if len(k.shared) == 0 {
		return room
	}
	if _, clash := p.portsOn(at).clash(k.shared); clash {
		return 0
	}
	return 1
}

// survey finds the spots of every class, and reports whether each has room enough by itself.
func (p *problem) survey() (enough bool) {
	enough = true
	for _, k := range p.classes {
		k.spots, k.total, k.position = nil, 0, nil
		first := &k.needs[0]
		for nodes := first.skip(k.nodes); len(nodes) > 0; nodes = first.skip(nodes[1:]) {
			at, i := nodes[0], len(k.nodes)-len(nodes)
			if room := p.roomFor(k, at); room > 0 {
				if len(k.spots) == 64 {
					k.spots = slices.Grow(k.spots, len(nodes))
				}
				k.spots = append(k.spots, spot{at: at, room: int32(room), order: int32(i)})
				k.total += room
			}
		}
		enough = enough && k.total >= int64(len(k.members))
	}
	return enough
}

// rank sorts the spots of every class, best first, and the classes, most
// constrained first. It may drop all but the best few spots.
func (p *problem) rank(few int) {
	g := p.newGrader()
	for _, k := range p.classes {
		kept, trimmed := k.spots[:0], false
		for _, s := range k.spots {
			if s.grade = g.grade(k, s.at); trimmed && compareSpots(s, kept[few-1]) > 0 {
				continue
			}
			if kept = append(kept, s); len(kept) == 4*few {
				slices.SortFunc(kept, compareSpots)
				kept, trimmed = kept[:few], true
			}
		}
		slices.SortFunc(kept, compareSpots)
		k.spots, k.position = kept, nil
	}
	slices.SortStableFunc(p.classes, func(a, b *class) int {
		return cmp.Or(cmp.Compare(len(a.spots), len(b.spots)), cmp.Compare(a.total, b.total))
	})
}

func compareSpots(a, b spot) int {
	if c := a.compare(b.grade); c != 0 {
		return c
	}
	return cmp.Compare(a.order, b.order)
}

type grader struct {
	*problem
	gpuColumns []int
	avoid      []slot
}

func (p *problem) newGrader() grader { return grader{p, p.gpuColumns(), p.named(p.Avoid)} }

func (g grader) grade(k *class, at slot) grade {
	result := grade{dislike: -2 * int64(k.suits.liking[at])}
	if slices.Contains(g.avoid, at) {
		result.dislike += avoided
	}
	var has int64
	for _, column := range g.gpuColumns {
		has += g.capacity[column][at]
		result.gpus += g.capacity[column][at] - g.used[column][at]
	}
	if has > 0 && !k.needs[0].gpu {
		result.dislike++
	}
	for i := range k.needs {
		if n := &k.needs[i]; !n.gpu && n.column >= 0 && n.capacity[at] > 0 {
			result.slack += float32(n.free(at)) / float32(n.capacity[at])
		}
	}
	if g.Cost != nil {
		result.cost = g.Cost(g.nodes[at].Name)
	}
	return result
}

// scope is a set of nodes, in ascending slots. nil stands for all.
type scope []slot

// within lists a class's spots in a scope, best first, at the cost of the smaller of the two.
func (p *problem) within(k *class, s scope) []spot {
	if s == nil {
		return k.spots
	}
	var spots []spot
	if len(k.spots) <= len(s) {
		for _, sp := range k.spots {
			if _, in := slices.BinarySearch(s, sp.at); in {
				spots = append(spots, sp)
			}
		}
		return spots
	}
	if k.position == nil {
		k.position = make([]int32, len(p.nodes))
		for i, sp := range k.spots {
			k.position[sp.at] = int32(i + 1)
		}
	}
	positions := make([]int32, 0, len(s))
	for _, at := range s {
		if k.position[at] > 0 {
			positions = append(positions, k.position[at]-1)
		}
	}
	slices.Sort(positions)
	spots = make([]spot, len(positions))
	for i, position := range positions {
		spots[i] = k.spots[position]
	}
	return spots
}
