package devices

import (
	"encoding/json"
	"hash/fnv"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// Claim is all that is kept of a ResourceClaim.
type Claim struct {
	metav1.ObjectMeta
	spec *spec
	// owner is the pod that it was made for, or empty.
	owner types.UID
	// allocation is nil while it holds no device.
	allocation *allocation
	// reservedFor are the pods that may use it.
	reservedFor []types.UID
	// pinned reports that its allocation does not end with its pods: something
	// other than kube-scheduler made it, or something other than a pod has reserved it.
	pinned bool
	// marked reports that it has gang.LabelRelease.
	marked bool
}

// allocation implements place.Allocation.
type allocation struct {
	layout corev1.ResourceName
	// devices is what the allocator needs of each, and digest is the same for equal lists.
	devices []resourcev1.DeviceRequestAllocationResult
	digest  uint64
	// nodes is nil if any node can reach the devices. node is set if only one can.
	nodes *corev1.NodeSelector
	node  string
}

func (a *allocation) Layout() corev1.ResourceName { return a.layout }

// Template is all that is kept of a ResourceClaimTemplate.
type Template struct {
	metav1.ObjectMeta
	spec *spec
}

func identity(m *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp,
	}
}

// TemplateOf reduces a template.
func TemplateOf(template *resourcev1.ResourceClaimTemplate) *Template {
	return &Template{identity(&template.ObjectMeta), specOf(template.Spec.Spec.Devices)}
}

// ClaimOf reduces a claim.
func ClaimOf(claim *resourcev1.ResourceClaim) *Claim {
	c := &Claim{ObjectMeta: identity(&claim.ObjectMeta), spec: specOf(claim.Spec.Devices), marked: metav1.HasLabel(claim.ObjectMeta, gang.LabelRelease)}
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil && owner.APIVersion == "v1" && owner.Kind == "Pod" {
		c.owner = owner.UID
	}
	if claim.Status.Allocation == nil {
		return c
	}
	c.allocation, c.pinned = allocationOf(claim.Status.Allocation, c.spec), !slices.Contains(claim.Finalizers, resourcev1.Finalizer)
	for _, consumer := range claim.Status.ReservedFor {
		if consumer.APIGroup == "" && consumer.Resource == "pods" {
			c.reservedFor = append(c.reservedFor, consumer.UID)
		} else {
			c.pinned = true
		}
	}
	return c
}

func allocationOf(from *resourcev1.AllocationResult, s *spec) *allocation {
	a, hash := &allocation{layout: s.layout, nodes: from.NodeSelector}, fnv.New64a()
	for _, r := range from.Devices.Results {
		if !ptr.Deref(r.AdminAccess, false) {
			a.devices = append(a.devices, resourcev1.DeviceRequestAllocationResult{
				Request: resourceclaim.BaseRequestRef(r.Request), Driver: r.Driver, Pool: r.Pool, Device: r.Device,
				ShareID: r.ShareID, ConsumedCapacity: r.ConsumedCapacity,
			})
		}
	}
	_ = json.NewEncoder(hash).Encode(a.devices) // Neither API types nor a hash can make it fail.
	a.digest = hash.Sum64()
	if a.nodes != nil && len(a.nodes.NodeSelectorTerms) == 1 {
		for _, field := range a.nodes.NodeSelectorTerms[0].MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				a.node = field.Values[0]
			}
		}
	}
	return a
}

// isReservedFor is false for a marked claim, which may have lost its devices since this version.
func (c *Claim) isReservedFor(pod types.UID) bool {
	return c.allocation != nil && !c.marked && (c.pinned || slices.Contains(c.reservedFor, pod))
}
