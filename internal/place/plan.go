package place

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Member is one pod of a gang.
type Member struct {
	Shape  *Shape
	Demand Demand
	// Host pins the member to a value of kubernetes.io/hostname.
	Host string
	// Segment, unless it is 0, is the same for the members that share one value of Request.SegmentLabel.
	Segment int
	// At is the node of a member that runs already and is counted in the
	// Cluster. It only anchors topology.
	At string
	// Prefer is the member's old node, which it takes if that fits.
	Prefer string
	// Refused are nodes that kube-scheduler refused for it.
	Refused []string
	// Closed are nodes that are unhealthy, or due for maintenance too soon.
	Closed []string
	// Only, if not nil, are the only nodes that kube-scheduler would accept.
	Only []string
	// Volumes say from which nodes each of its volumes and devices can be reached.
	Volumes []*corev1.NodeSelector
}

// Suits reports whether the member may run on a node, room and other pods aside. The node may be nil.
func (m *Member) Suits(n *Node) bool {
	if n == nil || (m.Host != "" && n.Labels[corev1.LabelHostname] != m.Host) {
		return false
	}
	unreachable := func(volume *corev1.NodeSelector) bool {
		ok, _ := nodeaffinity.NewLazyErrorNodeSelector(volume).Match(n.describe(&corev1.Node{}))
		return !ok
	}
	return m.shape().judge([]*Node{n}, []slot{0}).verdicts[0] == suitable && !slices.ContainsFunc(m.Volumes, unreachable)
}

// Request is a gang to be placed.
type Request struct {
	// Members are in rank order.
	Members []Member
	// Min is 0 if all must fit. Otherwise as many as fit are placed: at least
	// Min, counting those that run already, and always the first.
	Min int
	// Topology is a node label of which all members get one value.
	Topology string
	// SegmentLabel is empty if no member has a Segment.
	SegmentLabel string
	// PreferTopology are node labels, widest first, of which members get as few values as possible.
	PreferTopology []string
	// Avoid are nodes to be used only if nothing else fits.
	Avoid []string
	// Cost, if set, orders nodes that the pods like equally, lowest first. Packing decides ties.
	Cost func(node string) int64
	// Unrelated may be set where Cluster.Related said no. It spares the look at other pods.
	Unrelated bool
}

// Placement has a node for each member, or "" for one that is left out.
type Placement []string

// Plan places a gang, or says why it cannot. It does not change c.
func (c *Cluster) Plan(r Request) (Placement, *Shortfall) {
	p := c.newProblem(r)
	if t := p.solve(); t != nil {
		return t.placement(), nil
	}
	return nil, p.shortfall()
}

// solve gives up wishes one by one: old nodes, then keeping off avoided nodes, then an elastic gang's full size.
func (p *problem) solve() *trial {
	if p.wanted == 0 {
		return p.newTrial()
	}
	if p.survey() {
		for _, wish := range []func() *problem{p.onOldNodes, p.offAvoidedNodes} {
			if narrower := wish(); narrower != nil && narrower.survey() {
				if t := narrower.whole(); t != nil {
					return t
				}
			}
		}
		if t := p.whole(); t != nil {
			return t
		}
		// Fits may have said yes on the strength of this.
		if t := p.rough(); t != nil {
			return t
		}
	}
	if p.least() == p.wanted {
		return nil
	}
	return p.part()
}

// whole places every member of a problem that has been surveyed.
func (p *problem) whole() *trial {
	levels := p.levels()
	if len(levels) == 0 && p.simple() {
		p.rank(p.wanted)
		return p.fill(nil)
	}
	p.rank(len(p.nodes))
	p.steps = searchSteps
	var t *trial
	if len(levels) > 0 {
		l := p.newLayout(levels)
		if c := l.choose(l.usable, 0); c != nil {
			t = c.trial
		}
	}
	if t == nil && p.Topology == "" {
		p.steps = searchSteps
		t = p.fill(nil)
	}
	if t == nil {
		return nil
	}
	return t.gatherRanks(levels)
}

// onOldNodes pins each member whose old node has room for it. It is nil if there is none.
func (p *problem) onOldNodes() *problem {
	var members []Member
	kept := map[memberAt]int64{}
	for i, k := range p.classOf {
		old := p.Members[i].Prefer
		at, ok := p.find(old)
		if k == nil || !ok || slices.Contains(p.Avoid, old) {
			continue
		}
		_, allowed := slices.BinarySearchFunc(k.nodes, at, p.byName)
		_, clash := p.portsOn(at).clash(p.Members[i].Demand.Ports)
		if key := (memberAt{k.members[0], at}); allowed && !clash && kept[key] < p.roomFor(k, at) {
			if kept[key]++; members == nil {
				members = slices.Clone(p.Members)
			}
			members[i].Only = []string{old}
		}
	}
	if members == nil {
		return nil
	}
	r := p.Request
	r.Members = members
	pinned := p.newProblem(r)
	pinned.dropAvoided()
	return pinned
}

func (p *problem) offAvoidedNodes() *problem {
	if len(p.Avoid) == 0 {
		return nil
	}
	narrower := p.newProblem(p.Request)
	narrower.dropAvoided()
	return narrower
}

func (p *problem) dropAvoided() {
	if avoid := p.named(p.Avoid); len(avoid) > 0 {
		for _, k := range p.classes {
			k.nodes = slices.DeleteFunc(slices.Clone(k.nodes), func(at slot) bool { return slices.Contains(avoid, at) })
		}
	}
}
