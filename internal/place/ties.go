package place

import (
	"cmp"
	"slices"
)

// ruleSet has a bit for each of a problem's rules. Any beyond maxRules are left to kube-scheduler.
type ruleSet uint64

const maxRules = 64

func (s ruleSet) has(i int) bool { return s&(1<<i) != 0 }

// ties says which rules bind a member, and which select it.
type ties struct{ owns, matches ruleSet }

func (p *problem) tiesOf(member int) ties {
	if p.ties == nil {
		return ties{}
	}
	return p.ties[member]
}

// gatherRules finds the rules of the members that need a node. Those that run already are pods of the cluster like any other.
func (p *problem) gatherRules() {
	if p.Unrelated {
		return
	}
	for i := range p.Members {
		if p.Members[i].At != "" {
			continue
		}
		shape := p.Members[i].shape()
		for _, r := range shape.peers {
			n := slices.IndexFunc(p.rules, func(known *rule) bool {
				return known.id == r.id && (!r.spreads() || known.shape == shape.key)
			})
			if n < 0 {
				if n = len(p.rules); n == maxRules {
					continue
				}
				p.addRule(p.newRule(r, shape))
			}
			p.ties[i].owns |= 1 << n
		}
	}
	for _, r := range p.rules {
		matches := r.matcher()
		for i := range p.Members {
			if m := &p.Members[i]; m.At == "" && matches(m.Demand.Traits) {
				p.ties[i].matches |= 1 << r.bit
				r.mutual = true
			}
		}
		if r.mutual || r.spreads() {
			p.tallied = append(p.tallied, r)
		}
	}
	p.gatherRepellers()
}

func (p *problem) addRule(r *rule) {
	if p.ties == nil {
		p.ties = make([]ties, len(p.Members))
	}
	r.bit, p.rules = len(p.rules), append(p.rules, r)
}

// gatherRepellers makes rules of the anti-affinity of the cluster's pods. Each job may have a term
// of its own that selects all others, so terms that keep the same members out of the same kind of domain are one rule.
func (p *problem) gatherRepellers() {
	if p.pods == nil || p.pods.repellers == 0 {
		return
	}
	type effect struct{ key, members string }
	byEffect, byTerm := map[effect]*rule{}, map[*peerRule]*rule{}
	ruleFor := func(term *peerRule) *rule {
		m, selected := matcher{cluster: p.Cluster, selector: term.selectors[0]}, make([]byte, len(p.Members))
		for i := range p.Members {
			if p.Members[i].At == "" && m.matches(p.Members[i].Demand.Traits) {
				selected[i] = 1
			}
		}
		e := effect{term.key, string(selected)}
		if byEffect[e] == nil && len(p.rules) < maxRules && slices.Contains(selected, 1) {
			r := p.newRule(&peerRule{kind: isKeptAway, key: term.key}, anyShape)
			byEffect[e], r.found = r, r.newCount()
			p.addRule(r)
			for i, is := range selected {
				p.ties[i].owns |= ruleSet(is) << r.bit
			}
		}
		return byEffect[e]
	}
	for pod := range p.pods.repelling(signatureOfAll(p.Members)) {
		for _, term := range pod.repels.rules {
			r, known := byTerm[term]
			if !known {
				r = ruleFor(term)
				byTerm[term] = r
			}
			if r != nil && r.inScope(pod.at) {
				r.found.byDomain[r.of[pod.at]]++
			}
		}
	}
}

func signatureOfAll(members []Member) (sign signature) {
	for i := range members {
		if t := members[i].Demand.Traits; t != nil {
			sign |= t.signature()
		}
	}
	return sign
}

// barring is the first rule by which the cluster's pods keep a class off a node, or nil.
func (p *problem) barring(k *class, at slot) *rule {
	for _, r := range p.rules {
		if k.owns.has(r.bit) && r.bars(at) {
			return r
		}
	}
	return nil
}

// orderFollowers gives each class whose affinity its siblings meet a turn after theirs.
func (p *problem) orderFollowers() {
	var affinities ruleSet
	for _, r := range p.tallied {
		if r.kind == joins {
			affinities |= 1 << r.bit
		}
	}
	if p.followers = affinities != 0 && len(p.classes) > 1; !p.followers {
		return
	}
	follows := func(k, other *class) bool { return k.owns&other.matches&affinities != 0 }
	// No chain has more links than there are rules, and a circle must end somewhere.
	for range p.tallied {
		for _, k := range p.classes {
			for _, other := range p.classes {
				if follows(k, other) && !follows(other, k) {
					k.turn = max(k.turn, other.turn+1)
				}
			}
		}
	}
}

// inTurn puts the classes that others follow first, and otherwise keeps their order.
func (p *problem) inTurn(lineups []lineup) []lineup {
	if !p.followers {
		return lineups
	}
	return slices.SortedStableFunc(slices.Values(lineups), func(a, b lineup) int { return cmp.Compare(a.turn, b.turn) })
}
