package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NewStorageClass binds a claim once its pod has a node. Nothing provisions for it but Provision.
func NewStorageClass(name string) *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: "test.example.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

// NewVolumeClaim asks a class for 1 GiB.
func NewVolumeClaim(namespace, name, class string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: &class,
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

// NewVolume would do for such a claim. It is on one node, or if that is empty on the network.
func NewVolume(name, class, node string) *corev1.PersistentVolume {
	like := NewVolumeClaim("", "", class).Spec
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		AccessModes: like.AccessModes, Capacity: like.Resources.Requests, StorageClassName: class,
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}},
	}}
	if node != "" {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}}
	}
	return pv
}

// WantsVolume reports whether kube-scheduler has asked for a claim's volume, and it has not come.
func WantsVolume(claim *corev1.PersistentVolumeClaim) bool {
	return metav1.HasAnnotation(claim.ObjectMeta, volume.AnnSelectedNode) && claim.Spec.VolumeName == ""
}

// Provision makes a volume on the network for a claim, as a provisioner would.
func (c *Cluster) Provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	pv := NewVolume("pvc-"+string(claim.UID), *claim.Spec.StorageClassName, "")
	pv.Spec.ClaimRef = &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	return client.IgnoreAlreadyExists(c.Objects.Create(ctx, pv))
}

// Mount gives the pods a claim that exists by itself.
func (b PodBuilder) Mount(claim string) PodBuilder {
	return b.volume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}})
}

// Scratch gives each pod a claim of its own, from a class.
func (b PodBuilder) Scratch(class string) PodBuilder {
	template := &corev1.PersistentVolumeClaimTemplate{Spec: NewVolumeClaim("", "", class).Spec}
	return b.volume(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}})
}

func (b PodBuilder) volume(source corev1.VolumeSource) PodBuilder {
	return b.Edit(func(p *corev1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: source})
	})
}
