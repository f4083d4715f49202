package controller

import (
	"context"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/cache"
)

// watches are the informers. Each caches a reduced form of its objects.
type watches struct {
	informers []toolscache.SharedIndexInformer
	// synced has one entry for each handler that must have seen its whole first list.
	synced    []toolscache.InformerSynced
	storage   *storage
	inventory *inventory
}

// source says what to watch, and what to do with it. Kept is what the cache holds of an Object.
type source[Object runtime.Object, Kept metav1.Object] struct {
	client   toolscache.Getter
	resource string
	labels   string
	// lister, if set, takes the place of the three fields above.
	lister  toolscache.ListerWatcher
	reduce  func(Object) Kept
	indexes map[string]func(Kept) string
	// set and remove may be nil.
	set, remove func(Kept)
	// optional is for an API that a cluster may not serve. It then counts as empty, until it is served.
	optional bool
}

// store is a typed view of an informer's cache.
type store[Kept any] struct{ toolscache.Indexer }

func (s store[Kept]) get(namespace, name string) (kept Kept, ok bool) {
	item, _, _ := s.GetByKey(toolscache.NewObjectName(namespace, name).String()) // An indexer in memory has no errors.
	kept, ok = item.(Kept)
	return kept, ok
}

func (s store[Kept]) all() []Kept { return typed[Kept](s.List()) }

func (s store[Kept]) by(index, value string) []Kept {
	items, _ := s.ByIndex(index, value) // Only an index that was never declared is an error.
	return typed[Kept](items)
}

func typed[Kept any](items []any) []Kept {
	kept := make([]Kept, len(items))
	for i, item := range items {
		kept[i] = item.(Kept)
	}
	return kept
}

func watch[Object runtime.Object, Kept metav1.Object](w *watches, example Object, s source[Object, Kept]) store[Kept] {
	if s.lister == nil {
		s.lister = toolscache.NewFilteredListWatchFromClient(s.client, s.resource, metav1.NamespaceAll, func(o *metav1.ListOptions) { o.LabelSelector = s.labels })
	}
	indexers := toolscache.Indexers{}
	for name, value := range s.indexes {
		indexers[name] = func(item any) ([]string, error) { return []string{value(item.(Kept))}, nil }
	}
	call := func(handle func(Kept), item any) {
		if tombstone, missed := item.(toolscache.DeletedFinalStateUnknown); missed {
			item = tombstone.Obj
		}
		if kept, ok := item.(Kept); ok && handle != nil {
			handle(kept)
		}
	}
	// An informer refuses its settings only once it runs.
	informer := toolscache.NewSharedIndexInformer(s.lister, example, 0, indexers)
	utilruntime.Must(informer.SetTransform(func(item any) (any, error) {
		if object, raw := item.(Object); raw {
			return s.reduce(object), nil
		}
		return item, nil
	}))
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { call(s.set, item) },
		DeleteFunc: func(item any) { call(s.remove, item) },
		UpdateFunc: func(old, item any) {
			// After a gap in the watch, an object that was deleted and made again looks like an update.
			if old.(Kept).GetUID() != item.(Kept).GetUID() {
				call(s.remove, old)
			}
			call(s.set, item)
		},
	})
	utilruntime.Must(err)
	w.informers = append(w.informers, informer)
	var unserved atomic.Bool
	if s.optional {
		utilruntime.Must(informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *toolscache.Reflector, err error) {
			if apierrors.IsNotFound(err) {
				unserved.Store(true)
			} else {
				toolscache.DefaultWatchErrorHandler(ctx, r, err)
			}
		}))
	}
	w.synced = append(w.synced, func() bool { return unserved.Load() || registration.HasSynced() })
	return store[Kept]{informer.GetIndexer()}
}

func (c *Controller) setUpWatches() {
	core := c.Client.CoreV1().RESTClient()
	watch(&c.watches, &corev1.Pod{}, source[*corev1.Pod, *cache.Pod]{
		client: core, resource: "pods", set: c.cache.SetPod, remove: c.cache.RemovePod,
		reduce: func(pod *corev1.Pod) *cache.Pod { return cache.PodOf(pod, c.Defaults) },
	})
	watch(&c.watches, &corev1.Node{}, source[*corev1.Node, *cache.Node]{
		client: core, resource: "nodes", set: c.cache.SetNode, remove: c.cache.RemoveNode,
		reduce: func(node *corev1.Node) *cache.Node { return cache.NodeOf(node, c.Health...) },
	})
	c.namespaces, c.quotas, c.meshPolicies = c.watchNamespaces(), c.watchQuotas(), c.watchMesh()
	c.watchBudgets()
	c.inventory = c.watchDevices()
	c.storage = c.watchStorage()
	c.records = c.watchRecords()
	c.owners = c.watchOwners()
	c.teamsFiles, c.priorities = c.watchTeams(), c.watchPriorities()
}

func (c *Controller) watchNamespaces() store[*metav1.ObjectMeta] {
	return watch(&c.watches, &corev1.Namespace{}, source[*corev1.Namespace, *metav1.ObjectMeta]{
		client: c.Client.CoreV1().RESTClient(), resource: "namespaces",
		set:    func(n *metav1.ObjectMeta) { c.cache.SetNamespace(n.Name, n.Labels) },
		remove: func(n *metav1.ObjectMeta) { c.cache.SetNamespace(n.Name, nil) },
		reduce: func(n *corev1.Namespace) *metav1.ObjectMeta {
			kept := cache.Identity(n)
			kept.Labels = n.Labels
			return &kept
		},
	})
}

// Watch feeds the caches until ctx ends.
func (c *Controller) Watch(ctx context.Context) {
	var running sync.WaitGroup
	for _, informer := range c.informers {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	running.Go(func() { c.countDevices(ctx) })
	running.Wait()
}

// WaitForCaches blocks until the caches are full, and is false if ctx ended first.
func (c *Controller) WaitForCaches(ctx context.Context) bool {
	return toolscache.WaitForCacheSync(ctx.Done(), c.synced...) && toolscache.WaitForCacheSync(ctx.Done(), c.inventory.counted.Load)
}
