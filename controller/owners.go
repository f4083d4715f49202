package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/puzpuzpuz/xsync/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

const (
	indexSuspendedFor = "suspendedFor"
	indexParent       = "parent"
	// goneMemory is how many deleted owners are known to be gone without asking again.
	goneMemory = 10_000
)

// owners finds the workloads behind a gang, and tells the gang when they change.
type owners struct {
	workloads
	caches map[*workload.Kind]store[*cachedOwner]
	// gone has the identity of each workload that is known to be no more.
	gone *lru.Cache
	// interest has the gangs that have asked for a workload since its last change. A gang that has ended asks no more, and so drops out.
	interest *xsync.Map[identity, sets.Set[gang.Key]]
	changed  func(gang.Key)
}

// identity is all of a reference to a workload. Anybody can write a pod that names another's
// UID with the wrong namespace or name, and that it is not found there says nothing of the real one.
type identity struct {
	kind            *workload.Kind
	namespace, name string
	uid             types.UID
}

func identityOf(namespace string, ref gang.OwnerRef) identity {
	return identity{workload.KindOf(ref), namespace, ref.Name, ref.UID}
}

// cachedOwner is all that is cached of a workload.
type cachedOwner struct {
	metav1.ObjectMeta
	owner workload.Owner
}

func (w *cachedOwner) identity() identity { return identityOf(w.Namespace, w.owner.OwnerRef) }

func reduceOwner(k *workload.Kind, object workload.Object) *cachedOwner {
	w := &cachedOwner{cache.Identity(object), k.Observe(object)}
	w.DeletionTimestamp = object.GetDeletionTimestamp()
	return w
}

func (c *Controller) watchOwners() *owners {
	o := &owners{
		workloads: workloads{c.Client.CoreV1().RESTClient(), c.Dynamic}, caches: map[*workload.Kind]store[*cachedOwner]{},
		gone: lru.New(goneMemory), interest: xsync.NewMap[identity, sets.Set[gang.Key]](), changed: c.changed,
	}
	changed := func(w *cachedOwner) { o.tell(w.identity(), w.suspendedFor()...) }
	for _, k := range workload.Watched() {
		o.caches[k] = watch(&c.watches, k.Empty(), source[workload.Object, *cachedOwner]{
			lister: o.lister(k), optional: k.Operator != nil, set: changed,
			reduce: func(object workload.Object) *cachedOwner { return reduceOwner(k, object) },
			indexes: map[string]func(*cachedOwner) string{
				indexSuspendedFor: func(w *cachedOwner) string {
					return gang.Key{Namespace: w.Namespace, Name: w.owner.SuspendedFor}.String()
				},
				indexParent: func(w *cachedOwner) string { return string(w.owner.Parent.UID) },
			},
			remove: func(w *cachedOwner) {
				o.gone.Add(w.identity(), nil)
				changed(w)
			},
		})
	}
	return o
}

// tell has the gangs that are interested in a workload, and some others, looked at again.
func (o *owners) tell(id identity, others ...gang.Key) {
	interested, _ := o.interest.LoadAndDelete(id)
	for _, key := range append(interested.UnsortedList(), others...) {
		o.changed(key)
	}
}

// suspendedFor has the gang whose mark a workload bears, if any.
func (w *cachedOwner) suspendedFor() []gang.Key {
	if w.owner.SuspendedFor == "" {
		return nil
	}
	return []gang.Key{{Namespace: w.Namespace, Name: w.owner.SuspendedFor}}
}

// suspendedFor lists the gangs for which a workload bears Muster's mark.
func (o *owners) suspendedFor() (keys []gang.Key) {
	for _, cached := range o.caches {
		for _, w := range cached.all() {
			keys = append(keys, w.suspendedFor()...)
		}
	}
	return keys
}

// of finds those of some owners that still exist, and those that Muster
// suspended for the gang. With live it asks the API server instead of the cache.
func (o *owners) of(ctx context.Context, key gang.Key, refs []gang.OwnerRef, live bool) (map[types.UID]*workload.Owner, error) {
	for _, cached := range o.caches {
		for _, w := range cached.by(indexSuspendedFor, key.String()) {
			refs = append(refs, w.owner.OwnerRef)
		}
	}
	found, asked := map[types.UID]*workload.Owner{}, sets.New[types.UID]()
	for _, ref := range refs {
		if asked.Has(ref.UID) || !workload.KindOf(ref).IsWatched() {
			continue
		}
		asked.Insert(ref.UID)
		owner, err := o.resolve(ctx, key, ref, live)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", ref.Title(), err)
		}
		if owner != nil {
			found[ref.UID] = owner
		}
	}
	return found, nil
}

// resolve takes an owner whose parent is gone for gone too. The garbage collector has yet
// to delete or orphan it, and its size may be only a step of a rollout that was cut short.
func (o *owners) resolve(ctx context.Context, key gang.Key, ref gang.OwnerRef, live bool) (*workload.Owner, error) {
	owner, err := o.find(ctx, key, ref, live)
	if owner == nil || owner.Parent.UID == "" {
		return owner, err
	}
	parent, err := o.find(ctx, key, owner.Parent, live)
	if parent == nil {
		return nil, err
	}
	owner.Inherit(parent)
	return owner, nil
}

// find gives a copy, or nil for a workload that is gone or going. A miss in the
// cache proves nothing, because a pod can be seen before its owner.
func (o *owners) find(ctx context.Context, key gang.Key, ref gang.OwnerRef, live bool) (*workload.Owner, error) {
	id := identityOf(key.Namespace, ref)
	if _, gone := o.gone.Get(id); gone {
		return nil, nil
	}
	o.interest.Compute(id, func(keys sets.Set[gang.Key], loaded bool) (sets.Set[gang.Key], xsync.ComputeOp) {
		if !loaded {
			return sets.New(key), xsync.UpdateOp
		}
		keys.Insert(key)
		return keys, xsync.CancelOp
	})
	w, cached := o.caches[id.kind].get(key.Namespace, ref.Name)
	if live || !cached || w.UID != ref.UID {
		object, err := o.read(ctx, id.kind, key.Namespace, ref.Name)
		if err != nil {
			return nil, err
		}
		w = reduceOwner(id.kind, object)
	}
	if w.UID != ref.UID || w.DeletionTimestamp != nil {
		o.gone.Add(id, nil)
		o.tell(id)
		return nil, nil
	}
	return w.owner.For(ref.Part), nil
}

// revisions names the gangs that `auto` gives to the other children of an owner's parent.
func (o *owners) revisions(namespace string, owner *workload.Owner) (earlier, later []gang.Key) {
	if owner.Parent.UID == "" {
		return nil, nil
	}
	for _, sibling := range o.caches[workload.KindOf(owner.OwnerRef)].by(indexParent, string(owner.Parent.UID)) {
		switch key := (gang.Key{Namespace: namespace, Name: sibling.Name}); {
		case sibling.UID == owner.UID:
		case sibling.owner.Sequence < owner.Sequence:
			earlier = append(earlier, key)
		case sibling.owner.Sequence > owner.Sequence:
			later = append(later, key)
		}
	}
	slices.SortFunc(earlier, func(a, b gang.Key) int { return strings.Compare(a.Name, b.Name) })
	return earlier, later
}
