package place

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"
)

// peerRule is a required anti-affinity term or a hard spread constraint. Only
// its effect among the members of one gang is modelled.
type peerRule struct {
	id       string
	key      string
	selector labels.Selector

	// The rest is zero for anti-affinity.
	maxSkew, minDomains int
	// counts is the verdict that a node needs for its domain to count, and keys the labels.
	counts verdict
	keys   []string
}

func (r *peerRule) spreads() bool { return r.maxSkew > 0 }

func (r *peerRule) String() string {
	if r.spreads() {
		return "topology spread over " + r.key
	}
	return "pod anti-affinity on " + r.key
}

func peerRulesOf(pod *corev1.Pod) (rules []*peerRule) {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		for _, term := range a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			if selector, ok := siblingSelector(pod, term); ok {
				rules = append(rules, &peerRule{key: term.TopologyKey, selector: selector})
			}
		}
	}
	rules = append(rules, spreadRulesOf(pod)...)
	for _, r := range rules {
		r.id = fmt.Sprint(r.key, "|", r.selector, "|", r.maxSkew, r.minDomains, r.counts, r.keys)
	}
	return rules
}

func spreadRulesOf(pod *corev1.Pod) (rules []*peerRule) {
	var keys []string
	for _, c := range pod.Spec.TopologySpreadConstraints {
		selector, err := metav1.LabelSelectorAsSelector(c.LabelSelector)
		if c.WhenUnsatisfiable != corev1.DoNotSchedule || err != nil {
			continue
		}
		for _, key := range c.MatchLabelKeys {
			if value, ok := pod.Labels[key]; ok {
				if same, err := labels.NewRequirement(key, selection.Equals, []string{value}); err == nil {
					selector = selector.Add(*same)
				}
			}
		}
		if selector.Empty() {
			// kube-scheduler counts no pod for an empty selector.
			selector = labels.Nothing()
		}
		rule := &peerRule{key: c.TopologyKey, selector: selector, maxSkew: int(c.MaxSkew), minDomains: int(ptr.Deref(c.MinDomains, 1))}
		if ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor {
			rule.counts |= selected
		}
		if ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor {
			rule.counts |= tolerated
		}
		rules, keys = append(rules, rule), append(keys, c.TopologyKey)
	}
	for _, rule := range rules {
		rule.keys = keys
	}
	return rules
}

// nearKeysOf finds required affinity that the pod itself satisfies. It becomes
// a preference only, since pods outside the gang may satisfy it too.
func nearKeysOf(pod *corev1.Pod) (keys []string) {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		for _, term := range a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			if selector, ok := siblingSelector(pod, term); ok && selector.Matches(labels.Set(pod.Labels)) {
				keys = append(keys, term.TopologyKey)
			}
		}
	}
	return keys
}

// siblingSelector is a term's selector, if the term is known to cover the pod's own namespace.
func siblingSelector(pod *corev1.Pod, term corev1.PodAffinityTerm) (labels.Selector, bool) {
	covers := slices.Contains(term.Namespaces, pod.Namespace)
	if ns := term.NamespaceSelector; ns == nil {
		covers = covers || len(term.Namespaces) == 0
	} else {
		covers = covers || len(ns.MatchLabels)+len(ns.MatchExpressions) == 0
	}
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	return selector, covers && err == nil && term.LabelSelector != nil
}

// ruleSet has a bit for each of a problem's rules. Any beyond maxRules are left to kube-scheduler.
type ruleSet uint64

const maxRules = 64

func (s ruleSet) has(i int) bool { return s&(1<<i) != 0 }

// ties says which rules a member has, and which select it.
type ties struct{ owns, matches ruleSet }

// rule is a peerRule tied to a cluster.
type rule struct {
	*peerRule
	shape shapeKey // of a spread rule's owners, whose wishes decide which domains count
	of    []int32  // domain by slot
	// counted and domains are the nodes and the number of domains over which the skew is taken.
	counted []bool
	domains int
}

func (c *Cluster) newRule(r *peerRule, owner *Shape) *rule {
	partition := c.domains(r.key)
	bound := &rule{peerRule: r, shape: owner.key, of: partition.of}
	if !r.spreads() {
		return bound
	}
	verdicts := c.suitability(owner).verdicts
	bound.counted = make([]bool, len(c.nodes))
	for _, nodes := range partition.nodes {
		counts := false
		for _, at := range nodes {
			unlabelled := slices.ContainsFunc(r.keys, func(key string) bool { _, ok := c.nodes[at].Labels[key]; return !ok })
			bound.counted[at] = verdicts[at]&r.counts == r.counts && !unlabelled
			counts = counts || bound.counted[at]
		}
		if counts {
			bound.domains++
		}
	}
	return bound
}

// tally counts the members that a rule concerns, by domain.
type tally struct {
	*rule
	owners, matches map[int32]int
	// reached[n] is the number of domains with more than n matches.
	reached map[int]int
}

func newTally(r *rule) tally {
	return tally{rule: r, owners: map[int32]int{}, matches: map[int32]int{}, reached: map[int]int{}}
}

func (t *tally) add(at slot, owns, matches bool, delta int) {
	domain := t.of[at]
	if domain == noDomain || t.spreads() && !t.counted[at] {
		return
	}
	if owns {
		t.owners[domain] += delta
	}
	if matches {
		before := t.matches[domain]
		t.matches[domain] += delta
		t.reached[min(before, before+delta)] += delta
	}
}

// admits is kube-scheduler's check of one more pod.
func (t *tally) admits(at slot, owns, matches bool) bool {
	domain := t.of[at]
	if !t.spreads() {
		return domain == noDomain || (!owns || t.matches[domain] == 0) && (!matches || t.owners[domain] == 0)
	}
	if !owns {
		return true
	}
	// Every domain must have at least this many already.
	floor := t.matches[domain] - t.maxSkew
	if matches {
		floor++
	}
	return t.counted[at] && (floor <= 0 || t.domains >= t.minDomains && t.reached[floor-1] == t.domains)
}
