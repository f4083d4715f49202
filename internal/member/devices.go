package member

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/place"
)

// Devices is what follows from a pod's ResourceClaims. It is zero for a pod that has none.
type Devices struct {
	// Resources and Allocations are what the claims add to the pod's demand.
	Resources   place.Resources
	Allocations []place.Allocation
	// GPUs is how many the claims give to the wired containers.
	GPUs int

	// The rest is set only until the pod is bound.

	// Nodes say where the claims that are already in use can be reached from.
	Nodes []*corev1.NodeSelector
	// Shared names a claim for devices of one node that other pods wait for too, or is empty.
	Shared string
	// Missing says why the pod cannot be planned, or is empty. Soon reports that this ends without anybody's help.
	Missing string
	Soon    bool
	// Unreserved reports that kube-scheduler has not been seen to reserve every claim for the pod.
	Unreserved bool
}

// Equal reports whether both say the same.
func (d Devices) Equal(other Devices) bool {
	return d.Resources.Equal(other.Resources) && slices.Equal(d.Allocations, other.Allocations) && d.GPUs == other.GPUs && slices.Equal(d.Nodes, other.Nodes) &&
		d.Shared == other.Shared && d.Missing == other.Missing && d.Soon == other.Soon && d.Unreserved == other.Unreserved
}

// AddTo is a pod's demand with its devices.
func (d Devices) AddTo(demand place.Demand) place.Demand {
	demand.Resources, demand.Allocations = demand.Resources.Add(d.Resources), d.Allocations
	return demand
}

// WithDevices completes a member that was read from its pod alone.
func (m *Member) WithDevices(d Devices) *Member {
	next := *m
	next.Devices, next.Demand = d, d.AddTo(m.Demand)
	if m.Spec != nil && !m.Bound() {
		next.Peer.Spec = m.Spec.WithClaimedGPUs(d.GPUs)
	}
	return &next
}
