package devices

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// Pod is a pod's use of claims.
type Pod struct {
	namespace, name string
	uid             types.UID
	created         time.Time
	// gang is zero for a pod that did not opt in.
	gang gang.Key
	node string
	refs []ref
	// requests are its own, which the claim that kube-scheduler makes for extended resources repeats.
	requests place.Resources
}

// ref is one of a pod's claims.
type ref struct {
	// claim is empty until it has been made from the template.
	claim, template string
	// extended marks the claim that kube-scheduler made.
	extended bool
	// wired are the requests that the wired containers use. An empty name stands for all.
	wired []string
}

// PodOf is nil for a pod that has no claims, or will not run any more. The gang is zero and no container is wired unless it is a member.
func PodOf(pod *corev1.Pod, key gang.Key, wired []string) *Pod {
	ended := member.HasEnded(pod)
	if ended || (pod.DeletionTimestamp != nil && pod.Spec.NodeName == "") {
		return nil
	}
	var refs []ref
	for i := range pod.Spec.ResourceClaims {
		c := &pod.Spec.ResourceClaims[i]
		r := ref{wired: wiredRequests(pod, c.Name, wired)}
		if c.ResourceClaimTemplateName != nil {
			r.template = *c.ResourceClaimTemplateName
		}
		if name, _, err := resourceclaim.Name(pod, c); name != nil {
			r.claim = *name
		} else if err == nil || r.template == "" {
			continue
		}
		refs = append(refs, r)
	}
	var requests place.Resources
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil && pod.Spec.NodeName != "" {
		refs, requests = append(refs, ref{claim: status.ResourceClaimName, extended: true}), place.DemandOf(pod).Resources
	}
	if len(refs) == 0 {
		return nil
	}
	return &Pod{pod.Namespace, pod.Name, pod.UID, pod.CreationTimestamp.Time, key, pod.Spec.NodeName, refs, requests}
}

func wiredRequests(pod *corev1.Pod, claim string, wired []string) (requests []string) {
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		for _, use := range c.Resources.Claims {
			if use.Name == claim && slices.Contains(wired, c.Name) && !slices.Contains(requests, use.Request) {
				requests = append(requests, use.Request)
			}
		}
	}
	return requests
}

func (p *Pod) isMember() bool { return p.gang != gang.Key{} }

func (p *Pod) isBound() bool { return p.node != "" }

// party is what is evicted as one: a gang, or an unlabelled pod.
type party struct {
	gang gang.Key
	pod  types.UID
}

func (p *Pod) party() party {
	if p.isMember() {
		return party{gang: p.gang}
	}
	return party{pod: p.uid}
}

// byName puts the lowest index of a Job or StatefulSet first.
func byName(a, b *Pod) int {
	return cmp.Or(cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
}

func (p *Pod) key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: p.namespace, Name: name}
}
