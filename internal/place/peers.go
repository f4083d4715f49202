package place

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"
)

// peerRule is one hard rule about a pod's place among other pods, in the domains of one node label.
type peerRule struct {
	// id is equal for rules that are.
	id   string
	kind ruleKind
	key  string
	// selectors must all pick a pod for it to count. Only affinity has several.
	selectors []*Selector
	// keys are those of all the pod's rules of this kind, for affinity and spread.
	keys []string

	// The rest is for spread. counts is the verdict that a node needs for its pods and its domain to count.
	maxSkew, minDomains int
	counts              verdict
}

type ruleKind uint8

const (
	// keepsAway is a term of the pod's required anti-affinity.
	keepsAway ruleKind = iota
	// isKeptAway stands for the terms of other pods that select it.
	isKeptAway
	// joins is one topology key of its required affinity.
	joins
	// spreads is a topology spread constraint with DoNotSchedule.
	spreads
)

func identified(r *peerRule) *peerRule {
	r.id = fmt.Sprint(r.kind, " ", r.key, r.selectors, r.keys, r.maxSkew, r.minDomains, r.counts)
	return r
}

func (r *peerRule) spreads() bool { return r.kind == spreads }

func (r *peerRule) String() string {
	switch r.kind {
	case keepsAway:
		return "pod anti-affinity on " + r.key
	case isKeptAway:
		return "another pod's anti-affinity on " + r.key
	case joins:
		return "pod affinity on " + r.key
	}
	return "topology spread over " + r.key
}

// sees reports whether the rule counts the pods that it selects while they are in some state.
func (r *peerRule) sees(p presence) bool {
	switch r.kind {
	case spreads:
		return p == staying
	case joins:
		return p != expected
	}
	return true
}

func peerRulesOf(pod *corev1.Pod) (rules []*peerRule) {
	if a := antiAffinityOf(pod); a != nil {
		rules = append(rules, a.rules...)
	}
	return append(append(rules, affinityRulesOf(pod)...), spreadRulesOf(pod)...)
}

// affinityRulesOf gives each term the selectors of all: kube-scheduler counts only the pods that match every term.
func affinityRulesOf(pod *corev1.Pod) (rules []*peerRule) {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAffinity == nil {
		return nil
	}
	var selectors []*Selector
	var keys []string
	for _, term := range pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		selectors, keys = append(selectors, selectorOf(pod, &term)), append(keys, term.TopologyKey)
	}
	for _, key := range keys {
		rules = append(rules, identified(&peerRule{kind: joins, key: key, selectors: selectors, keys: keys}))
	}
	return rules
}

func spreadRulesOf(pod *corev1.Pod) (rules []*peerRule) {
	var keys []string
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		selector := parseSelector(c.LabelSelector)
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
		rule := &peerRule{
			kind: spreads, key: c.TopologyKey, selectors: []*Selector{newSelector([]string{pod.Namespace}, nil, selector)},
			maxSkew: int(c.MaxSkew), minDomains: int(ptr.Deref(c.MinDomains, 1)),
		}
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
		identified(rule)
	}
	return rules
}
