// Package devices turns the objects of Dynamic Resource Allocation into plain
// resources: what each node has, and what each pod takes. The planner, the
// queue and the caps then need to know nothing of claims. It has no client.
//
// Each of these is a resource, and one device may count for several:
//
//   - a DeviceClass;
//   - the extended resource that a class provides, or the GPU resource that a GPU stands for;
//   - a selection: the devices of a class that match some selectors and tolerations;
//   - a layout: a claim that counting cannot decide, such as one with constraints.
//     A node has as many as Kubernetes' allocator fits onto it when it is empty.
//     Where some of its devices are taken, the planner asks the allocator again.
//
// A claim that is allocated takes what its devices count for. One that is not
// takes what every device that it could get counts for, which may be too little.
package devices

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/place"
)

// classResource is Kubernetes' own name for the devices of a class.
func classResource(class string) corev1.ResourceName {
	return corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + class)
}

func derivedName(prefix, class string, content any) corev1.ResourceName {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(content) // Neither API types nor a hash can make it fail.
	return corev1.ResourceName(fmt.Sprintf("%s%s-%x", prefix, class, hash.Sum(nil)[:8]))
}

// spec is what a claim or a template asks for.
type spec struct {
	requests []request
	// claim is for the allocator, and layout is its name as a resource.
	claim  resourcev1.DeviceClaim
	layout corev1.ResourceName
	// countable reports that each request is for a number of whole devices, whichever they are.
	countable bool
}

// request is met by the first of its options that can be.
type request struct {
	name    string
	options []option
}

type option struct {
	selection
	count int64
	// all is for every matching device of the node, and admin for access that takes no device away.
	all, admin bool
}

// selection is the devices of a class that a request accepts.
type selection struct {
	// name is the class's own if there are neither selectors nor tolerations.
	name        corev1.ResourceName
	class       string
	selectors   []resourcev1.DeviceSelector
	tolerations []resourcev1.DeviceToleration
}

func selectionOf(class string, selectors []resourcev1.DeviceSelector, tolerations []resourcev1.DeviceToleration) selection {
	s := selection{classResource(class), class, selectors, tolerations}
	if len(selectors)+len(tolerations) > 0 {
		s.name = derivedName(place.SelectionPrefix, class, []any{selectors, tolerations})
	}
	return s
}

func specOf(claim resourcev1.DeviceClaim) *spec {
	claim.Config = nil
	s := &spec{claim: claim, countable: len(claim.Constraints) == 0}
	class := ""
	for _, r := range claim.Requests {
		var options []option
		if e := r.Exactly; e != nil {
			o := option{
				selection: selectionOf(e.DeviceClassName, e.Selectors, e.Tolerations), count: max(e.Count, 1),
				all: e.AllocationMode == resourcev1.DeviceAllocationModeAll, admin: ptr.Deref(e.AdminAccess, false),
			}
			options, s.countable = []option{o}, s.countable && !o.all && !o.admin && e.Capacity == nil
		}
		for _, sub := range r.FirstAvailable {
			options, s.countable = append(options, option{
				selection: selectionOf(sub.DeviceClassName, sub.Selectors, sub.Tolerations), count: max(sub.Count, 1),
				all: sub.AllocationMode == resourcev1.DeviceAllocationModeAll,
			}), false
		}
		if class == "" && len(options) > 0 {
			class = options[0].class
		}
		s.requests = append(s.requests, request{r.Name, options})
	}
	s.layout = derivedName(place.LayoutPrefix, class, claim)
	return s
}

// options yields those of every request.
func (s *spec) options(yield func(*option) bool) {
	for _, r := range s.requests {
		for i := range r.options {
			if !yield(&r.options[i]) {
				return
			}
		}
	}
}

// counts are resources while they are being added up.
type counts map[corev1.ResourceName]int64

// maxCount is more devices than a node can have. A request may name any number, and sums must not overflow.
const maxCount = 1 << 20

func (c counts) add(names []corev1.ResourceName, n int64) {
	for _, name := range names {
		c[name] += min(n, maxCount)
	}
}

func (c counts) resources() place.Resources {
	list := make(corev1.ResourceList, len(c))
	for name, n := range c {
		list[name] = *resource.NewQuantity(n, resource.DecimalSI)
	}
	return place.ResourcesOf(list)
}
