package controller

import (
	"context"
	"sync/atomic"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/devices"
	"github.com/muster/muster/internal/workload"
)

// catalogPause lets the changes of many nodes share one count, which looks at every slice.
const catalogPause = 100 * time.Millisecond

// inventory is what drivers and admins say of the cluster's devices.
type inventory struct {
	classes store[*resourcev1.DeviceClass]
	slices  store[*resourcev1.ResourceSlice]
	rules   store[*resourcev1.DeviceTaintRule]
	// counted reports that the cache has had its first catalog.
	counted atomic.Bool
}

func (c *Controller) watchDevices() *inventory {
	client := c.Client.ResourceV1().RESTClient()
	watch(&c.watches, &resourcev1.ResourceClaim{}, source[*resourcev1.ResourceClaim, *devices.Claim]{
		client: client, resource: "resourceclaims", optional: true, reduce: devices.ClaimOf,
		set:    func(claim *devices.Claim) { c.cache.SetClaim(namespacedName(claim), claim) },
		remove: func(claim *devices.Claim) { c.cache.SetClaim(namespacedName(claim), nil) },
	})
	watch(&c.watches, &resourcev1.ResourceClaimTemplate{}, source[*resourcev1.ResourceClaimTemplate, *devices.Template]{
		client: client, resource: "resourceclaimtemplates", optional: true, reduce: devices.TemplateOf,
		set:    func(template *devices.Template) { c.cache.SetTemplate(namespacedName(template), template) },
		remove: func(template *devices.Template) { c.cache.SetTemplate(namespacedName(template), nil) },
	})
	return &inventory{
		classes: watchInventory(c, &resourcev1.DeviceClass{}, "deviceclasses"),
		slices:  watchInventory(c, &resourcev1.ResourceSlice{}, "resourceslices"),
		rules:   watchInventory(c, &resourcev1.DeviceTaintRule{}, "devicetaintrules"),
	}
}

func namespacedName(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// watchInventory keeps whole objects, because selectors may ask for any of their fields.
func watchInventory[T workload.Object](c *Controller, example T, resource string) store[T] {
	changed := func(T) { c.cache.RequestCatalog() }
	return watch(&c.watches, example, source[T, T]{
		client: c.Client.ResourceV1().RESTClient(), resource: resource, optional: true, set: changed, remove: changed,
		reduce: func(object T) T {
			object.SetManagedFields(nil)
			return object
		},
	})
}

// countDevices keeps the cache's catalog up to date until ctx ends, on followers too.
func (c *Controller) countDevices(ctx context.Context) {
	if !toolscache.WaitForCacheSync(ctx.Done(), c.synced...) {
		return
	}
	for i := c.inventory; ; {
		if c.cache.UpdateCatalog(ctx, devices.Inventory{Classes: i.classes.all(), Slices: i.slices.all(), Rules: i.rules.all()}) != nil {
			return // It fails only when ctx has ended.
		}
		i.counted.Store(true)
		c.Scheduling.WallClock.Sleep(catalogPause)
		select {
		case <-ctx.Done():
		case <-c.cache.CatalogDue():
		}
	}
}
