package cache

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/devices"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// deviceState makes devices part of what nodes have and pods take, so that nothing above the cache counts claims.
type deviceState struct {
	devices *devices.Index
	// affected has the pods whose devices the current update may have changed, and following the other changes that it led to.
	affected  []types.UID
	following []Change
	// catalogDue holds one token at most.
	catalogDue chan struct{}
}

func newDeviceState(gpus []corev1.ResourceName) deviceState {
	return deviceState{devices: devices.NewIndex(gpus), catalogDue: make(chan struct{}, 1)}
}

// claims is the part of a Pod that concerns ResourceClaims.
type claims struct {
	// uses is nil for a pod that has none, or has ended.
	uses *devices.Pod
	// bare is the pod as the informer gave it, and charged what has been added to that. Both are zero in the informer's version.
	bare    *Pod
	charged *member.Devices
}

func usesOf(pod *corev1.Pod, m *member.Member) *devices.Pod {
	switch {
	case m == nil:
		return devices.PodOf(pod, gang.Key{}, nil)
	case m.Spec == nil:
		return devices.PodOf(pod, m.Gang, nil)
	}
	return devices.PodOf(pod, m.Gang, m.Spec.Containers)
}

// withDevices adds a pod's devices to the informer's version of it.
// A pod that has ended keeps those that it had, because its gang may retain its room.
func (c *Cache) withDevices(bare *Pod) *Pod {
	if bare.uses != nil {
		if c.devices.Outdated(bare.uses) {
			c.RequestCatalog()
		}
		return bare.with(c.devices.Devices(bare.uses))
	}
	if old := c.pods[bare.UID]; old != nil && old.charged != nil {
		return bare.with(*old.charged)
	}
	return bare
}

func (p *Pod) with(d member.Devices) *Pod {
	next := *p
	next.bare, next.charged = p, &d
	if p.Member != nil {
		next.Member = p.Member.WithDevices(d)
	}
	charge := func(h *queue.Holder) *queue.Holder {
		if h != nil {
			h = new(*h)
			h.Assignments = slices.Clone(h.Assignments)
			h.Assignments[0].Demand = d.AddTo(h.Assignments[0].Demand)
		}
		return h
	}
	next.holder, next.nominated = charge(p.holder), charge(p.nominated)
	return &next
}

func (c *Cache) noteDevices(change devices.Change) {
	if c.affected = append(c.affected, change.Pods...); change.Unpaid {
		c.following = append(c.following, Change{Room: true})
	}
}

// followDevices ends each update. A claim may pass from one pod's demand to another's, and no snapshot must see it in neither.
func (c *Cache) followDevices() []Change {
	changes := c.following
	for _, uid := range c.affected {
		old := c.pods[uid]
		if old == nil || old.uses == nil {
			continue
		}
		if next := c.withDevices(old.bare); !next.charged.Equal(*old.charged) {
			changes = append(changes, Change{})
			c.setPod(next, &changes[len(changes)-1])
		}
	}
	c.affected, c.following = nil, nil
	return changes
}

// SetClaim records a ResourceClaim, or with nil that it is gone.
func (c *Cache) SetClaim(name types.NamespacedName, claim *devices.Claim) {
	c.update(func(*Change) { c.noteDevices(c.devices.SetClaim(name, claim)) })
}

// SetTemplate records a ResourceClaimTemplate, or with nil that it is gone.
func (c *Cache) SetTemplate(name types.NamespacedName, template *devices.Template) {
	c.update(func(*Change) { c.noteDevices(c.devices.SetTemplate(name, template)) })
}

// RequestCatalog makes CatalogDue ready.
func (c *Cache) RequestCatalog() {
	select {
	case c.catalogDue <- struct{}{}:
	default:
	}
}

// CatalogDue is ready when UpdateCatalog has work: on request, and when a member asks for devices that are not counted yet.
func (c *Cache) CatalogDue() <-chan struct{} { return c.catalogDue }

// UpdateCatalog counts the devices of each node, with the cache unlocked. Calls must not overlap.
func (c *Cache) UpdateCatalog(ctx context.Context, inventory devices.Inventory) error {
	c.mu.Lock()
	old := c.devices.Catalog()
	inventory.Wanted = c.devices.Wanted()
	c.mu.Unlock()
	next, err := old.Update(ctx, inventory)
	if err != nil {
		return err
	}
	c.update(func(change *Change) {
		c.noteDevices(c.devices.SetCatalog(next))
		for name, n := range c.nodes {
			if !next.Differs(old, name) {
				continue
			}
			c.cluster.SetNode(next.Equip(n.host))
			if change.Room = true; c.held[name] != nil {
				c.following = append(c.following, Change{Recheck: name})
			}
		}
		c.cluster.DropUnoffered()
	})
	return nil
}

// DemandOf is what a pod that did not opt in would take from a node, its devices included.
func (c *Cache) DemandOf(pod *corev1.Pod) place.Demand {
	demand := place.DemandOf(pod)
	if uses := usesOf(pod, nil); uses != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		demand = c.devices.Devices(uses).AddTo(demand)
	}
	return demand
}

// Releases lists the writes that take devices from members which are not being started where those are.
func (c *Cache) Releases() []devices.Release {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.devices.Releases(func(key gang.Key, pod types.UID) string {
		if e := c.gangs[key]; e != nil {
			return e.assumed[pod].Node
		}
		return ""
	})
}

// addUnpaidClaims counts the devices that no pod's demand has. Above all these are a victim's: its
// claims outlast its pods by seconds, and until then kube-scheduler would refuse the preemptor.
func (c *Cache) addUnpaidClaims(s *Snapshot) {
	for _, claim := range c.devices.Unpaid() {
		if c.isCounted(claim) {
			continue
		}
		s.Cluster.Add(claim.Node, claim.Demand)
		s.Unlabelled = append(s.Unlabelled, &queue.Holder{
			ID: queue.ID(claim.Pod), Namespace: claim.Namespace, Assignments: []place.Assignment{claim.Assignment},
			Started: claim.Created, Leaving: claim.Leaving, Service: claim.Pinned, Protected: true,
		})
	}
}

// isCounted reports whether a claim's devices are in room that is assumed or retained. The
// claim that kube-scheduler makes for an extended resource is known only by its owner until that is bound.
func (c *Cache) isCounted(claim devices.Unpaid) bool {
	key := claim.Gang
	if owner := c.pods[claim.Owner]; owner != nil && owner.Member != nil {
		key = owner.Member.Gang
	}
	return claim.Leaving && c.held[claim.Node][c.gangs[key]] > 0
}
