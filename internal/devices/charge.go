package devices

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/place"
)

// charge is what one claim takes from a node.
type charge struct {
	counts
	// gpus is by request.
	gpus map[string]int64
	// allocations has the claim's own, once it has one and some layout is counted.
	allocations []place.Allocation
}

// asked is the least that a claim will take, whichever devices it gets.
func (c *Catalog) asked(s *spec) charge {
	total := c.newCharge(s)
	for _, r := range s.requests {
		var least counts
		for i := range r.options {
			taken := c.askedBy(&r.options[i])
			if i == 0 {
				least = taken
			}
			for name := range least {
				least[name] = min(least[name], taken[name])
			}
		}
		for name, n := range least {
			if total.counts[name] += n; slices.Contains(c.gpus, name) {
				total.gpus[r.name] = max(total.gpus[r.name], n)
			}
		}
	}
	return total
}

func (c *Catalog) askedBy(o *option) counts {
	taken, name := counts{}, o.name
	if !c.counted.Has(name) {
		name = classResource(o.class)
	}
	p, exists := c.profiles[name]
	switch {
	case o.admin || p.shared:
	case !exists:
		taken.add(c.presumed(name, o.class), o.count)
	case o.all:
		taken.add(p.common, p.fewest)
	default:
		taken.add(p.common, o.count)
	}
	return taken
}

// presumed is what a device would count for while the cluster has none that matches, as before an autoscaler adds nodes.
func (c *Catalog) presumed(name corev1.ResourceName, class string) []corev1.ResourceName {
	gpu := c.gpuOf(class)
	if object := c.classes[class]; object != nil && object.Spec.ExtendedResourceName != nil {
		gpu = corev1.ResourceName(ptr.Deref(object.Spec.ExtendedResourceName, ""))
	}
	if slices.Contains(c.gpus, gpu) && !slices.Contains(c.gpus, classResource(class)) {
		return []corev1.ResourceName{name, gpu}
	}
	return []corev1.ResourceName{name}
}

// allocated is what the devices of a claim count for. While a driver has withdrawn its slices, that is what was asked.
func (c *Catalog) allocated(claim *Claim) charge {
	total := c.newCharge(claim.spec)
	if len(c.layouts) > 0 {
		total.allocations = []place.Allocation{claim.allocation}
	}
	for _, r := range claim.allocation.devices {
		if r.ShareID != nil {
			continue
		}
		k, ok := c.kindOf(claim.allocation.node, deviceID{r.Driver, r.Pool, r.Device})
		if !ok {
			return c.asked(claim.spec)
		}
		if total.add(k.names, 1); k.gpu {
			total.gpus[r.Request]++
		}
	}
	return total
}

func (c *Catalog) kindOf(node string, id deviceID) (kind, bool) {
	for _, h := range []*host{c.hosts[node], c.hosts[network]} {
		if h == nil {
			continue
		}
		if k, ok := h.kinds[id]; ok {
			return k, true
		}
	}
	return kind{}, false
}

func (c *Catalog) newCharge(s *spec) charge {
	total := charge{counts: counts{}, gpus: map[string]int64{}}
	if c.counted.Has(s.layout) {
		total.counts[s.layout] = 1
	}
	return total
}

// gpusFor counts the GPUs of some requests. An empty name stands for all.
func (c charge) gpusFor(requests []string) (gpus int64) {
	if slices.Contains(requests, "") {
		requests = slices.Collect(maps.Keys(c.gpus))
	}
	for _, name := range requests {
		gpus += c.gpus[name]
	}
	return gpus
}
