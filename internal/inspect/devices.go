package inspect

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/devices"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// deviceView counts devices as the server does.
type deviceView struct {
	*devices.Index
	// forbidden reports that the reader may not list all that it takes.
	forbidden bool
	// pods are those that have claims.
	pods map[*corev1.Pod]*devices.Pod
}

// devices takes an API that the cluster does not serve for empty.
func (s *Source) devices(ctx context.Context) (*deviceView, error) {
	v := &deviceView{Index: devices.NewIndex(s.GPUs), pods: map[*corev1.Pod]*devices.Pod{}}
	api, all := s.Client.ResourceV1(), metav1.ListOptions{}
	var inventory devices.Inventory
	for _, err := range []error{
		each(ctx, api.DeviceClasses().List, all, appendTo(&inventory.Classes)),
		each(ctx, api.ResourceSlices().List, all, appendTo(&inventory.Slices)),
		each(ctx, api.DeviceTaintRules().List, all, appendTo(&inventory.Rules)),
		each(ctx, api.ResourceClaims(metav1.NamespaceAll).List, all, func(claim *resourcev1.ResourceClaim) {
			v.SetClaim(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, devices.ClaimOf(claim))
		}),
	} {
		if apierrors.IsForbidden(err) {
			v.forbidden = true
		} else if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading devices: %w", err)
		}
	}
	catalog, err := v.Catalog().Update(ctx, inventory)
	v.SetCatalog(catalog)
	return v, err
}

func appendTo[T any](list *[]T) func(T) { return func(item T) { *list = append(*list, item) } }

// add reports whether a pod has claims. Pods may share those, so they are counted only once all are known.
func (v *deviceView) add(pod *corev1.Pod) bool {
	key, member := gangOf(pod)
	if !member {
		key = gang.Key{}
	}
	uses := devices.PodOf(pod, key, nil)
	if uses != nil {
		v.pods[pod] = uses
		v.SetPod(pod.UID, uses)
	}
	return uses != nil
}

func (v *deviceView) addTo(held occupancy, gpus []corev1.ResourceName) {
	for pod, uses := range v.pods {
		held.addPod(pod, place.DemandOf(pod).Resources.Sum(gpus)+v.Devices(uses).Resources.Sum(gpus))
	}
	for _, claim := range v.Unpaid() {
		if count := claim.Demand.Resources.Sum(gpus); count > 0 && !claim.Leaving {
			held.holder(plain(claim.Node), gang.Key{}).GPUs += count
		}
	}
}
