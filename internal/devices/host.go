package devices

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/place"
)

// network stands for the node of the devices that belong to no single one.
const network = ""

type deviceID struct{ driver, pool, name string }

type device struct {
	*resourcev1.Device
	id deviceID
}

// host is the devices of one node. It never changes once it is in a Catalog.
type host struct {
	name string
	// published are its slices as the API has them, and tainted the same after DeviceTaintRules.
	published, tainted []*resourcev1.ResourceSlice
	devices            []device
	// matches is by device, taints aside. It and layouts are what is costly to work out.
	matches map[*filter][]bool
	layouts counts
	// allocator is nil without layouts.
	allocator place.Allocator

	offer place.Resources
	// claimsOnly are the GPU resources in offer that no class provides to a plain request.
	claimsOnly []corev1.ResourceName
	kinds      map[deviceID]kind
	profiles   map[corev1.ResourceName]profile
}

// kind is what one device counts for.
type kind struct {
	names []corev1.ResourceName
	gpu   bool
}

// profile describes the devices of one class or selection.
type profile struct {
	// common are the resources that every one of them counts for.
	common []corev1.ResourceName
	// fewest is the least that a node has, if it has any.
	fewest int64
	// Some are shared by several claims, are partitions that exclude each other, or belong to no single node.
	shared, partitioned, remote bool
}

func (p profile) join(other profile) profile {
	if !slices.Equal(p.common, other.common) {
		p.common = slices.DeleteFunc(slices.Clone(p.common), func(name corev1.ResourceName) bool { return !slices.Contains(other.common, name) })
	}
	return profile{p.common, min(p.fewest, other.fewest), p.shared || other.shared, p.partitioned || other.partitioned, p.remote || other.remote}
}

func (p profile) equal(other profile) bool {
	return slices.Equal(p.common, other.common) && p.fewest == other.fewest &&
		p.shared == other.shared && p.partitioned == other.partitioned && p.remote == other.remote
}

func newHost(name string, published []*resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) *host {
	h := &host{name: name, published: published, matches: map[*filter][]bool{}, layouts: counts{}}
	for _, slice := range published {
		slice = withRules(slice, rules)
		h.tainted = append(h.tainted, slice)
		for i := range slice.Spec.Devices {
			d := &slice.Spec.Devices[i]
			h.devices = append(h.devices, device{d, deviceID{slice.Spec.Driver, slice.Spec.Pool.Name, d.Name}})
		}
	}
	return h
}

// tally works out the rest from matches and layouts.
func (h *host) tally(c *Catalog) {
	offer, served := counts{}, map[corev1.ResourceName]bool{}
	for name, f := range c.providers {
		served[name] = slices.Contains(h.matches[f], true)
	}
	h.kinds, h.profiles = make(map[deviceID]kind, len(h.devices)), map[corev1.ResourceName]profile{}
	for i := range h.devices {
		d := &h.devices[i]
		var accepted []corev1.ResourceName
		for _, f := range c.filters {
			if h.matches[f][i] && f.tolerates(d.Taints) {
				accepted = append(accepted, f.name)
			}
		}
		names, gpu := h.namesOf(c, i)
		k := kind{names: accepted, gpu: gpu}
		for _, name := range names {
			// A plain request tolerates no taint, and has no other resource that would keep it from a tainted device.
			if !served[name] || new(selection).tolerates(d.Taints) {
				k.names = append(k.names, name)
			}
			if !served[name] && !slices.Contains(h.claimsOnly, name) {
				h.claimsOnly = append(h.claimsOnly, name)
			}
		}
		h.kinds[d.id] = k
		offer.add(k.names, 1)
		h.describe(accepted, profile{
			common: k.names, shared: ptr.Deref(d.AllowMultipleAllocations, false),
			partitioned: len(d.ConsumesCounters) > 0, remote: h.name == network,
		})
	}
	for name, p := range h.profiles {
		p.fewest = offer[name]
		h.profiles[name] = p
	}
	h.offer = offer.resources().Add(h.layouts.resources())
}

func (h *host) describe(names []corev1.ResourceName, one profile) {
	for _, name := range names {
		if p, ok := h.profiles[name]; ok {
			h.profiles[name] = p.join(one)
		} else {
			h.profiles[name] = one
		}
	}
}

// namesOf lists the extended resources that a device counts for, and reports whether it is a GPU.
func (h *host) namesOf(c *Catalog, index int) (names []corev1.ResourceName, gpu bool) {
	for name, f := range c.providers {
		if h.matches[f][index] {
			names, gpu = append(names, name), gpu || slices.Contains(c.gpus, name)
		}
	}
	slices.Sort(names)
	if gpu || slices.ContainsFunc(c.filters, func(f *filter) bool { return h.matches[f][index] && slices.Contains(c.gpus, f.name) }) {
		return names, true
	}
	// NVIDIA's driver also lists a GPU's partitions, and the same GPU as a device for virtual machines.
	d := &h.devices[index]
	if form := ptr.Deref(d.Attributes["type"].StringValue, ""); form != "mig" && form != "vfio" {
		if name := c.gpuOf(d.id.driver); name != "" {
			return append(names, name), true
		}
	}
	return names, false
}

// gpuOf is the GPU resource that goes with the name of a driver or a class, or empty.
// GPU drivers are called gpu.DOMAIN, and their vendors' resources DOMAIN/gpu.
func (c *Catalog) gpuOf(name string) corev1.ResourceName {
	first, domain, _ := strings.Cut(name, ".")
	if first != "gpu" {
		return ""
	}
	if own := corev1.ResourceName(domain + "/gpu"); slices.Contains(c.gpus, own) {
		return own
	}
	for _, gpu := range c.gpus {
		if !strings.HasPrefix(string(gpu), resourcev1.ResourceDeviceClassPrefix) {
			return gpu
		}
	}
	return ""
}
