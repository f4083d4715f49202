package volumes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// Claim is all that is kept of a PersistentVolumeClaim.
type Claim struct {
	metav1.ObjectMeta
	// owner is what it was made for, such as the pod of an ephemeral volume.
	owner metav1.OwnerReference
	// onePod reports that it has the access mode ReadWriteOncePod.
	onePod bool
	// volume is set for a claim that is bound, and unbound for any other.
	volume  string
	unbound *corev1.PersistentVolumeClaim
}

// Volume is all that is kept of a PersistentVolume.
type Volume struct {
	metav1.ObjectMeta
	// nodes is nil for a volume that every node can reach.
	nodes *corev1.NodeSelector
	// available is set while any claim could get it.
	available *corev1.PersistentVolume
}

// Class is all that is kept of a StorageClass.
type Class struct {
	metav1.ObjectMeta
	// waitsForPod reports that its claims are bound only once a pod has a node.
	waitsForPod bool
	provisions  bool
	// nodes is where it provisions, or nil for anywhere.
	nodes *corev1.NodeSelector
}

func identity(m *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion, DeletionTimestamp: m.DeletionTimestamp}
}

// ClaimOf reduces a claim.
func ClaimOf(claim *corev1.PersistentVolumeClaim) *Claim {
	c := &Claim{ObjectMeta: identity(&claim.ObjectMeta), owner: ptr.Deref(metav1.GetControllerOf(claim), metav1.OwnerReference{})}
	c.onePod = slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
	if claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted) {
		c.volume = claim.Spec.VolumeName
	} else {
		claim.ManagedFields, c.unbound = nil, claim
	}
	return c
}

// VolumeOf reduces a volume.
func VolumeOf(pv *corev1.PersistentVolume) *Volume {
	v := &Volume{ObjectMeta: identity(&pv.ObjectMeta), nodes: ptr.Deref(pv.Spec.NodeAffinity, corev1.VolumeNodeAffinity{}).Required}
	if pv.Spec.ClaimRef == nil && pv.Status.Phase == corev1.VolumeAvailable {
		pv.ManagedFields, v.available = nil, pv
	}
	return v
}

// AvailableIn is the class of a volume that any claim could get, or empty.
func (v *Volume) AvailableIn() string {
	if v.available == nil {
		return ""
	}
	return volume.GetPersistentVolumeClass(v.available)
}

// ClassOf reduces a class.
func ClassOf(class *storagev1.StorageClass) *Class {
	c := &Class{
		ObjectMeta:  identity(&class.ObjectMeta),
		waitsForPod: ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer,
		provisions:  class.Provisioner != volume.NotSupportedProvisioner,
	}
	if len(class.AllowedTopologies) > 0 {
		c.nodes = &corev1.NodeSelector{}
	}
	for _, topology := range class.AllowedTopologies {
		var term corev1.NodeSelectorTerm
		for _, e := range topology.MatchLabelExpressions {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOpIn, Values: e.Values})
		}
		c.nodes.NodeSelectorTerms = append(c.nodes.NodeSelectorTerms, term)
	}
	return c
}
