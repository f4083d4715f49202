// Package mesh tells whether Istio would refuse the traffic between a gang's members. A sidecar sends plain
// text to any address and port that no Service lists, and in strict mode the receiving one drops it.
package mesh

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// RootNamespace is where Istio looks for the policy of the whole mesh, by default.
const RootNamespace = "istio-system"

// Resource is that of a Policy.
var Resource = schema.GroupVersionResource{Group: "security.istio.io", Version: "v1", Resource: "peerauthentications"}

// Policy is a PeerAuthentication.
type Policy struct {
	metav1.ObjectMeta
	selector labels.Set
	// mode is empty where it is inherited.
	mode string
	// byPort reports that some ports have a mode of their own.
	byPort bool
}

// PolicyOf takes a field of the wrong type for absent.
func PolicyOf(o *unstructured.Unstructured) *Policy {
	p := &Policy{ObjectMeta: metav1.ObjectMeta{
		Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion(), CreationTimestamp: o.GetCreationTimestamp(),
	}}
	p.selector, _, _ = unstructured.NestedStringMap(o.Object, "spec", "selector", "matchLabels")
	if mode, _, _ := unstructured.NestedString(o.Object, "spec", "mtls", "mode"); mode != "UNSET" {
		p.mode = mode
	}
	ports, _, _ := unstructured.NestedMap(o.Object, "spec", "portLevelMtls")
	p.byPort = len(ports) > 0
	return p
}

// Strict is the policy by which a pod would refuse plain text on every port, or nil. The pod may have yet to get its sidecar.
func Strict(pod *corev1.Pod, namespace labels.Set, policies []*Policy) *Policy {
	// Of several policies in one scope, Istio takes the oldest.
	policies = slices.SortedFunc(slices.Values(policies), func(a, b *Policy) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, inScope := range []func(*Policy) bool{
		func(p *Policy) bool {
			return p.Namespace == pod.Namespace && len(p.selector) > 0 && p.selector.AsSelectorPreValidated().Matches(labels.Set(pod.Labels))
		},
		func(p *Policy) bool { return p.Namespace == pod.Namespace && len(p.selector) == 0 },
		func(p *Policy) bool { return p.Namespace == RootNamespace && len(p.selector) == 0 },
	} {
		switch i := slices.IndexFunc(policies, inScope); {
		case i < 0 || policies[i].mode == "" && !policies[i].byPort:
		case policies[i].mode == "STRICT" && !policies[i].byPort && intercepts(pod, namespace):
			return policies[i]
		default:
			return nil
		}
	}
	return nil
}

// intercepts reports whether a sidecar gets all of a pod's incoming traffic.
func intercepts(pod *corev1.Pod, namespace labels.Set) bool {
	included, chosen := pod.Annotations["traffic.sidecar.istio.io/includeInboundPorts"]
	if pod.Spec.HostNetwork || chosen && included != "*" {
		return false
	}
	if slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool { return c.Name == "istio-proxy" }) {
		return true
	}
	const inject, injection, revision = "sidecar.istio.io/inject", "istio-injection", "istio.io/rev"
	switch {
	case cmp.Or(pod.Labels[inject], pod.Annotations[inject]) == "false":
		return false
	case namespace.Has(injection):
		return namespace[injection] == "enabled"
	}
	return namespace.Has(revision) || pod.Labels[inject] == "true" || pod.Labels[revision] != ""
}
