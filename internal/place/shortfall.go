package place

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Shortfall says why a gang does not fit. It counts whole pods, so that its
// text stays the same while other pods come and go.
type Shortfall struct {
	// Fit of Of pods fit, counting those that run already. Of is the minimum of an elastic gang.
	Fit, Of int
	// Topology is the label of which they need one value, if any.
	Topology string
	// SegmentLabel is set where only whole segments count.
	SegmentLabel string
	// Short is what the other pods ask for, of the resources that keep them out.
	Short Resources
	// Causes are any other obstacles.
	Causes []string
}

// String reads "16 of 17 pods fit: short of 1 nvidia.com/gpu".
func (s *Shortfall) String() string {
	text := fmt.Sprintf("%d of %d pods fit", s.Fit, s.Of)
	if s.Topology != "" {
		text += " in one " + s.Topology
	}
	if s.SegmentLabel != "" {
		text += " with each segment in one " + s.SegmentLabel
	}
	causes := s.Causes
	if len(s.Short.amounts) > 0 {
		causes = slices.Concat([]string{"short of " + s.Short.String()}, causes)
	}
	if len(causes) == 0 {
		return text
	}
	return text + ": " + strings.Join(causes, "; ")
}

const maxCauses = 4

func (s *Shortfall) note(cause string) {
	if len(s.Causes) < maxCauses && !slices.Contains(s.Causes, cause) {
		s.Causes = append(s.Causes, cause)
	}
}

func (p *problem) shortfall() *Shortfall {
	t, where := p.largest()
	running := len(p.Members) - p.wanted
	missing := max(p.least()-t.placed, 1)
	s := &Shortfall{Fit: running + p.least() - missing, Of: running + p.least(), Topology: p.Topology, SegmentLabel: p.SegmentLabel}
	left := map[*class][]int{}
	var classes []*class
	for member, k := range p.classOf {
		if k != nil && t.at[member] == unplaced && missing > 0 {
			if left[k] == nil {
				classes = append(classes, k)
			}
			left[k] = append(left[k], member)
			missing--
		}
	}
	for _, k := range classes {
		t.explain(s, k, left[k], where)
	}
	for _, k := range classes {
		p.noteTaints(s, k)
	}
	return s
}

// explain names what keeps some members of a class off the nodes that it may use.
func (t *trial) explain(s *Shortfall, k *class, members []int, where scope) {
	if len(k.nodes) == 0 {
		s.note(t.whyNoNode(k))
		return
	}
	nodes := k.nodes
	if t.Topology != "" {
		partition := t.domains(t.Topology)
		if len(where) > 0 {
			nodes = slices.DeleteFunc(slices.Clone(nodes), func(at slot) bool { return partition.of[at] != partition.of[where[0]] })
		} else if partition.labelled < t.Len() || len(t.anchors) > 0 {
			nodes = slices.DeleteFunc(slices.Clone(nodes), func(at slot) bool { return !t.inDomain(partition, at) })
		}
		if len(nodes) == 0 {
			s.note("no suitable node is in such a domain")
			return
		}
	}
	if cause := t.obstacle(k, members[0], nodes); cause != "" {
		s.note(cause)
		return
	}
	// Name resources until every node lacks one of them, the scarcest first.
	for len(nodes) > 0 {
		var scarcest *need
		var fewest []slot
		for i := range k.needs {
			having := t.having(&k.needs[i], nodes)
			if scarcest == nil || len(having) < len(fewest) {
				scarcest, fewest = &k.needs[i], having
			}
			if len(having) == 0 {
				break
			}
		}
		if len(fewest) == len(nodes) {
			return
		}
		s.Short = s.Short.Add(Resources{[]amount{{scarcest.name, scarcest.value * int64(len(members))}}})
		nodes = fewest
	}
}

func (t *trial) having(n *need, nodes []slot) (having []slot) {
	for nodes = n.skip(nodes); len(nodes) > 0; nodes = n.skip(nodes[1:]) {
		if at := nodes[0]; !t.lacks(n, at, t.loads[at]) {
			having = append(having, at)
		}
	}
	return having
}

// obstacle is the port or the rule that keeps a member off a node that has the resources for it.
func (t *trial) obstacle(k *class, member int, nodes []slot) string {
	if len(t.rules) == 0 && len(t.Members[member].Demand.Ports) == 0 {
		return ""
	}
	for i := range k.needs {
		nodes = t.having(&k.needs[i], nodes)
	}
	for _, at := range nodes {
		if port, clash := t.clash(member, at); clash {
			return fmt.Sprintf("host port %s is taken where there is room", port)
		}
		if r := cmp.Or(t.barring(k, at), t.broken(member, at)); r != nil {
			return fmt.Sprintf("%s rules out the nodes with room", r)
		}
	}
	return ""
}

func (p *problem) whyNoNode(k *class) string {
	if _, why := p.candidates(k.Member, k.suits); why != "" {
		return why
	}
	if name := p.claimsOnly(k); name != "" {
		return fmt.Sprintf("the matching nodes offer %s only through ResourceClaims", name)
	}
	if k.Host != "" {
		nodes := p.labelled(corev1.LabelHostname, k.Host)
		switch {
		case len(nodes) == 0:
			return fmt.Sprintf("no node has the hostname %q", k.Host)
		case k.suits.verdicts[nodes[0]]&selected == 0:
			return fmt.Sprintf("host %q does not match the node selector or affinity", k.Host)
		default:
			return fmt.Sprintf("host %q is cordoned or tainted", k.Host)
		}
	}
	switch {
	case p.Len() == 0:
		return "the cluster has no nodes"
	case slices.ContainsFunc(k.suits.verdicts, func(v verdict) bool { return v&selected != 0 }):
		return "every matching node is cordoned or tainted"
	default:
		return "no node matches the node selector or affinity"
	}
}
