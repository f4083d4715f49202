package place

import (
	"cmp"
	"slices"
)

// Fits reports whether Plan would succeed, usually at a fraction of its cost.
func (c *Cluster) Fits(r Request) bool { return c.newProblem(r).fits() }

// Lacks is the Shortfall of Plan, or nil, without the cost of placing a gang that fits.
func (c *Cluster) Lacks(r Request) *Shortfall {
	p := c.newProblem(r)
	if p.fits() {
		return nil
	}
	p.survey()
	return p.shortfall()
}

// fits is asked many times for each waiting gang, so it searches only where
// counting cannot say no and a rough placement cannot say yes.
func (p *problem) fits() bool {
	optional := p.wanted - p.least()
	for _, k := range p.classes {
		if _, enough := p.countRoom(k, len(k.members)-optional); !enough {
			return false
		}
	}
	return p.simple() || p.rough() != nil || p.solve() != nil
}

// countRoom looks for room for some members of a class, in one required domain.
// It returns the first domain that has enough, or else the one with the most.
func (p *problem) countRoom(k *class, members int) (domain int32, enough bool) {
	if members <= 0 {
		return noDomain, true
	}
	found := make([]int64, 1)
	var partition *domains
	if p.Topology != "" {
		partition = p.domains(p.Topology)
		found = make([]int64, max(len(partition.nodes), 1))
	}
	first := &k.needs[0]
	for nodes := first.skip(k.nodes); len(nodes) > 0; nodes = first.skip(nodes[1:]) {
		at := nodes[0]
		if partition != nil {
			if domain = partition.of[at]; !p.inDomain(partition, at) {
				continue
			}
		}
		if found[domain] += p.roomFor(k, at); found[domain] >= int64(members) {
			return domain, true
		}
	}
	return int32(slices.Index(found, slices.Max(found))), false
}

// inDomain reports whether a node has the required label, with the value of the members that already run.
func (p *problem) inDomain(partition *domains, at slot) bool {
	of := partition.of
	return of[at] != noDomain && (len(p.anchors) == 0 || of[p.anchors[0].at] == noDomain || of[p.anchors[0].at] == of[at])
}

// rough places every member on the first few nodes that have room, good or not, or returns nil. It knows no segments.
func (p *problem) rough() *trial {
	if p.wanted == 0 {
		return p.newTrial()
	}
	if p.SegmentLabel != "" {
		return nil
	}
	lineups := make([]lineup, len(p.classes))
	for i, k := range p.classes {
		lineups[i].class = k
	}
	slices.SortFunc(lineups, func(a, b lineup) int {
		return cmp.Or(cmp.Compare(len(a.nodes), len(b.nodes)), cmp.Compare(a.members[0], b.members[0]))
	})
	inScope := func(slot) bool { return true }
	if p.Topology != "" {
		domain, enough := p.countRoom(lineups[0].class, len(lineups[0].members))
		if !enough {
			return nil
		}
		of := p.domains(p.Topology).of
		inScope = func(at slot) bool { return of[at] == domain }
	}
	for i := range lineups {
		l, first := &lineups[i], &lineups[i].needs[0]
		for nodes := first.skip(l.nodes); len(nodes) > 0 && len(l.spots) < 2*p.wanted; nodes = first.skip(nodes[1:]) {
			if inScope(nodes[0]) && p.roomFor(l.class, nodes[0]) > 0 {
				l.spots = append(l.spots, spot{at: nodes[0]})
			}
		}
	}
	if t := p.newTrial(); t.greedy(lineups, true) {
		return t
	}
	return nil
}
