package server

import (
	"context"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// heartbeat tells from the bundled scheduler's Lease whether one of its replicas schedules.
// If the watch breaks, the scheduler soon counts as down, which is the safe answer.
type heartbeat struct {
	client    kubernetes.Interface
	namespace string
	clock     clock.PassiveClock
	// expiry is nil while nobody holds the Lease.
	expiry atomic.Pointer[time.Time]
}

func (h *heartbeat) isAlive() bool {
	expiry := h.expiry.Load()
	return expiry != nil && h.clock.Now().Before(*expiry)
}

func (h *heartbeat) watch(ctx context.Context) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(h.client.CoordinationV1().RESTClient(), "leases", h.namespace,
			fields.OneTermEqualSelector("metadata.name", gang.BundledScheduler)),
		ObjectType: &coordinationv1.Lease{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(lease any) { h.observe(nil, lease.(*coordinationv1.Lease)) },
			UpdateFunc: func(old, lease any) { h.observe(old.(*coordinationv1.Lease), lease.(*coordinationv1.Lease)) },
			DeleteFunc: func(any) { h.expiry.Store(nil) },
		},
	})
	informer.RunWithContext(ctx)
}

// observe times a renewal by this machine's clock, as the scheduler's may differ.
// Only at first sight is the Lease's own time all that there is to go by.
func (h *heartbeat) observe(old, lease *coordinationv1.Lease) {
	renewed := h.clock.Now()
	switch spec := lease.Spec; {
	case ptr.Deref(spec.HolderIdentity, "") == "" || spec.RenewTime == nil:
		h.expiry.Store(nil)
		return
	case old != nil && spec.RenewTime.Equal(old.Spec.RenewTime):
		return
	case old == nil && spec.RenewTime.Time.Before(renewed):
		renewed = spec.RenewTime.Time
	}
	h.expiry.Store(new(renewed.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second)))
}
