package devices

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
)

// share is the name of a claim with the pods that use it. Either may be seen first.
type share struct {
	// claim is nil while it does not exist.
	claim *Claim
	pods  map[types.UID]*Pod
	// gang is the last one whose members alone used the claim. It outlasts them.
	gang gang.Key
	terms
}

// terms say how a claim is counted exactly once, however many pods use it.
type terms struct {
	// payers has the pod whose demand includes the claim. Until a pod is bound, each party has one.
	payers map[party]types.UID
	// fixed reports that the claim stays on its devices, so that pods which wait have to go there.
	fixed bool
	// several reports that more than one pod uses it.
	several bool
}

func (t terms) equal(other terms) bool {
	return t.fixed == other.fixed && t.several == other.several && maps.Equal(t.payers, other.payers)
}

func (s *share) isAllocated() bool { return s.claim != nil && s.claim.allocation != nil }

// settle works out the terms. A claim that several parties run on has no payer, as evicting one of them would not free it.
func (s *share) settle() {
	pods := slices.SortedFunc(maps.Values(s.pods), byName)
	bound := slices.DeleteFunc(slices.Clone(pods), func(p *Pod) bool { return !p.isBound() })
	s.terms = terms{payers: map[party]types.UID{}, several: len(pods) > 1, fixed: s.isAllocated() && (len(bound) > 0 || s.claim.pinned)}
	switch {
	case s.isAllocated() && s.claim.pinned && s.claim.owner == "":
	case len(bound) == 0:
		for _, p := range slices.Backward(pods) {
			s.payers[p.party()] = p.uid
		}
	case !slices.ContainsFunc(bound, func(p *Pod) bool { return p.party() != bound[0].party() }):
		s.payers[bound[0].party()] = bound[0].uid
	}
	if slices.ContainsFunc(pods, func(p *Pod) bool { return !p.isMember() }) {
		s.gang = gang.Key{}
	} else if len(pods) > 0 {
		s.gang = pods[0].gang
	}
}

// isUnbound reports whether the claim holds devices for members alone, of which none has a node.
func (s *share) isUnbound() bool {
	if !s.isAllocated() || s.fixed || s.gang == (gang.Key{}) || (len(s.pods) == 0 && s.claim.owner != "") {
		return false
	}
	return !slices.ContainsFunc(s.claim.reservedFor, func(uid types.UID) bool { return s.pods[uid] == nil })
}

// isUnpaid reports whether the claim holds devices of a node that are in the demand of no pod there.
// That leaves out those of waiting members, which are either assumed or about to be released.
func (s *share) isUnpaid() bool {
	switch {
	case !s.isAllocated() || s.claim.allocation.node == "":
		return false
	case s.fixed:
		return len(s.payers) == 0
	}
	return len(s.pods) == 0 || s.gang == gang.Key{}
}
