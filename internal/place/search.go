package place

import (
	"cmp"
	"slices"
)

// searchSteps bounds the nodes that one plan looks at while backtracking. It
// is enough to try every placement of six members on four nodes.
const searchSteps = 20_000

// lineup is a class with its spots in one scope.
type lineup struct {
	*class
	spots []spot
	room  int64
}

// interchangeable reports that a spot which one member passed over need not be tried for the next.
func (k *class) interchangeable() bool { return !k.ownPorts && !k.shape().Spreads() }

func (p *problem) lineups(s scope) []lineup {
	lineups := make([]lineup, len(p.classes))
	for i, k := range p.classes {
		l := lineup{class: k, spots: p.within(k, s)}
		for j := range l.spots {
			l.room += int64(l.spots[j].room)
		}
		lineups[i] = l
	}
	return lineups
}

func largestFirst(lineups []lineup) []lineup {
	return slices.SortedStableFunc(slices.Values(lineups), func(a, b lineup) int {
		return cmp.Compare(a.room*int64(len(b.spots)), b.room*int64(len(a.spots)))
	})
}

// fill places every member in a scope, or returns nil. It tries the most
// constrained first, then the largest first, and only then backtracks.
func (p *problem) fill(s scope) *trial {
	lineups := p.lineups(s)
	if slices.ContainsFunc(lineups, func(l lineup) bool { return l.room < int64(len(l.members)) }) {
		return nil
	}
	if p.SegmentLabel != "" {
		if t := p.bySegments(lineups); t.placed == t.wanted {
			return t
		}
		return nil
	}
	if t := p.newTrial(); t.greedy(lineups, true) {
		return t
	}
	if len(lineups) > 1 {
		if !p.enoughInTotal(lineups) {
			return nil
		}
		if t := p.newTrial(); t.greedy(largestFirst(lineups), true) {
			return t
		}
	}
	// One rule among like members cannot lead greedy astray. For affinity, the layout tries each domain as the scope.
	if len(lineups) == 1 && !lineups[0].ownPorts && len(p.tallied) <= 1 {
		return nil
	}
	if t := p.newTrial(); t.search(p.inTurn(lineups), 0, 0) {
		return t
	}
	return nil
}

// most places as many members as it can in a scope, the first member before any other.
func (p *problem) most(s scope) *trial {
	lineups := p.lineups(s)
	if p.SegmentLabel != "" {
		return p.bySegments(lineups)
	}
	orders := [][]lineup{lineups}
	if len(lineups) > 1 {
		smallestFirst := largestFirst(lineups)
		slices.Reverse(smallestFirst)
		orders = append(orders, largestFirst(lineups), smallestFirst)
	}
	var best *trial
	for _, order := range orders {
		t := p.newTrial()
		if i := slices.IndexFunc(order, func(l lineup) bool { return l.members[0] == 0 }); i >= 0 && p.Min > 0 {
			t.assign(0, order[i], 0)
		}
		if t.greedy(order, false); best == nil || t.placed > best.placed {
			best = t
		}
	}
	return best
}

// greedy gives each member its best spot. With all set, it stops at the first that has none.
func (t *trial) greedy(lineups []lineup, all bool) bool {
	for _, l := range t.inTurn(lineups) {
		from := 0
		for _, member := range l.members {
			if t.at[member] != unplaced {
				continue
			}
			for from < len(l.spots) && t.full(l.class, l.spots[from].at) {
				from++
			}
			if i := t.assign(member, l, from); i >= 0 {
				if l.interchangeable() {
					from = i
				}
				continue
			}
			if all {
				return false
			}
			if !l.ownPorts {
				break
			}
		}
	}
	return t.placed == t.wanted
}

// assign returns the index of the spot that it gave the member, or -1.
func (t *trial) assign(member int, l lineup, from int) int {
	for i := from; i < len(l.spots); i++ {
		if s := &l.spots[i]; t.allows(member, s.at) && !t.full(l.class, s.at) {
			t.put(member, s)
			return i
		}
	}
	return -1
}

// search backtracks over the spots of the nth member of the first lineup, and all after it.
func (t *trial) search(lineups []lineup, n, from int) bool {
	if len(lineups) == 0 {
		return true
	}
	l := lineups[0]
	if n == len(l.members) {
		return t.search(lineups[1:], 0, 0)
	}
	member := l.members[n]
	for i := from; i < len(l.spots) && t.steps > 0; i++ {
		t.steps--
		s := &l.spots[i]
		if t.full(l.class, s.at) {
			if i == from {
				from++
			}
			continue
		}
		if !t.allows(member, s.at) {
			continue
		}
		if l.interchangeable() {
			from = i
		}
		t.put(member, s)
		if t.search(lineups, n+1, from) {
			return true
		}
		t.takeBack(member, s)
	}
	return false
}

// enoughInTotal spares a hopeless search: the nodes that any class can use
// must between them have what all classes need.
func (p *problem) enoughInTotal(lineups []lineup) bool {
	short := make([]int64, len(p.resources))
	usable := map[slot]bool{}
	for _, l := range lineups {
		for _, n := range l.needs {
			if n.column >= 0 {
				short[n.column] += n.value * int64(len(l.members))
			}
		}
		for _, s := range l.spots {
			usable[s.at] = true
		}
	}
	for at := range usable {
		for column := range short {
			short[column] -= max(p.capacity[column][at]-p.used[column][at], 0)
		}
	}
	return slices.Max(short) <= 0
}
