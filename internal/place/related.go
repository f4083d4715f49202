package place

import "slices"

// Related says for each request whether affinity, anti-affinity or spread could bear on it:
// its own, or the anti-affinity of a pod of the cluster or of another of the requests.
func (c *Cluster) Related(requests []*Request) []bool {
	var repellers []*antiAffinity
	seen := map[*antiAffinity]bool{}
	note := func(t *Traits) {
		if t != nil && t.repels != nil && !seen[t.repels] {
			seen[t.repels], repellers = true, append(repellers, t.repels)
		}
	}
	related, signs := make([]bool, len(requests)), make([]signature, len(requests))
	var all signature
	for n, r := range requests {
		for i := range r.Members {
			related[n] = related[n] || len(r.Members[i].shape().peers) > 0
			note(r.Members[i].Demand.Traits)
		}
		signs[n] = signatureOfAll(r.Members)
		all |= signs[n]
	}
	for pod := range c.pods.repelling(all) {
		note(pod.Traits)
	}
	for n, r := range requests {
		related[n] = related[n] || slices.ContainsFunc(repellers, func(a *antiAffinity) bool {
			return signs[n].covers(a.needs) && c.repels(a, r.Members)
		})
	}
	return related
}

func (c *Cluster) related(members []Member) bool { return c.Related([]*Request{{Members: members}})[0] }

// Bearing is what a pod means to a request, besides the room that it takes.
type Bearing uint8

// A pod may have both bearings, or neither.
const (
	// Repels marks a pod that may keep a member off other nodes than its own.
	Repels Bearing = 1 << iota
	// Attracts marks a pod that meets a member's affinity.
	Attracts
)

// Bearing takes no account of where the pod is. Its traits may be nil.
func (r Reach) Bearing(t *Traits) (b Bearing) {
	p := r.problem
	if t == nil || p.Unrelated {
		return 0
	}
	if t.repels != nil && p.repels(t.repels, p.Members) {
		b = Repels
	}
	for _, rule := range p.rules {
		misses := func(s *Selector) bool { return !s.selectsAmong(p.namespaces, t) }
		switch {
		case rule.kind == isKeptAway || slices.ContainsFunc(rule.selectors, misses):
		case rule.kind == joins:
			b |= Attracts
		default:
			b |= Repels
		}
	}
	return b
}
