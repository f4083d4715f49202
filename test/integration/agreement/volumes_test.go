package agreement_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/volumes"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
	"github.com/muster/muster/test/fixture"
)

const storageClasses, freeVolumes = 12, 120

func (d dice) className() string { return fmt.Sprint("class-", d.IntN(storageClasses+1)) }

func (d dice) storageClass(i int) *storagev1.StorageClass {
	class := cluster.NewStorageClass(fmt.Sprint("class-", i))
	switch {
	case i == 0:
		class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
	case d.oneIn(2):
		class.Provisioner = volume.NotSupportedProvisioner
	}
	for range d.IntN(3) {
		hosts := []string{nodeName(d.IntN(nodes / 2)), nodeName(nodes/2 + d.IntN(nodes/2))}
		class.AllowedTopologies = append(class.AllowedTopologies, corev1.TopologySelectorTerm{
			MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelHostname, Values: hosts}},
		})
	}
	return class
}

func (d dice) storage() (corev1.ResourceList, []corev1.PersistentVolumeAccessMode) {
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadWriteMany}
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(fmt.Sprint(1+d.IntN(4), "Gi"))}, modes[:1+d.IntN(2)]
}

// freeVolume is never in the class that binds at once, where it would not stay free.
func (d dice) freeVolume(i int) *corev1.PersistentVolume {
	pv := cluster.NewVolume(fmt.Sprint("volume-", i), fmt.Sprint("class-", 1+d.IntN(storageClasses-1)), nodeName(d.IntN(nodes)))
	pv.Spec.Capacity, pv.Spec.AccessModes = d.storage()
	pv.Labels = map[string]string{"speed": fmt.Sprint(d.IntN(2))}
	if d.oneIn(30) {
		pv.Spec.NodeAffinity = nil
	}
	return pv
}

func (d dice) unboundClaim(name string) *corev1.PersistentVolumeClaim {
	claim := cluster.NewVolumeClaim(metav1.NamespaceDefault, name, d.className())
	claim.Spec.Resources.Requests, claim.Spec.AccessModes = d.storage()
	if d.oneIn(4) {
		claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"speed": "1"}}
	}
	return claim
}

func TestPlannerAndSchedulerAgreeOnUnboundVolumes(t *testing.T) {
	c := clustertest.Start(t, cluster.Options{NoMuster: true, NoKubelet: true, ControlPlane: controlplane.Options{NoNodeLifecycle: true}})
	d := dice{rand.New(rand.NewPCG(*seed, 3))}
	planner := place.NewCluster(nil)
	var objects []client.Object
	for i := range nodes {
		node := cluster.NewNode(nodeName(i)).Node()
		objects = append(objects, node)
		planner.SetNode(place.NodeOf(node))
	}
	for i := range storageClasses {
		objects = append(objects, d.storageClass(i))
	}
	for i := range freeVolumes {
		objects = append(objects, d.freeVolume(i))
	}
	create(t, c, objects)
	var pods []*corev1.Pod
	var users []client.Object
	for i := range *probes / 3 {
		claim := d.unboundClaim(fmt.Sprint("probe-", i))
		pods = append(pods, d.pod(claim.Name, claim.Name))
		claim.Namespace = pods[i].Namespace
		pods[i].Spec.Volumes = cluster.NewPod("", "").Mount(claim.Name).Pod().Spec.Volumes
		users = append(users, claim, pods[i])
	}
	create(t, c, users)
	var storage fixture.Storage
	for _, object := range slices.Concat(objects, users) {
		if pv, ok := object.(*corev1.PersistentVolume); ok {
			clustertest.Eventually(t, func() error {
				if err := c.Objects.Get(t.Context(), client.ObjectKeyFromObject(pv), pv); err != nil || pv.Status.Phase != corev1.VolumeAvailable {
					return errors.Join(err, fmt.Errorf("%s is %s", pv.Name, pv.Status.Phase))
				}
				return nil
			})
		}
		storage = append(storage, object)
	}

	offers := listen(t, c)
	verdicts := map[bool]int{}
	for _, pod := range pods {
		m := &member.Member{Gang: gang.Key{Namespace: pod.Namespace}, Pending: member.Pending{Claims: []string{pod.Name}}}
		var got []string
		if needs := volumes.NeedsOf(storage, []*member.Member{m}); needs.Reason == "" {
			selectors, _ := needs.Of(m)
			got = probe{pod: pod, volume: append(selectors, nil)[0]}.planned(planner)
		}
		want := offers(pod)
		verdicts[true], verdicts[false] = verdicts[true]+len(want), verdicts[false]+nodes-len(want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("seed %d, pod %s (-kube-scheduler +planner):\n%s", *seed, pod.Name, diff)
		}
	}
	t.Logf("%d pairs of pod and node fit, and %d do not", verdicts[true], verdicts[false])
	if min(verdicts[true], verdicts[false]) < nodes*len(pods)/10 {
		t.Error("the cases are one-sided")
	}
}
