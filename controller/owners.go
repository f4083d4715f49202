package controller

import (
	"context"
	"fmt"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
)

const (
	indexSuspendedFor = "suspendedFor"
	indexDeployment   = "deployment"
	// goneMemory is how many deleted owners are known to be gone without asking again.
	goneMemory = 10_000
)

// owners finds the workloads behind a gang, and tells the gang when they change.
type owners struct {
	jobs, statefulSets, replicaSets, deployments kind
	gone                                         *lru.Cache

	mu sync.Mutex
	// interest has the gangs that have asked for a workload.
	interest map[types.UID]sets.Set[gang.Key]
}

// kind is the cache of one kind of workload, and the way round it.
type kind struct {
	store[*workload]
	fetch func(ctx context.Context, namespace, name string) (*workload, error)
}

func (c *Controller) watchOwners() *owners {
	o := &owners{gone: lru.New(goneMemory), interest: map[types.UID]sets.Set[gang.Key]{}}
	apps := c.Client.AppsV1().RESTClient()
	o.jobs = watchKind(c, o, c.Client.BatchV1().RESTClient(), "jobs", &batchv1.Job{}, fromJob)
	o.statefulSets = watchKind(c, o, apps, "statefulsets", &appsv1.StatefulSet{}, fromStatefulSet)
	o.replicaSets = watchKind(c, o, apps, "replicasets", &appsv1.ReplicaSet{}, fromReplicaSet)
	o.deployments = watchKind(c, o, apps, "deployments", &appsv1.Deployment{}, fromDeployment)
	return o
}

func watchKind[Object runtime.Object](c *Controller, o *owners, client rest.Interface, resource string, example Object, reduce func(Object) *workload) kind {
	changed := func(w *workload) {
		for _, key := range o.concerned(w) {
			c.changed(key)
		}
	}
	cached := watch(&c.watches, example, source[Object, *workload]{
		client: client, resource: resource, reduce: reduce, set: changed,
		indexers: cache.Indexers{indexSuspendedFor: bySuspendedFor, indexDeployment: byDeployment},
		remove: func(w *workload) {
			o.gone.Add(w.UID, nil)
			changed(w)
			o.dropInterest(w.UID)
		},
	})
	return kind{cached, func(ctx context.Context, namespace, name string) (*workload, error) {
		object := example.DeepCopyObject().(Object)
		if err := client.Get().Namespace(namespace).Resource(resource).Name(name).Do(ctx).Into(object); err != nil {
			return nil, err
		}
		return reduce(object), nil
	}}
}

func (w *workload) suspendedFor() (gang.Key, bool) {
	return gang.Key{Namespace: w.Namespace, Name: w.owner.SuspendedFor}, w.owner.SuspendedFor != ""
}

func bySuspendedFor(item any) ([]string, error) {
	if key, ok := item.(*workload).suspendedFor(); ok {
		return []string{key.String()}, nil
	}
	return nil, nil
}

func byDeployment(item any) ([]string, error) {
	if ref := item.(*workload).deployment; ref != nil {
		return []string{string(ref.UID)}, nil
	}
	return nil, nil
}

func (o *owners) concerned(w *workload) []gang.Key {
	o.mu.Lock()
	defer o.mu.Unlock()
	keys := o.interest[w.UID].UnsortedList()
	if key, ok := w.suspendedFor(); ok {
		keys = append(keys, key)
	}
	return keys
}

func (o *owners) addInterest(uid types.UID, key gang.Key) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.interest[uid] == nil {
		o.interest[uid] = sets.New[gang.Key]()
	}
	o.interest[uid].Insert(key)
}

func (o *owners) dropInterest(uid types.UID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.interest, uid)
}

func (o *owners) forgetInterest() {
	o.mu.Lock()
	defer o.mu.Unlock()
	clear(o.interest)
}

// suspendedFor lists the gangs for which a Job bears Muster's mark.
func (o *owners) suspendedFor() []gang.Key {
	var keys []gang.Key
	for _, job := range o.jobs.all() {
		if key, ok := job.suspendedFor(); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// of finds those of some owners that still exist, and the Jobs that Muster
// suspended for the gang. With live it asks the API server instead of the cache.
func (o *owners) of(ctx context.Context, key gang.Key, refs []gang.OwnerRef, live bool) (map[types.UID]*lifecycle.Owner, error) {
	for _, job := range o.jobs.by(indexSuspendedFor, key.String()) {
		refs = append(refs, job.owner.OwnerRef)
	}
	found, asked := map[types.UID]*lifecycle.Owner{}, sets.New[types.UID]()
	for _, ref := range refs {
		if asked.Has(ref.UID) || (!member.IsJob(ref) && !member.IsService(ref)) {
			continue
		}
		asked.Insert(ref.UID)
		owner, err := o.resolve(ctx, key, ref, live)
		if err != nil {
			return nil, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.Name, err)
		}
		if owner != nil {
			found[ref.UID] = owner
		}
	}
	return found, nil
}

func (o *owners) resolve(ctx context.Context, key gang.Key, ref gang.OwnerRef, live bool) (*lifecycle.Owner, error) {
	k := o.jobs
	switch ref.Kind {
	case "StatefulSet":
		k = o.statefulSets
	case "ReplicaSet":
		k = o.replicaSets
	}
	w, err := o.find(ctx, k, key, ref.Name, ref.UID, live)
	if w == nil {
		return nil, err
	}
	owner := w.owner
	if w.deployment != nil {
		// During a rollout a ReplicaSet's own size is only a step on the way.
		deployment, err := o.find(ctx, o.deployments, key, w.deployment.Name, w.deployment.UID, live)
		if err != nil {
			return nil, err
		}
		if deployment != nil {
			// Under Recreate the old ReplicaSet is emptied before the new one exists.
			emptied := w.owner.Size == 0 && deployment.owner.Size > 0
			owner.Size, owner.Superseded = deployment.owner.Size, emptied || w.revision < deployment.revision
		}
	}
	return &owner, nil
}

// find is nil for a workload that is gone or going. A miss in the cache proves
// nothing, because a pod can be seen before its owner.
func (o *owners) find(ctx context.Context, k kind, key gang.Key, name string, uid types.UID, live bool) (*workload, error) {
	if _, gone := o.gone.Get(uid); gone {
		return nil, nil
	}
	o.addInterest(uid, key)
	w, cached := k.get(key.Namespace, name)
	if live || !cached || w.UID != uid {
		var err error
		if w, err = k.fetch(ctx, key.Namespace, name); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if w == nil || w.UID != uid || w.DeletionTimestamp != nil {
		o.gone.Add(uid, nil)
		o.dropInterest(uid)
		return nil, nil
	}
	return w, nil
}

// revisions names the gangs that `auto` gives to the other ReplicaSets of a ReplicaSet's Deployment.
func (o *owners) revisions(namespace string, owner *lifecycle.Owner) (earlier, later []gang.Key) {
	w, ok := o.replicaSets.get(namespace, owner.Name)
	if !ok || w.UID != owner.UID || w.deployment == nil {
		return nil, nil
	}
	for _, sibling := range o.replicaSets.by(indexDeployment, string(w.deployment.UID)) {
		switch key := (gang.Key{Namespace: namespace, Name: sibling.Name}); {
		case sibling.revision < w.revision:
			earlier = append(earlier, key)
		case sibling.revision > w.revision:
			later = append(later, key)
		}
	}
	return earlier, later
}
