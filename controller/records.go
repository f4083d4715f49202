package controller

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/puzpuzpuz/xsync/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/gang"
)

const indexInLine = "inLine"

var errNameTaken = errors.New("the record's name is taken by a ConfigMap that is not Muster's")

// stored is a record as the API server has it.
type stored struct {
	metav1.ObjectMeta
	key gang.Key
	// record is nil if the ConfigMap cannot be read, and err then says why.
	record *gang.Record
	err    error
}

func storedOf(cm *corev1.ConfigMap) *stored {
	s := &stored{ObjectMeta: cm.ObjectMeta, key: gang.Key{Namespace: cm.Namespace, Name: cm.Data["gang"]}, err: errNameTaken}
	s.ManagedFields = nil
	if gang.IsRecord(cm) {
		s.record, s.err = gang.DecodeRecord(cm.Data)
	}
	return s
}

// records reads its own writes. Without that, a decision made on a lagging
// cache could restart a gang twice for one fault.
type records struct {
	client corev1client.ConfigMapsGetter
	cached store[*stored]
	// ahead has the versions that the API server has answered with and the cache has yet to see.
	ahead *xsync.Map[cache.ObjectName, *stored]
}

func (c *Controller) watchRecords() *records {
	r := &records{client: c.Client.CoreV1(), ahead: xsync.NewMap[cache.ObjectName, *stored]()}
	seen := func(s *stored) {
		r.latest(cache.MetaObjectToName(s), func() *stored { return s })
		if !errors.Is(s.err, errNameTaken) {
			c.changed(s.key)
		}
	}
	r.cached = watch(&c.watches, &corev1.ConfigMap{}, source[*corev1.ConfigMap, *stored]{
		client: c.Client.CoreV1().RESTClient(), resource: "configmaps", labels: gang.LabelManagedBy + "=" + gang.Manager,
		indexes: map[string]func(*stored) string{
			cache.NamespaceIndex: (*stored).GetNamespace,
			indexInLine: func(s *stored) string {
				return strconv.FormatBool(s.record != nil && s.record.Position > 0 && s.record.Reason != gang.ReasonNeverFits)
			},
		},
		reduce: storedOf, set: seen, remove: seen,
	})
	return r
}

func nameOf(key gang.Key) cache.ObjectName {
	return cache.NewObjectName(key.Namespace, gang.RecordName(key.Name))
}

// get gives the latest known version of a gang's record, or nil.
func (r *records) get(key gang.Key) *stored {
	name := nameOf(key)
	return r.latest(name, func() *stored {
		cached, _ := r.cached.get(name.Namespace, name.Name)
		return cached
	})
}

// latest also forgets a version that is no longer ahead. The cache is read while no other call can do that.
func (r *records) latest(name cache.ObjectName, cached func() *stored) (s *stored) {
	r.ahead.Compute(name, func(ahead *stored, known bool) (*stored, xsync.ComputeOp) {
		if s = cached(); known && (s == nil || newer(ahead, s)) {
			s = ahead
			return nil, xsync.CancelOp
		}
		return nil, xsync.DeleteOp
	})
	return s
}

func newer(a, b *stored) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order > 0
}

// anyInLine reports whether some gang waits for room that the cluster has.
func (r *records) anyInLine() bool { return len(r.cached.by(indexInLine, "true")) > 0 }

func (r *records) keys() (keys []gang.Key) {
	for _, s := range r.cached.all() {
		if !errors.Is(s.err, errNameTaken) {
			keys = append(keys, s.key)
		}
	}
	return keys
}

// put writes a record over the version that it was decided on, which is nil for a first one.
func (r *records) put(ctx context.Context, key gang.Key, old *stored, data map[string]string) (*stored, error) {
	cm := &corev1.ConfigMap{Data: data}
	configMaps := r.client.ConfigMaps(key.Namespace)
	var err error
	if old == nil {
		cm.Name, cm.Labels = gang.RecordName(key.Name), map[string]string{gang.LabelManagedBy: gang.Manager}
		cm, err = configMaps.Create(ctx, cm, metav1.CreateOptions{})
	} else {
		cm.ObjectMeta = old.ObjectMeta
		cm, err = configMaps.Update(ctx, cm, metav1.UpdateOptions{})
	}
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		err = errors.Join(r.refresh(ctx, key), err)
	}
	if err != nil {
		return nil, fmt.Errorf("writing the record: %w", err)
	}
	s := storedOf(cm)
	r.ahead.Store(nameOf(key), s)
	return s, nil
}

// refresh asks the API server for a record, and gives errNameTaken if something else has its name.
func (r *records) refresh(ctx context.Context, key gang.Key) error {
	cm, err := r.client.ConfigMaps(key.Namespace).Get(ctx, gang.RecordName(key.Name), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		r.ahead.Delete(nameOf(key))
	case err != nil:
		return err
	case !gang.IsRecord(cm) || cm.Data["gang"] != key.Name:
		r.ahead.Delete(nameOf(key))
		return errNameTaken
	default:
		r.ahead.Store(nameOf(key), storedOf(cm))
	}
	return nil
}

func (r *records) delete(ctx context.Context, old *stored) error {
	r.ahead.Delete(nameOf(old.key))
	preconditions := &metav1.Preconditions{UID: &old.UID, ResourceVersion: &old.ResourceVersion}
	err := r.client.ConfigMaps(old.Namespace).Delete(ctx, old.Name, metav1.DeleteOptions{Preconditions: preconditions})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting the record: %w", err)
	}
	return nil
}
