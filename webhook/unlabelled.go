package webhook

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
)

// reviewUnlabelledPod routes a GPU pod that is in no gang to the bundled scheduler, as two schedulers
// that share GPUs overcommit them. It changes nothing else, and never refuses. A pod's schedulerName
// is final, so while that scheduler is down the pod stays with the cluster's own.
func (o Options) reviewUnlabelledPod(_ context.Context, request *admissionv1.AdmissionRequest) (Verdict, error) {
	if !creates(request, corev1.SchemeGroupVersion.WithKind("Pod")) {
		return Verdict{}, nil
	}
	pod := &corev1.Pod{}
	if err := decode(request.Object.Raw, pod); err != nil {
		return Verdict{}, err
	}
	var p patch
	if isRoutable(pod) && o.asksForDevices(pod) && o.BundledSchedulerIsAlive != nil && o.BundledSchedulerIsAlive() {
		p.add("/spec/schedulerName", gang.RoutedProfile(o.SchedulerName))
	}
	return Verdict{Patch: p}, nil
}

// isRoutable and asksForDevices repeat the webhook's match conditions, which keep all other pods from calling at all.
func isRoutable(pod *corev1.Pod) bool {
	_, labelled := pod.Labels[gang.Label]
	ofDaemonSet := slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "DaemonSet" })
	return !labelled && !ofDaemonSet &&
		pod.Spec.SchedulerName == corev1.DefaultSchedulerName && pod.Spec.NodeName == "" && pod.Spec.SchedulingGroup == nil
}

// asksForDevices looks at limits only: the API server refuses an extended resource without one.
func (o Options) asksForDevices(pod *corev1.Pod) bool {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for name, quantity := range c.Resources.Limits {
			isDevice := o.Defaults.IsAccelerator(name) || strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
			if isDevice && !quantity.IsZero() {
				return true
			}
		}
	}
	return len(pod.Spec.ResourceClaims) > 0
}
