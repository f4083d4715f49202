package place

import "slices"

// rule is a peerRule tied to a cluster.
type rule struct {
	*peerRule
	cluster *Cluster
	// bit is its place in the ties of a problem's members.
	bit   int
	shape shapeKey // of a spread rule's owners, whose wishes decide which domains count
	of    []int32  // domain by slot
	// counted and domains are the nodes and the number of domains over which the skew is taken.
	counted []bool
	domains int
	// mutual reports that where one member goes decides where another may.
	mutual bool
	// found is nil until it is needed, and in a cluster without room it never is.
	found *podCount
}

// podCount is how many of a cluster's pods a rule counts.
type podCount struct {
	byDomain []int32
	// some reports that affinity has a pod to join, in a domain of any of its keys.
	some bool
	// reached[n] is the number of domains with more than n, for spread.
	reached map[int]int
}

func (c *Cluster) newRule(r *peerRule, owner *Shape) *rule {
	partition := c.domains(r.key)
	bound := &rule{peerRule: r, cluster: c, shape: owner.key, of: partition.of}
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

// matcher tells whether all the rule's selectors pick a pod.
func (r *rule) matcher() func(*Traits) bool {
	matchers := make([]matcher, len(r.selectors))
	for i, s := range r.selectors {
		matchers[i] = matcher{cluster: r.cluster, selector: s}
	}
	return func(t *Traits) bool {
		for i := range matchers {
			if !matchers[i].matches(t) {
				return false
			}
		}
		return true
	}
}

// inScope reports whether the pods of a node count towards its domain.
func (r *rule) inScope(at slot) bool { return r.of[at] != noDomain && (!r.spreads() || r.counted[at]) }

// hasKey reports whether a node has the label of any of the owner's rules of this kind.
func (r *rule) hasKey(at slot) bool {
	n := r.cluster.nodes[at]
	return n != nil && slices.ContainsFunc(r.keys, func(key string) bool { _, ok := n.Labels[key]; return ok })
}

func (r *rule) newCount() *podCount {
	return &podCount{byDomain: make([]int32, len(r.cluster.domains(r.key).nodes)), reached: map[int]int{}}
}

// existing counts the pods that the cluster has already.
func (r *rule) existing() *podCount {
	if r.found != nil {
		return r.found
	}
	count, matches := r.newCount(), r.matcher()
	for pod := range r.cluster.pods.having(r.selectors[0].needs) {
		if !r.sees(pod.presence) || !matches(pod.Traits) {
			continue
		}
		count.some = count.some || r.hasKey(pod.at)
		if domain := r.of[pod.at]; r.inScope(pod.at) {
			if r.spreads() {
				count.reached[int(count.byDomain[domain])]++
			}
			count.byDomain[domain]++
		}
	}
	r.found = count
	return count
}

// bars reports that the cluster's pods keep the rule's owners off a node, wherever their siblings go.
func (r *rule) bars(at slot) bool {
	domain := r.of[at]
	switch r.kind {
	case joins:
		return domain == noDomain || !r.mutual && r.cluster.pods != nil && r.existing().byDomain[domain] == 0
	case spreads:
		return false
	}
	return domain != noDomain && r.existing().byDomain[domain] > 0
}

// tally counts the members that a mutual rule concerns, by domain.
type tally struct {
	*rule
	owners, matches map[int32]int
	// joinable is the number of matches on nodes that have a key, for affinity.
	joinable int
	// reached is what the members add to podCount.reached.
	reached map[int]int
}

func newTally(r *rule) tally {
	return tally{rule: r, owners: map[int32]int{}, matches: map[int32]int{}, reached: map[int]int{}}
}

// total is the number of pods and members in a domain that the rule selects.
func (t *tally) total(domain int32) int {
	return int(t.existing().byDomain[domain]) + t.matches[domain]
}

func (t *tally) add(at slot, member ties, delta int) {
	matches := member.matches.has(t.bit)
	if matches && t.kind == joins && t.hasKey(at) {
		t.joinable += delta
	}
	if !t.inScope(at) {
		return
	}
	domain := t.of[at]
	if member.owns.has(t.bit) {
		t.owners[domain] += delta
	}
	if matches {
		if t.spreads() {
			t.reached[t.total(domain)+min(delta, 0)] += delta
		}
		t.matches[domain] += delta
	}
}

// admits is kube-scheduler's check of one more pod, on a node that the rule does not bar.
func (t *tally) admits(at slot, member ties) bool {
	domain, owns, matches := t.of[at], member.owns.has(t.bit), member.matches.has(t.bit)
	switch {
	case t.kind == keepsAway:
		return domain == noDomain || (!owns || t.matches[domain] == 0) && (!matches || t.owners[domain] == 0)
	case !owns:
		return true
	case !t.inScope(at):
		return false
	case t.kind == joins:
		// The first of the pods that have affinity to their own kind may go anywhere.
		return t.cluster.pods == nil || t.total(domain) > 0 || matches && t.joinable == 0 && !t.existing().some
	}
	// Every domain must have at least this many already.
	floor := t.total(domain) - t.maxSkew
	if matches {
		floor++
	}
	return floor <= 0 || t.domains >= t.minDomains && t.existing().reached[floor-1]+t.reached[floor-1] == t.domains
}
