package controller

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// workloads reaches the objects of every kind that has an adapter: the built-in ones as protobuf, and operators' as JSON.
type workloads struct {
	client  rest.Interface
	dynamic dynamic.Interface
}

// kindClient points a client of any API group at that of one built-in kind.
type kindClient struct {
	client rest.Interface
	kind   *workload.Kind
}

func (c kindClient) request(r *rest.Request) *rest.Request {
	return r.AbsPath("apis", c.kind.Group, c.kind.Version)
}

// Get implements cache.Getter.
func (c kindClient) Get() *rest.Request { return c.request(c.client.Get()) }

func (w workloads) custom(k *workload.Kind, namespace string) dynamic.ResourceInterface {
	return w.dynamic.Resource(k.GroupVersion().WithResource(k.Resource)).Namespace(namespace)
}

func (w workloads) lister(k *workload.Kind) toolscache.ListerWatcher {
	if k.Operator == nil {
		return toolscache.NewListWatchFromClient(kindClient{w.client, k}, k.Resource, metav1.NamespaceAll, fields.Everything())
	}
	return customLister(w.custom(k, metav1.NamespaceAll))
}

func customLister(resource dynamic.ResourceInterface) toolscache.ListerWatcher {
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return resource.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (apiwatch.Interface, error) {
			return resource.Watch(ctx, o)
		},
	}
}

// read asks the API server. A workload that does not exist is empty.
func (w workloads) read(ctx context.Context, k *workload.Kind, namespace, name string) (object workload.Object, err error) {
	if object = k.Empty(); k.Operator == nil {
		err = kindClient{w.client, k}.Get().Namespace(namespace).Resource(k.Resource).Name(name).Do(ctx).Into(object)
	} else {
		object, err = w.custom(k, namespace).Get(ctx, name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return k.Empty(), nil
	}
	return object, err
}

// ReadWorkload is for admission, which must not be told of an object that has since been made again.
func (c *Controller) ReadWorkload(ctx context.Context, k *workload.Kind, namespace, name string) (workload.Object, error) {
	return c.owners.read(ctx, k, namespace, name)
}

// patch takes an owner that is gone for done.
func (w workloads) patch(ctx context.Context, namespace string, ref gang.OwnerRef, p workload.Patch) (err error) {
	if k := workload.KindOf(ref); k.Operator == nil {
		request := kindClient{w.client, k}.request(w.client.Patch(types.StrategicMergePatchType))
		err = request.Namespace(namespace).Resource(k.Resource).Name(ref.Name).SubResource(p.Subresources...).Body(p.Body).Do(ctx).Error()
	} else {
		_, err = w.custom(k, namespace).Patch(ctx, ref.Name, types.MergePatchType, p.Body, metav1.PatchOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("patching %s: %w", ref.Title(), err)
	}
	return nil
}
