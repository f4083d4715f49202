package place

import (
	"iter"
	"slices"
	"sync/atomic"
)

// podTable has the traits of a Cluster's pods. Clones share it, and a change copies only
// its own page, so that a clone costs nothing for the pods however many there are.
type podTable struct {
	shared atomic.Bool
	pages  []*page
	// owned says which pages no other table has.
	owned     []bool
	repellers int
}

const nodesPerPage = 16

// page has the pods of some consecutive slots, and again those of them that have anti-affinity.
type page struct{ pods, repellers []placed }

type placed struct {
	*Traits
	// sign is the pod's signature, or among repellers what its terms need.
	sign signature
	at   slot
}

// IgnorePods stops keeping track of which pod is where, which makes Add and Remove
// cheaper. From then on no pod outside a gang repels it, and its affinity is taken as met.
func (c *Cluster) IgnorePods() { c.pods = nil }

// AddTraits counts a pod that takes no room, for the rules between pods alone.
func (c *Cluster) AddTraits(node string, t *Traits) {
	if at, ok := c.slots[node]; ok {
		c.addTraits(at, t)
	}
}

func (c *Cluster) addTraits(at slot, t *Traits) {
	if t == nil || c.pods == nil {
		return
	}
	p := c.ownPage(at)
	p.pods = append(p.pods, placed{t, t.signature(), at})
	if t.repels != nil {
		p.repellers = append(p.repellers, placed{t, t.repels.needs, at})
		c.pods.repellers++
	}
}

func (c *Cluster) removeTraits(at slot, t *Traits) {
	if t == nil || c.pods == nil {
		return
	}
	p := c.ownPage(at)
	if removeFrom(&p.pods, at, t) && removeFrom(&p.repellers, at, t) {
		c.pods.repellers--
	}
}

func removeFrom(list *[]placed, at slot, t *Traits) (found bool) {
	pods, last := *list, len(*list)-1
	for i := range pods {
		if pods[i].at == at && pods[i].equal(t) {
			pods[i], pods[last] = pods[last], placed{}
			*list = pods[:last]
			return true
		}
	}
	return false
}

// ownPage comes before any change to the pods of a slot.
func (c *Cluster) ownPage(at slot) *page {
	if old := c.pods; old.shared.Load() {
		c.pods = &podTable{pages: slices.Clone(old.pages), owned: make([]bool, len(old.pages)), repellers: old.repellers}
	}
	t, i := c.pods, int(at/nodesPerPage)
	for len(t.pages) <= i {
		t.pages, t.owned = append(t.pages, &page{}), append(t.owned, true)
	}
	if old := t.pages[i]; !t.owned[i] {
		t.pages[i], t.owned[i] = &page{slices.Clone(old.pods), slices.Clone(old.repellers)}, true
	}
	return t.pages[i]
}

func (t *podTable) share() {
	if t != nil {
		t.shared.Store(true)
	}
}

// having yields the pods whose signatures cover some bits.
func (t *podTable) having(needs signature) iter.Seq[*placed] {
	return func(yield func(*placed) bool) {
		if t == nil {
			return
		}
		for _, p := range t.pages {
			for i := range p.pods {
				if p.pods[i].sign.covers(needs) && !yield(&p.pods[i]) {
					return
				}
			}
		}
	}
}

// repelling yields the pods whose anti-affinity could select a pod with some of a signature's labels.
func (t *podTable) repelling(sign signature) iter.Seq[*placed] {
	return func(yield func(*placed) bool) {
		if t == nil || t.repellers == 0 {
			return
		}
		for _, p := range t.pages {
			for i := range p.repellers {
				if sign.covers(p.repellers[i].sign) && !yield(&p.repellers[i]) {
					return
				}
			}
		}
	}
}
