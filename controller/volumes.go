package controller

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/member"
)

// volumes knows where bound volumes can be reached from.
type volumes struct {
	claims  store[*volumeClaim]
	volumes store[*volume]
}

type volumeClaim struct {
	metav1.ObjectMeta
	volume string
}

type volume struct {
	metav1.ObjectMeta
	// nodes is nil for a volume that every node can reach.
	nodes *corev1.NodeSelector
}

func (c *Controller) watchVolumes() volumes {
	core := c.Client.CoreV1().RESTClient()
	return volumes{
		claims: watch(&c.watches, &corev1.PersistentVolumeClaim{}, source[*corev1.PersistentVolumeClaim, *volumeClaim]{
			client: core, resource: "persistentvolumeclaims",
			reduce: func(claim *corev1.PersistentVolumeClaim) *volumeClaim {
				return &volumeClaim{cache.Identity(claim), claim.Spec.VolumeName}
			},
		}),
		volumes: watch(&c.watches, &corev1.PersistentVolume{}, source[*corev1.PersistentVolume, *volume]{
			client: core, resource: "persistentvolumes",
			reduce: func(pv *corev1.PersistentVolume) *volume {
				v := &volume{ObjectMeta: cache.Identity(pv)}
				if affinity := pv.Spec.NodeAffinity; affinity != nil {
					v.nodes = affinity.Required
				}
				return v
			},
		}),
	}
}

// missing names a claim of a waiting member that does not exist, or is empty.
func (v volumes) missing(members []*member.Member) string {
	for _, m := range members {
		for _, name := range m.Claims {
			if _, exists := v.claims.get(m.Gang.Namespace, name); !exists && m.Waits() {
				return name
			}
		}
	}
	return ""
}

// affinities implements scheduler.Volumes. A claim that is not bound yet is left to kube-scheduler.
func (v volumes) affinities(m *member.Member) []*corev1.NodeSelector {
	var selectors []*corev1.NodeSelector
	for _, name := range m.Claims {
		claim, ok := v.claims.get(m.Gang.Namespace, name)
		if !ok {
			continue
		}
		if pv, ok := v.volumes.get("", claim.volume); ok && pv.nodes != nil {
			selectors = append(selectors, pv.nodes)
		}
	}
	return selectors
}
