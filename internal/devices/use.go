package devices

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// Devices says what follows from a pod's claims. The pod need not be in the index.
func (x *Index) Devices(p *Pod) (d member.Devices) {
	paid := map[string]bool{}
	for _, r := range p.refs {
		s := x.shareOf(p, r)
		if !p.isBound() {
			x.noteWait(&d, p, r, s)
		}
		var taken charge
		switch spec := x.specOf(p, r); {
		case spec == nil:
			continue
		case s.isAllocated() && (p.isBound() || s.fixed):
			taken = x.catalog.allocated(s.claim)
		default:
			taken = x.catalog.asked(spec)
		}
		if s.pays(p) && (r.claim == "" || !paid[r.claim]) {
			if paid[r.claim] = true; p.isBound() {
				d.Allocations = append(d.Allocations, taken.allocations...)
			}
			if resources := taken.resources(); r.extended {
				d.Resources = d.Resources.Add(resources.Sub(p.requests))
			} else {
				d.Resources = d.Resources.Add(resources)
			}
		}
		// A demand must not change between the plan and the Binding, but the processes follow the real devices.
		if s.claim != nil && s.claim.isReservedFor(p.uid) {
			taken = x.catalog.allocated(s.claim)
		}
		d.GPUs += int(taken.gpusFor(r.wired))
	}
	return d
}

// shareOf is empty if neither the claim nor a pod that uses it is known.
func (x *Index) shareOf(p *Pod, r ref) *share {
	if s := x.shares[p.key(r.claim)]; s != nil {
		return s
	}
	return &share{}
}

// specOf falls back on the template until the claim is seen. It is nil without either.
func (x *Index) specOf(p *Pod, r ref) *spec {
	if claim := x.shareOf(p, r).claim; claim != nil {
		return claim.spec
	}
	if template := x.templates[p.key(r.template)]; template != nil {
		return template.spec
	}
	return nil
}

func (s *share) pays(p *Pod) bool {
	if s.pods[p.uid] == nil {
		return !s.fixed
	}
	return s.payers[p.party()] == p.uid
}

// noteWait adds what one claim means for a pod that has no node.
func (x *Index) noteWait(d *member.Devices, p *Pod, r ref, s *share) {
	if missing, soon := x.missing(p, r, s); missing != "" && (d.Missing == "" || d.Soon) {
		d.Missing, d.Soon = missing, soon
	}
	d.Unreserved = d.Unreserved || s.claim == nil || !s.claim.isReservedFor(p.uid)
	switch {
	case s.fixed && s.claim.allocation.nodes != nil:
		d.Nodes = append(d.Nodes, s.claim.allocation.nodes)
	case !s.fixed && s.several && s.claim != nil && x.catalog.isLocal(s.claim.spec):
		d.Shared = r.claim
	}
}

// missing says why kube-scheduler is sure to refuse a claim, or why it cannot be counted yet.
func (x *Index) missing(p *Pod, r ref, s *share) (why string, soon bool) {
	spec := x.specOf(p, r)
	switch {
	case spec == nil && r.template == "":
		return fmt.Sprintf("the ResourceClaim %s does not exist", r.claim), false
	case spec == nil:
		return fmt.Sprintf("the ResourceClaimTemplate %s does not exist", r.template), false
	case s.claim != nil && s.claim.DeletionTimestamp != nil:
		return fmt.Sprintf("the ResourceClaim %s is being deleted", r.claim), false
	case s.fixed:
		return "", false
	case x.catalog.missingClass(spec) != "":
		return fmt.Sprintf("the DeviceClass %s does not exist", x.catalog.missingClass(spec)), false
	case s.claim == nil:
		return fmt.Sprintf("not every pod has its ResourceClaim from the template %s yet", r.template), true
	case !x.catalog.knows(spec):
		return "Muster is counting the devices that match its claims", true
	}
	return "", false
}

// Outdated reports whether a waiting member asks for something that the next catalog has to count.
func (x *Index) Outdated(p *Pod) bool {
	return p.isMember() && !p.isBound() && slices.ContainsFunc(p.refs, func(r ref) bool {
		s := x.specOf(p, r)
		return s != nil && x.catalog.missingClass(s) == "" && !x.catalog.knows(s)
	})
}

// Unpaid is a claim whose devices are in no pod's demand: one that several gangs
// run on, one whose pod is about to be bound, or one that has outlasted its pods.
type Unpaid struct {
	place.Assignment
	Namespace string
	Created   time.Time
	// Owner is the pod that it was made for, and Gang the one that used it. Either may be zero.
	Owner types.UID
	Gang  gang.Key
	// Leaving reports that its pods have gone, so that its devices are about to be free. Pinned reports that they never will be.
	Leaving, Pinned bool
}

// Unpaid lists such claims.
func (x *Index) Unpaid() (claims []Unpaid) {
	for s := range x.unpaid {
		c := s.claim
		taken := x.catalog.allocated(c)
		room := place.Assignment{Node: c.allocation.node, Demand: place.Demand{Resources: taken.resources(), Allocations: taken.allocations}, Pod: c.UID}
		leaving := !s.fixed && len(s.pods) == 0 && (c.owner != "" || len(c.reservedFor) > 0 || s.gang != gang.Key{})
		claims = append(claims, Unpaid{
			Assignment: room, Namespace: c.Namespace, Created: c.CreationTimestamp.Time, Owner: c.owner, Gang: s.gang,
			Leaving: leaving, Pinned: c.pinned || len(s.pods) == 0 && !leaving,
		})
	}
	return claims
}
