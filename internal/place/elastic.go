package place

import (
	"cmp"
	"slices"
)

// largest places as many members as it can, within one required domain. It returns that domain too.
func (p *problem) largest() (*trial, scope) {
	if p.Topology == "" {
		p.rank(len(p.nodes))
		return p.most(nil), nil
	}
	if !slices.ContainsFunc(p.classes, func(k *class) bool { return k.total > 0 }) {
		return p.newTrial(), nil
	}
	if len(p.classes) == 1 && len(p.tallied) == 0 && p.SegmentLabel == "" {
		return p.largestByCount(p.classes[0])
	}
	p.rank(len(p.nodes))
	l := p.newLayout(p.levels())
	all := l.split(l.usable, 0)
	slices.SortStableFunc(all, func(a, b *domain) int { return cmp.Compare(b.weight, a.weight) })
	best, where := p.newTrial(), scope{}
	for _, d := range all {
		if t := p.most(d.nodes); t.placed > best.placed && (p.Min == 0 || t.hasFirst()) {
			best, where = t, d.nodes
		}
	}
	return best, where
}

// largestByCount tries only the domain with the most room.
func (p *problem) largestByCount(k *class) (*trial, scope) {
	partition := p.domains(p.Topology)
	domain, _ := p.countRoom(k, p.wanted)
	where := scope{}
	for _, s := range k.spots {
		if partition.of[s.at] == domain && p.inDomain(partition, s.at) {
			where = append(where, s.at)
		}
	}
	slices.Sort(where)
	return p.most(where), where
}

func (t *trial) hasFirst() bool { return t.classOf[0] == nil || t.at[0] != unplaced }

// part places an elastic gang that does not fit whole.
func (p *problem) part() *trial {
	t, _ := p.largest()
	if t.placed >= p.least() && t.hasFirst() {
		// Now that it is known who fits, they can be placed well.
		return cmp.Or(p.only(func(member int) bool { return t.at[member] != unplaced }), t)
	}
	if p.simple() {
		return nil
	}
	left := p.least()
	return p.only(func(int) bool { left--; return left >= 0 })
}

// only places the chosen ones among the members that need a node, or returns nil.
func (p *problem) only(chosen func(member int) bool) *trial {
	r := p.Request
	r.Min, r.Members = 0, nil
	var members []int
	for i, k := range p.classOf {
		if k == nil || chosen(i) {
			members, r.Members = append(members, i), append(r.Members, p.Members[i])
		}
	}
	fewer := p.newProblem(r).solve()
	if fewer == nil {
		return nil
	}
	t := p.newTrial()
	for i, member := range members {
		if p.classOf[member] != nil {
			t.put(member, &spot{at: fewer.at[i]})
		}
	}
	return t
}
