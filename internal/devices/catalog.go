package devices

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/place"
)

// Catalog says what devices each node has. It never changes: Update makes the next one.
type Catalog struct {
	gpus      []corev1.ResourceName
	searches  *searches
	inventory Inventory
	classes   classes
	// filters has the classes, by name, and then the selections.
	filters []*filter
	// providers has the class behind each extended resource.
	providers map[corev1.ResourceName]*filter
	layouts   []*spec
	// counted are the classes, selections and layouts that are resources. Claims
	// that need one of the declined are counted by their classes alone.
	counted, declined sets.Set[corev1.ResourceName]
	hosts             map[string]*host
	profiles          map[corev1.ResourceName]profile
}

// NewCatalog has no devices. The given resources count as GPUs.
func NewCatalog(gpus []corev1.ResourceName) *Catalog {
	return &Catalog{gpus: gpus, searches: newSearches()}
}

// Equip gives a node its devices, and those on the network, of which any node may get all.
// As in kube-scheduler, what a device plugin offers comes before what a class provides.
func (c *Catalog) Equip(n *place.Node) *place.Node {
	offer, claimsOnly := counts{}, []corev1.ResourceName(nil)
	for _, h := range []*host{c.hosts[n.Name], c.hosts[network]} {
		if h == nil {
			continue
		}
		for name, count := range h.offer.All() {
			if n.Allocatable.Get(name) > 0 {
				continue
			}
			if offer[name] == 0 && slices.Contains(h.claimsOnly, name) {
				claimsOnly = append(claimsOnly, name)
			}
			offer[name] += count
		}
	}
	if len(offer) == 0 {
		return n
	}
	equipped := *n
	equipped.Allocatable, equipped.ClaimsOnly = n.Allocatable.Add(offer.resources()), claimsOnly
	if h := c.hosts[n.Name]; h != nil {
		equipped.Allocator = h.allocator
	}
	return &equipped
}

// Differs reports whether a node has other devices than in an earlier catalog.
func (c *Catalog) Differs(old *Catalog, node string) bool {
	return c.hosts[node] != old.hosts[node] || c.hosts[network] != old.hosts[network]
}

// chargesAlike reports whether a claim that is not allocated takes the same in both.
func (c *Catalog) chargesAlike(old *Catalog) bool {
	return maps.Equal(c.classes, old.classes) && c.counted.Equal(old.counted) && c.declined.Equal(old.declined) &&
		maps.EqualFunc(c.profiles, old.profiles, profile.equal)
}

// needsLayout reports whether only the allocator can say if a claim fits on a node.
// With devices on the network, one node's slices do not settle that either.
func (c *Catalog) needsLayout(s *spec) bool {
	needs := !s.countable
	for o := range s.options {
		p := c.profiles[classResource(o.class)]
		if p.remote || c.classes[o.class] == nil {
			return false
		}
		needs = needs || p.shared || p.partitioned
	}
	return needs
}

// knows reports whether the catalog has taken up all the selections of a claim, and its layout.
func (c *Catalog) knows(s *spec) bool {
	known := func(name corev1.ResourceName) bool { return c.counted.Has(name) || c.declined.Has(name) }
	for o := range s.options {
		if !known(o.name) {
			return false
		}
	}
	return !c.needsLayout(s) || known(s.layout)
}

// missingClass names one that a claim needs and that does not exist, or is empty.
func (c *Catalog) missingClass(s *spec) string {
	for o := range s.options {
		if c.classes[o.class] == nil {
			return o.class
		}
	}
	return ""
}

// isLocal reports whether a claim can be met only by the devices of one node.
func (c *Catalog) isLocal(s *spec) bool {
	for _, r := range s.requests {
		if !slices.ContainsFunc(r.options, func(o option) bool { return c.profiles[classResource(o.class)].remote }) {
			return true
		}
	}
	return false
}
