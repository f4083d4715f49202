package place

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Key is equal for requests that fit in the same clusters, and fall short in the same words.
func (r Request) Key() string {
	var key strings.Builder
	fmt.Fprintf(&key, "%d %d %q %q", len(r.Members), r.Min, r.Topology, r.SegmentLabel)
	for i := range r.Members {
		m := &r.Members[i]
		hasRules := !r.Unrelated && m.Demand.Traits != nil
		if i > 0 && !hasRules && m.alike(&r.Members[i-1]) && m.At == r.Members[i-1].At && m.Segment == r.Members[i-1].Segment && slices.Equal(m.Demand.Ports, r.Members[i-1].Demand.Ports) {
			continue
		}
		fmt.Fprintf(&key, "|%d %s %s %d", i, m.key(ties{}), m.At, m.Segment)
		for _, p := range m.Demand.Ports {
			key.WriteString(p.IP)
			key.Write([]byte{byte(p.Port >> 8), byte(p.Port)})
			key.WriteString(string(p.Protocol))
		}
		if t := m.Demand.Traits; hasRules {
			fmt.Fprint(&key, t.shared.Value().namespace, "/", t.shared.Value().labels, t.own)
		}
	}
	return key.String()
}

// Reach is the nodes on which some member of a request would fit now.
type Reach struct{ problem *problem }

// Reach must not be used after c has changed.
func (c *Cluster) Reach(r Request) Reach { return Reach{c.newProblem(r)} }

// Has reports whether a node is one of them.
func (r Reach) Has(node string) bool {
	p := r.problem
	at, ok := p.find(node)
	return ok && slices.ContainsFunc(p.classes, func(k *class) bool {
		if k.suits.verdicts[at] != suitable || p.roomFor(k, at) == 0 {
			return false
		}
		if len(k.nodes) == len(k.suits.nodes) {
			return true
		}
		_, allowed := slices.BinarySearchFunc(k.nodes, at, p.byName)
		return allowed
	})
}

// Breadth is the number of nodes, room aside, that the least choosy member may use.
func (r Reach) Breadth() (most int) {
	for _, k := range r.problem.classes {
		most = max(most, len(k.nodes))
	}
	return most
}

// Within confines the members that need a node to those that all of some selectors match.
func (r Request) Within(selectors ...*corev1.NodeSelector) Request {
	if len(selectors) == 0 {
		return r
	}
	r.Members = slices.Clone(r.Members)
	for i := range r.Members {
		r.Members[i].Volumes = slices.Concat(r.Members[i].Volumes, selectors)
	}
	return r
}

// Outside keeps the members that need a node off some that are closed, in place of any others.
func (r Request) Outside(closed []string) Request {
	if len(r.Members) == 0 || slices.Equal(closed, r.Members[0].Closed) {
		return r
	}
	r.Members = slices.Clone(r.Members)
	for i := range r.Members {
		r.Members[i].Closed = closed
	}
	return r
}
