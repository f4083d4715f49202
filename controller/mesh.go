package controller

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/mesh"
)

// StrictMesh names the policy by which Istio would refuse a pod's peers, or is empty.
func (c *Controller) StrictMesh(pod *corev1.Pod) string {
	policies := slices.Concat(c.meshPolicies.by(toolscache.NamespaceIndex, pod.Namespace), c.meshPolicies.by(toolscache.NamespaceIndex, mesh.RootNamespace))
	if policy := mesh.Strict(pod, c.NamespaceLabels(pod.Namespace), policies); policy != nil {
		return policy.Namespace + "/" + policy.Name
	}
	return ""
}

func (c *Controller) watchMesh() store[*mesh.Policy] {
	return watch(&c.watches, &unstructured.Unstructured{}, source[*unstructured.Unstructured, *mesh.Policy]{
		lister: customLister(c.Dynamic.Resource(mesh.Resource)), optional: true, reduce: mesh.PolicyOf,
		indexes: map[string]func(*mesh.Policy) string{toolscache.NamespaceIndex: (*mesh.Policy).GetNamespace},
	})
}
