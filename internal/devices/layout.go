package devices

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"
)

const (
	// layoutTime is how long the allocator may take over one layout, on all nodes together. Its search can be exponential.
	layoutTime = 15 * time.Second
	// maxCopies is how many claims of one layout are tried on a node. One that fits as many has no limit.
	maxCopies = 128
)

// allocatorFeatures are those that Kubernetes enables by default. The API server drops the fields of any that is off.
var allocatorFeatures = structured.Features{
	AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true,
	DeviceBindingAndStatus: true, ConsumableCapacity: true, FractionalCapacityRange: true,
}

// classes implements structured.DeviceClassLister.
type classes map[string]*resourcev1.DeviceClass

func (c classes) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(c)), nil
}

func (c classes) Get(name string) (*resourcev1.DeviceClass, error) {
	if c[name] == nil {
		return nil, fmt.Errorf("no DeviceClass %s", name)
	}
	return c[name], nil
}

func emptyState() structured.AllocatedState {
	return structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
}

// copies is how many claims of one spec the allocator adds to the state of a node, one after the other.
func (h *host) copies(ctx context.Context, s *spec, state structured.AllocatedState, all classes, programs *cel.Cache) (int64, error) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.name}}
	claims := []*resourcev1.ResourceClaim{{Spec: resourcev1.ResourceClaimSpec{Devices: s.claim}}}
	for n := range int64(maxCopies) {
		allocator, err := structured.NewAllocator(ctx, allocatorFeatures, state, all, h.tainted, programs)
		if err != nil {
			return 0, err
		}
		results, err := allocator.Allocate(ctx, node, claims)
		if err != nil && !errors.Is(err, structured.ErrFailedAllocationOnNode) {
			return 0, err
		}
		if len(results) == 0 {
			return n, nil
		}
		if !take(state, results[0].Devices.Results) {
			break
		}
	}
	return maxCount, nil
}

// take adds an allocation to the state, and reports whether it leaves less for the next.
func take(state structured.AllocatedState, results []resourcev1.DeviceRequestAllocationResult) (took bool) {
	for _, r := range results {
		switch id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device); {
		case ptr.Deref(r.AdminAccess, false):
		case r.ShareID != nil:
			state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, r.ShareID))
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
			took = took || len(r.ConsumedCapacity) > 0
		default:
			state.AllocatedDevices.Insert(id)
			took = true
		}
	}
	return took
}
