package place

import "slices"

// trial is a placement in the making, laid over a cluster that it does not change.
type trial struct {
	*problem
	at      []slot // by member
	placed  int
	loads   map[slot]*load
	tallies []tally
	// dislike sums the grades of the chosen nodes.
	dislike int64
}

const unplaced slot = -1

// load is what a trial has put on one node.
type load struct {
	taken []int64 // by column
	ports portSet
}

func (p *problem) newTrial() *trial {
	t := &trial{problem: p, at: slices.Repeat([]slot{unplaced}, len(p.Members)), loads: map[slot]*load{}}
	for _, r := range p.tallied {
		t.tallies = append(t.tallies, newTally(r))
	}
	for _, a := range p.anchors {
		t.at[a.member] = a.at
	}
	return t
}

func (t *trial) lacks(n *need, at slot, l *load) bool {
	free := n.free(at)
	if l != nil && n.column >= 0 {
		free -= l.taken[n.column]
	}
	return free < n.value
}

// full reports that a spot has no room left for any member of a class.
func (t *trial) full(k *class, at slot) bool {
	l := t.loads[at]
	if l == nil {
		return false
	}
	for i := range k.needs {
		if t.lacks(&k.needs[i], at, l) {
			return true
		}
	}
	_, clash := l.ports.clash(k.shared)
	return clash
}

func (t *trial) clash(member int, at slot) (HostPort, bool) {
	wanted := t.Members[member].Demand.Ports
	port, clash := t.portsOn(at).clash(wanted)
	if l := t.loads[at]; !clash && l != nil {
		return l.ports.clash(wanted)
	}
	return port, clash
}

// broken is the first tallied rule that keeps a member off a node, or nil.
func (t *trial) broken(member int, at slot) *rule {
	for i := range t.tallies {
		if !t.tallies[i].admits(at, t.ties[member]) {
			return t.tallies[i].rule
		}
	}
	return nil
}

// allows checks what full does not: the member's own ports, and the rules.
func (t *trial) allows(member int, at slot) bool {
	if t.classOf[member].ownPorts {
		if _, clash := t.clash(member, at); clash {
			return false
		}
	}
	return t.broken(member, at) == nil
}

func (t *trial) put(member int, s *spot) {
	l := t.loads[s.at]
	if l == nil {
		l = &load{taken: make([]int64, len(t.resources))}
		t.loads[s.at] = l
	}
	l.ports = l.ports.with(t.Members[member].Demand.Ports)
	t.at[member] = s.at
	t.account(member, s, l, 1)
}

func (t *trial) takeBack(member int, s *spot) {
	l := t.loads[s.at]
	l.ports = l.ports.without(t.Members[member].Demand.Ports)
	t.at[member] = unplaced
	t.account(member, s, l, -1)
}

func (t *trial) account(member int, s *spot, l *load, sign int64) {
	k := t.classOf[member]
	for i := range k.needs {
		if n := &k.needs[i]; n.column >= 0 {
			l.taken[n.column] += sign * n.value
		}
	}
	t.placed += int(sign)
	t.dislike += sign * s.dislike
	t.tally(member, s.at, int(sign))
}

func (t *trial) tally(member int, at slot, delta int) {
	for i := range t.tallies {
		t.tallies[i].add(at, t.ties[member], delta)
	}
}

func (t *trial) placement() Placement {
	p := make(Placement, len(t.at))
	for i, at := range t.at {
		if p[i] = t.Members[i].At; at != unplaced {
			p[i] = t.nodes[at].Name
		}
	}
	return p
}
