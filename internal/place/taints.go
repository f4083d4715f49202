package place

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// exclusion is the nodes that a pod selects, and that one taint keeps it off.
type exclusion struct {
	taint corev1.Taint
	nodes []slot
}

// exclude files a node under a taint.
func (s *suitability) exclude(taint *corev1.Taint, at slot) {
	i := slices.IndexFunc(s.exclusions, func(e exclusion) bool { return e.taint == *taint })
	if i < 0 {
		if i = len(s.exclusions); i == maxExclusions {
			return
		}
		s.exclusions = append(s.exclusions, exclusion{taint: *taint})
	}
	s.exclusions[i].nodes = append(s.exclusions[i].nodes, at)
}

// maxExclusions bounds the search in exclude: an autoscaler gives its taint another value on each node.
const maxExclusions = 32

// noteTaints names the taints and cordons on nodes that a class could otherwise use, those with the
// most nodes first. It goes by capacity and not by what is free, so that the text does not change with every pod.
func (p *problem) noteTaints(s *Shortfall, k *class) {
	var behind []exclusion
	for _, e := range k.suits.exclusions {
		usable, _ := p.candidates(k.Member, &suitability{nodes: e.nodes})
		if usable = slices.DeleteFunc(slices.Clone(usable), k.outgrows); len(usable) > 0 {
			behind = append(behind, exclusion{e.taint, usable})
		}
	}
	slices.SortStableFunc(behind, func(a, b exclusion) int { return cmp.Compare(len(b.nodes), len(a.nodes)) })
	for _, e := range behind {
		s.note(p.describeExclusion(e))
	}
}

// outgrows reports that a member of the class would not fit on a node even if that were empty.
func (k *class) outgrows(at slot) bool {
	for i := range k.needs {
		if n := &k.needs[i]; n.column < 0 || n.capacity[at] < n.value {
			return true
		}
	}
	return false
}

// describeExclusion reads "node a is cordoned", or "3 nodes, such as a, have the untolerated taint team=x:NoSchedule".
func (p *problem) describeExclusion(e exclusion) string {
	first := p.nodes[e.nodes[0]].Name
	subject, is, has := "node "+first, "is", "has"
	if len(e.nodes) > 1 {
		subject, is, has = fmt.Sprintf("%d nodes, such as %s,", len(e.nodes), first), "are", "have"
	}
	if e.taint.Key == corev1.TaintNodeUnschedulable {
		return fmt.Sprintf("%s %s cordoned", subject, is)
	}
	return fmt.Sprintf("%s %s the untolerated taint %s", subject, has, e.taint.ToString())
}
