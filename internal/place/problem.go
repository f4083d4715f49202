package place

import (
	"cmp"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// problem is a Request prepared for one Cluster.
type problem struct {
	*Cluster
	Request
	// tallied are those of the rules for which a trial must count the members.
	rules, tallied []*rule
	ties           []ties // by member; nil without rules
	// followers reports that the classes must be placed in turn.
	followers bool
	// classes hold the members that need a node; classOf is nil for the others.
	classes []*class
	classOf []*class
	anchors []memberAt
	wanted  int
	// steps is what is left of the budget for backtracking.
	steps int
}

type memberAt struct {
	member int
	at     slot
}

// class is a set of members that differ at most in their ports.
type class struct {
	*Member       // the first
	members []int // by rank
	ties
	// turn is higher than that of each class which meets its affinity.
	turn  int
	needs []need
	suits *suitability
	// nodes are those that the class may use, room aside, by name.
	nodes []slot
	// shared are the ports that all its members want; ownPorts says that some want others.
	shared   []HostPort
	ownPorts bool

	// spots are the nodes with room, best first once ranked; total is the room in them.
	spots    []spot
	total    int64
	position []int32 // by slot: 1 + the index in spots, filled on demand
}

func (m *Member) shape() *Shape { return cmp.Or(m.Shape, anyShape) }

func (c *Cluster) newProblem(r Request) *problem {
	p := &problem{Cluster: c, Request: r, classOf: make([]*class, len(r.Members)), steps: searchSteps}
	p.gatherRules()
	var last *class
	var byKey map[string]*class
	for i := range r.Members {
		m := &r.Members[i]
		if m.At != "" {
			if at, ok := c.find(m.At); ok {
				p.anchors = append(p.anchors, memberAt{i, at})
			}
			continue
		}
		switch {
		case last == nil:
			last = p.newClass(i)
		case last.ties != p.tiesOf(i) || !last.alike(m):
			if byKey == nil {
				byKey = map[string]*class{last.key(last.ties): last}
			}
			key := m.key(p.tiesOf(i))
			if last = byKey[key]; last == nil {
				last = p.newClass(i)
				byKey[key] = last
			}
		}
		last.join(i, m)
		p.classOf[i] = last
		p.wanted++
	}
	p.orderFollowers()
	return p
}

// alike is the quick test for neighbours in rank. Members that fail it may still have one key.
func (m *Member) alike(other *Member) bool {
	return m.shape().key == other.shape().key && m.Demand.Resources.Equal(other.Demand.Resources) && m.Host == other.Host &&
		slices.Equal(m.Refused, other.Refused) && slices.Equal(m.Closed, other.Closed) && slices.Equal(m.Volumes, other.Volumes) &&
		(m.Only == nil) == (other.Only == nil) && slices.Equal(m.Only, other.Only)
}

func (m *Member) key(t ties) string {
	key := append(make([]byte, 0, 128), m.shape().key[:]...)
	key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(t.owns)), uint64(t.matches))
	for _, a := range m.Demand.Resources.amounts {
		key = binary.AppendVarint(append(key, a.name...), a.value)
	}
	list := func(mark byte, words ...string) {
		for _, word := range words {
			key = append(append(key, mark), word...)
		}
	}
	list(0, m.Host)
	list(1, m.Refused...)
	list(4, m.Closed...)
	if m.Only != nil {
		list(2, "")
		list(2, m.Only...)
	}
	for _, v := range m.Volumes {
		if v != nil {
			// Marshal fails only for types that a selector does not hold.
			data, _ := v.Marshal()
			list(3, string(data))
		}
	}
	return string(key)
}

func (p *problem) newClass(member int) *class {
	m := &p.Members[member]
	k := &class{
		Member: m, ties: p.tiesOf(member), needs: p.needsOf(m.Demand.Resources), suits: p.suitability(m.shape()),
		shared: m.Demand.Ports,
	}
	k.nodes, _ = p.candidates(m, k.suits)
	p.classes = append(p.classes, k)
	return k
}

func (k *class) join(member int, m *Member) {
	k.members = append(k.members, member)
	if !slices.Equal(m.Demand.Ports, k.Demand.Ports) {
		k.ownPorts = true
		k.shared = slices.DeleteFunc(slices.Clone(k.shared), func(p HostPort) bool { return !slices.Contains(m.Demand.Ports, p) })
	}
}

// candidates narrows the nodes that suit a member by what is its own. If none is left, it says why.
func (c *Cluster) candidates(m *Member, suits *suitability) (nodes []slot, why string) {
	nodes = suits.nodes
	narrow := func(kept []slot, reason string) {
		if nodes = kept; len(kept) == 0 && why == "" {
			why = reason
		}
	}
	if m.Host != "" {
		narrow(c.intersect(nodes, c.labelled(corev1.LabelHostname, m.Host)), "")
	}
	if len(nodes) == 0 {
		return nil, ""
	}
	for _, volume := range m.Volumes {
		if volume != nil {
			narrow(c.reaching(volume, nodes), "no suitable node can reach its volumes and devices")
		}
	}
	const refused = "kube-scheduler refused every suitable node"
	if m.Only != nil {
		narrow(c.intersect(nodes, c.named(m.Only)), refused)
	}
	leaveOut := func(names []string, reason string) {
		if len(names) == 0 {
			return
		}
		out := c.named(names)
		slices.Sort(out)
		narrow(slices.DeleteFunc(slices.Clone(nodes), func(at slot) bool {
			_, found := slices.BinarySearch(out, at)
			return found
		}), reason)
	}
	leaveOut(m.Refused, refused)
	leaveOut(m.Closed, "no suitable node is open to it")
	return nodes, why
}

// simple reports that counting room decides exactly whether the members fit in a set of nodes.
func (p *problem) simple() bool {
	return len(p.classes) == 1 && len(p.tallied) == 0 && !p.classes[0].ownPorts && p.SegmentLabel == ""
}

// least is how many of the members that need a node must get one.
func (p *problem) least() int {
	if p.Min == 0 {
		return p.wanted
	}
	least := min(p.Min-(len(p.Members)-p.wanted), p.wanted)
	if p.wanted > 0 && p.classOf[0] != nil {
		return max(least, 1)
	}
	return max(least, 0)
}
