package chaos

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/muster/muster/test/cluster"
)

// isUnrouted is true of a GPU pod that was created while Muster or the bundled scheduler was down.
func isUnrouted(pod *corev1.Pod) bool {
	return pod.Spec.SchedulerName == corev1.DefaultSchedulerName && gpusOf(pod) > 0
}

// checkNode checks NoOvercommit, which does not cover unrouted pods.
func (j *judge) checkNode(name string) {
	node := j.nodes[name]
	if node == nil || !j.certain {
		return
	}
	used, ports := corev1.ResourceList{}, map[int32]string{}
	for _, pod := range j.pods {
		if pod.Spec.NodeName != name || ended(pod) || isUnrouted(pod) {
			continue
		}
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
		for kind, quantity := range requests {
			quantity.Add(used[kind])
			used[kind] = quantity
		}
		for _, container := range pod.Spec.Containers {
			for _, port := range container.Ports {
				if other := ports[port.HostPort]; other != "" && port.HostPort != 0 {
					j.violate(NoOvercommit, name, "has port %d in both %s and %s", port.HostPort, other, pod.Name)
				}
				ports[port.HostPort] = pod.Name
			}
		}
	}
	for kind, quantity := range used {
		if has := node.Status.Allocatable[kind]; quantity.Cmp(has) > 0 {
			j.violate(NoOvercommit, name, "has %s of %s, and its pods request %s", &has, kind, &quantity)
		}
	}
}

// timeOther checks OthersGoOn. A pod that asks for GPUs may have to wait for them.
func (j *judge) timeOther(pod *corev1.Pod, last bool) {
	since, known := j.pending[pod.UID]
	switch _, gpus := pod.Spec.Containers[0].Resources.Limits[cluster.GPU]; {
	case gpus:
	case pod.Spec.NodeName == "" && !last:
		if !known {
			j.pending[pod.UID] = j.now
		}
	case known:
		delete(j.pending, pod.UID)
		waited := j.limits.charged(since, j.now, false)
		j.Others, j.LongestOthers = j.Others+1, max(j.LongestOthers, waited)
		if waited > j.limits.Unscheduled {
			j.violate(OthersGoOn, pod.Name, "had no node for %s", waited)
		}
	}
}
