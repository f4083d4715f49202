// Package chaos checks Muster's guarantees while faults strike. An Observer
// writes down what the API shows, and Judge replays that history against the invariants.
package chaos

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
)

// Change is one version of a pod, node, Job, ConfigMap or ResourceClaim.
type Change struct {
	// Version is the resource version. One etcd numbers all kinds, so it orders changes across them.
	Version int64
	At      time.Time
	Object  metav1.Object
	Deleted bool
}

// Gap is a range of versions in which changes may be missing, because a watch
// broke with the API server. Only the state at its end is certain.
type Gap struct{ After, Until int64 }

// History is what an Observer saw, in the order in which it happened.
type History struct {
	Changes []Change
	Gaps    []Gap
	End     time.Time
}

// Observer follows the nodes and one namespace. It sees nothing but the API.
type Observer struct {
	mu      sync.Mutex
	history History
	kinds   []map[types.UID]metav1.Object
}

// Observe watches until ctx ends.
func Observe(ctx context.Context, client kubernetes.Interface, namespace string) *Observer {
	o := &Observer{}
	follow[*corev1.PodList](ctx, o, client.CoreV1().Pods(namespace))
	follow[*corev1.ConfigMapList](ctx, o, client.CoreV1().ConfigMaps(namespace))
	follow[*batchv1.JobList](ctx, o, client.BatchV1().Jobs(namespace))
	follow[*resourcev1.ResourceClaimList](ctx, o, client.ResourceV1().ResourceClaims(namespace))
	follow[*corev1.NodeList](ctx, o, client.CoreV1().Nodes())
	return o
}

type source[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// follow is no informer, because an informer hides its gaps and waits up to 30 s before it lists again.
func follow[List runtime.Object](ctx context.Context, o *Observer, kind source[List]) {
	current := map[types.UID]metav1.Object{}
	o.kinds = append(o.kinds, current)
	go func() {
		var seen int64
		for retry := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-retry {
			list, err := kind.List(ctx, metav1.ListOptions{})
			if err != nil {
				continue
			}
			seen = o.relist(current, list, seen)
			events, err := kind.Watch(ctx, metav1.ListOptions{ResourceVersion: strconv.FormatInt(seen, 10), AllowWatchBookmarks: true})
			if err != nil {
				continue
			}
			for event := range events.ResultChan() {
				object, ok := event.Object.(metav1.Object)
				if !ok {
					break
				}
				if seen = versionOf(object); event.Type != watch.Bookmark {
					o.note(current, Change{Version: seen, Object: object, Deleted: event.Type == watch.Deleted})
				}
			}
			events.Stop()
		}
	}()
}

func versionOf(object interface{ GetResourceVersion() string }) int64 {
	version, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64) // It is etcd's revision.
	return version
}

// relist notes how a list differs from what is known. Only if it differs can anything lasting have been missed.
func (o *Observer) relist(current map[types.UID]metav1.Object, list runtime.Object, seen int64) int64 {
	listed := versionOf(list.(metav1.ListInterface))
	vanished := maps.Clone(current)
	var changes []Change
	_ = meta.EachListItem(list, func(item runtime.Object) error { // The function returns no error.
		object := item.(metav1.Object)
		if delete(vanished, object.GetUID()); versionOf(object) > seen {
			changes = append(changes, Change{Version: versionOf(object), Object: object})
		}
		return nil
	})
	for _, object := range vanished {
		changes = append(changes, Change{Version: listed, Object: object, Deleted: true})
	}
	for _, change := range changes {
		o.note(current, change)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if seen > 0 && len(changes) > 0 {
		o.history.Gaps = append(o.history.Gaps, Gap{After: seen, Until: listed})
	}
	return listed
}

func (o *Observer) note(current map[types.UID]metav1.Object, change Change) {
	change.At = time.Now()
	change.Object.SetManagedFields(nil)
	// The containers are most of a pod and never change, so its versions share them.
	if before, ok := current[change.Object.GetUID()].(*corev1.Pod); ok {
		if pod := change.Object.(*corev1.Pod); pod != before {
			pod.Spec.Containers = before.Spec.Containers
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.history.Changes = append(o.history.Changes, change)
	if change.Deleted {
		delete(current, change.Object.GetUID())
	} else {
		current[change.Object.GetUID()] = change.Object
	}
}

// History is all that was seen so far.
func (o *Observer) History() History {
	o.mu.Lock()
	defer o.mu.Unlock()
	changes := slices.Clone(o.history.Changes)
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Version, b.Version) })
	return History{Changes: changes, Gaps: slices.Clone(o.history.Gaps), End: time.Now()}
}

// Current lists the objects of one kind that exist now and that keep accepts. They must not be changed.
func Current[T metav1.Object](o *Observer, keep func(T) bool) (objects []T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, kind := range o.kinds {
		for _, object := range kind {
			if typed, ok := object.(T); !ok {
				break
			} else if keep(typed) {
				objects = append(objects, typed)
			}
		}
	}
	return objects
}
