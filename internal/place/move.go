package place

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Move finds the best other node among some for one member of a plan whose
// demands are all counted in c. It keeps every hard rule of the request.
func (c *Cluster) Move(r Request, p Placement, member int, among []string) (node string, ok bool) {
	r.Min, r.Members = 0, anchored(r, p)
	m := &r.Members[member]
	m.At, m.Prefer = "", ""
	m.Only = slices.DeleteFunc(slices.Clone(among), func(name string) bool {
		return name == p[member] || m.Only != nil && !slices.Contains(m.Only, name)
	})
	if len(m.Only) == 0 {
		return "", false
	}
	if c.related(r.Members[member : member+1]) {
		// Where the member is planned now, its rules would count it as another pod.
		c = c.Clone()
		c.removeTraits(c.slots[p[member]], m.Demand.Traits)
	}
	t := c.newProblem(r).solve()
	if t == nil {
		return "", false
	}
	return c.nodes[t.at[member]].Name, true
}

// nowhere anchors a member that is left out: no node has this name.
const nowhere = "\x00"

func anchored(r Request, p Placement) []Member {
	members := slices.Clone(r.Members)
	for i := range members {
		if members[i].At = p[i]; p[i] == "" {
			members[i].At = nowhere
		}
	}
	return members
}

// Trade finds a sibling whose planned node is among some and that can change
// places with a member, leaving the plan as good as it was. It is for a member
// that kube-scheduler refuses only because of the order in which the gang
// arrives, as with a topology spread. free says which siblings may still move.
func (c *Cluster) Trade(r Request, p Placement, member int, among []string, free func(sibling int) bool) (sibling int, ok bool) {
	problem := c.newProblem(r)
	k := problem.classOf[member]
	if k == nil {
		return 0, false
	}
	clashes := func(comer, leaver int) bool {
		at, known := c.find(p[leaver])
		if !known {
			return true
		}
		_, clash := c.portsOn(at).without(r.Members[leaver].Demand.Ports).clash(r.Members[comer].Demand.Ports)
		return clash
	}
	for _, other := range k.members {
		if p[other] != p[member] && r.Members[other].Segment == r.Members[member].Segment && free(other) && slices.Contains(among, p[other]) && !clashes(member, other) && !clashes(other, member) {
			return other, true
		}
	}
	return 0, false
}

// Twin is Move for a node that is exactly as good as the planned one. Its cost
// is that of a look at each node offered.
func (c *Cluster) Twin(r Request, p Placement, member int, among []string) (node string, ok bool) {
	m := &r.Members[member]
	planned, known := c.find(p[member])
	if !known || !c.indifferent(r, m) || c.related(r.Members[member:member+1]) {
		return "", false
	}
	for i, name := range p {
		if i != member && (name == p[member] || len(r.Members[i].shape().peers) > 0) {
			return "", false
		}
	}
	like := c.likenessOf(m, planned, true)
	for _, name := range among {
		if at, known := c.find(name); known && at != planned && like.matches(at) &&
			!slices.Contains(r.Avoid, name) && !slices.Contains(p, name) && c.HasRoom(name, m.Demand) {
			return name, true
		}
	}
	return "", false
}

// Interchangeable says for each member, before p is counted in c, whether its
// twins are so common that any sample of 100 nodes that fit it will hold one.
func (c *Cluster) Interchangeable(r Request, p Placement) []bool {
	result := make([]bool, len(p))
	if c.related(r.Members) {
		return result
	}
	sharing := make(map[string]int, len(p))
	for _, name := range p {
		sharing[name]++
	}
	type answer struct {
		member *Member
		like   likeness
		common bool
	}
	var answers []answer
	for i, name := range p {
		m := &r.Members[i]
		at, known := c.find(name)
		if !known || sharing[name] > 1 || !c.indifferent(r, m) {
			continue
		}
		n := slices.IndexFunc(answers, func(a answer) bool { return a.member.alike(m) && a.like.matches(at) })
		if n < 0 {
			// Each answer costs a scan, and few kinds of node can be the commonest.
			if n = len(answers); n == 16 {
				continue
			}
			like := c.likenessOf(m, at, false)
			answers = append(answers, answer{m, like, like.common(m)})
		}
		result[i] = answers[n].common
	}
	return result
}

// indifferent reports that nothing but room, preferences and other pods ties a member to a node.
func (c *Cluster) indifferent(r Request, m *Member) bool {
	return r.Topology == "" && m.Segment == 0 && m.At == "" && m.Host == "" && m.Prefer == "" && m.Only == nil &&
		len(m.Refused)+len(m.Closed)+len(m.Volumes) == 0 &&
		!slices.ContainsFunc(r.PreferTopology, func(key string) bool {
			return key != corev1.LabelHostname && len(c.domains(key).nodes) > 0
		})
}

// likeness recognises the nodes that are as good as a planned one.
type likeness struct {
	*Cluster
	suits   *suitability
	planned slot
	use     []int64 // by column, without the member
}

func (c *Cluster) likenessOf(m *Member, planned slot, counted bool) likeness {
	l := likeness{Cluster: c, suits: c.suitability(m.shape()), planned: planned, use: make([]int64, len(c.used))}
	for column, name := range c.resources {
		if l.use[column] = c.used[column][planned]; counted {
			l.use[column] -= m.Demand.Resources.Get(name)
		}
	}
	if counted {
		l.use[podsColumn]--
	}
	return l
}

func (l likeness) matches(at slot) bool {
	for column, use := range l.use {
		if l.used[column][at] != use || l.capacity[column][at] != l.capacity[column][l.planned] {
			return false
		}
	}
	return l.suits.verdicts[at] == suitable && l.suits.liking[at] == l.suits.liking[l.planned]
}

// common reports that fewer than 100 of the nodes that fit are no twins, or at most one in ten.
func (l likeness) common(m *Member) bool {
	needs := l.needsOf(m.Demand.Resources)
	twins, others := 0, 0
	for _, at := range l.suits.nodes {
		if l.matches(at) {
			twins++
		} else if l.room(at, needs, 1) > 0 {
			others++
		}
	}
	return others < 100 || others*10 <= twins
}
