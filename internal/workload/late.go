package workload

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// Late is a role whose pods are made only once others of their gang are ready.
type Late struct {
	Role     string
	template *corev1.PodTemplateSpec
}

// Pod is one of them.
func (l Late) Pod(namespace string) *corev1.Pod {
	template := l.template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = namespace
	return WithRequests(pod)
}

// WithRequests gives a pod the requests that the API server will copy from its limits.
func WithRequests(pod *corev1.Pod) *corev1.Pod {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			resources := &containers[i].Resources
			requests := corev1.ResourceList{}
			maps.Copy(requests, resources.Limits)
			maps.Copy(requests, resources.Requests)
			resources.Requests = requests
		}
	}
	return pod
}
