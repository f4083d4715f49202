package lifecycle

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// chargeOf is what a pod counts for against one limit of a quota. In a template, a limit stands for its request.
func chargeOf(pod *corev1.Pod, name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourcePods || name == podObjects {
		return *resource.NewQuantity(1, resource.DecimalSI)
	}
	limited, isLimit := strings.CutPrefix(string(name), "limits.")
	name = corev1.ResourceName(strings.TrimPrefix(limited, "requests."))
	if request, ok := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[name]; ok && !isLimit {
		return request
	}
	return resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})[name]
}

// Part is so many pods like one.
type Part struct {
	Pod   *corev1.Pod
	Count int
}

// QuotaUse says how a namespace's quotas keep a gang's pods from being created.
type QuotaUse struct {
	// Held names one of which other pods hold so much that the gang cannot be whole, or is empty.
	Held string
	// CountsEndedPods reports that one is used up which also counts the pods that are kept for their logs.
	CountsEndedPods bool
}

// UseOf looks at the quotas of a gang's namespace, in which some other pods run.
func UseOf(gang []Part, others []*corev1.Pod, quotas []corev1.ResourceQuota) QuotaUse {
	return QuotaUse{Held: heldQuota(gang, others, quotas), CountsEndedPods: slices.ContainsFunc(quotas, func(q corev1.ResourceQuota) bool {
		hard, limited := q.Status.Hard[podObjects]
		return limited && hard.Cmp(q.Status.Used[podObjects]) <= 0
	})}
}

const podObjects corev1.ResourceName = "count/pods"

// heldQuota names a quota that has no room for a gang beside some other pods, or is empty.
// It adds those up itself: the quota's status goes on counting the gang's own old pods for a while.
func heldQuota(gang []Part, others []*corev1.Pod, quotas []corev1.ResourceQuota) string {
	for _, quota := range quotas {
		for name, hard := range quota.Status.Hard {
			var own, held resource.Quantity
			add := func(sum *resource.Quantity, part Part) {
				if covers(quota.Spec, part.Pod) {
					charge := chargeOf(part.Pod, name)
					charge.Mul(int64(part.Count))
					sum.Add(charge)
				}
			}
			for _, part := range gang {
				add(&own, part)
			}
			if own.IsZero() {
				continue
			}
			for _, pod := range others {
				add(&held, Part{pod, 1})
			}
			if own.Add(held); !held.IsZero() && own.Cmp(hard) > 0 {
				return quota.Name
			}
		}
	}
	return ""
}
