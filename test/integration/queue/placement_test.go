package queue_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// addRack adds nodes named <rack>-0 and up.
func (s scene) addRack(zone, rack string, nodes int) {
	s.AddNodes(s.Node(rack).Label("zone", zone).Label("rack", rack).Nodes(nodes)...)
}

func (s scene) expectCounts(pods []*corev1.Pod, want string) {
	s.T.Helper()
	s.expectOn(slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) }), want)
}

func named(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{cluster.AppLabel: app}}
}

func avoiding(app string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: named(app)}},
		}}
	}
}

func in(key, value string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
}

func TestRequiredTopology(t *testing.T) {
	s := parallel(t, 0)
	s.addRack("z", "a", 3)
	s.addRack("z", "b", 2)
	s.addRack("z", "c", 1)
	inRack := func(name string) cluster.PodBuilder { return s.Gang(name).GPUs(8).Set("topology", "rack") }
	s.expectOn(s.Run(inRack("pair"), 2), "b-0 b-1")
	s.Enqueue(inRack("four"), 4, gang.ReasonNeverFits, "3 of 4 pods fit in one rack")
}

func TestPreferredTopologyKeepsRanksTogether(t *testing.T) {
	s := parallel(t, 0)
	s.addRack("y", "a", 2)
	s.addRack("z", "b", 2)
	s.addRack("z", "c", 1)
	s.expectOn(s.Run(s.Gang("train").GPUs(4).Set("prefer-topology", "zone,rack"), 6), "b-0 b-0 b-1 b-1 c-0 c-0")
}

func TestTheServersPreferredTopologyIsForGangsThatNameNone(t *testing.T) {
	s := serial(t, 0)
	s.RestartWith("--prefer-topology=zone,rack")
	s.addRack("x", "a", 1)
	s.addRack("y", "b", 1)
	s.addRack("y", "c", 1)
	s.addRack("z", "d", 1)
	s.addRack("z", "e", 2)
	pair := func(name string) cluster.PodBuilder { return s.Gang(name).GPUs(8) }
	s.expectOn(s.Run(pair("silent"), 2), "e-0 e-1")
	s.expectOn(s.Run(pair("own").Set("prefer-topology", "rack"), 2), "a-0 b-0")
}

func TestPodsWithoutGPUsKeepOffGPUNodes(t *testing.T) {
	s := parallel(t, 1)
	s.AddNodes(s.Node("plain").GPUs(0).Node())
	s.expectOn(s.Run(s.Gang("prepare").Request(corev1.ResourceCPU, "32"), 3), "plain plain n-0")
}

func TestPreferredAffinityLeadsToTheCache(t *testing.T) {
	s := parallel(t, 2)
	s.AddNodes(s.Node("warm").Label("dataset", "imagenet").Node())
	s.expectOn(s.Run(s.Gang("train").GPUs(4).Edit(func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: in("dataset", "imagenet")}},
		}}
	}), 2), "warm warm")
}

func TestABoundVolumeTiesTheGangToItsZone(t *testing.T) {
	s := parallel(t, 0)
	s.addRack("y", "a", 2)
	s.addRack("z", "b", 1)
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "data"},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: s.Namespace, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}
	s.Create(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: modes, Capacity: size,
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
			NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{in("zone", "z")}}},
		},
	}, claim)
	s.Eventually(func() error {
		if s.Refresh(claim); claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("the claim is %s", claim.Status.Phase)
		}
		return nil
	})
	reader := func(name string) cluster.PodBuilder {
		return s.Gang(name).GPUs(4).Edit(func(pod *corev1.Pod) {
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		})
	}
	s.expectOn(s.Run(reader("first"), 2), "b-0 b-0")
	// Only the planner, and not kube-scheduler's refusal, can give this reason.
	s.Enqueue(reader("second"), 2, gang.ReasonNoRoom, "0 of 2 pods fit")
}

func TestAntiAffinityAmongMembers(t *testing.T) {
	s := parallel(t, 3)
	s.expectOn(s.Run(s.Gang("three").Edit(avoiding("three")), 3), "n-0 n-1 n-2")
	s.Enqueue(s.Gang("four").Edit(avoiding("four")), 4, gang.ReasonNeverFits, "3 of 4 pods fit: pod anti-affinity")
}

func TestSpreadAmongMembers(t *testing.T) {
	s := parallel(t, 0)
	for _, zone := range []string{"a", "b", "c"} {
		s.addRack(zone, zone, 1)
	}
	s.expectCounts(s.Run(s.Gang("train").GPUs(1).Edit(func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{TopologyKey: "zone", MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: named("train")},
		}
	}), 9), "a-0 a-0 a-0 b-0 b-0 b-0 c-0 c-0 c-0")
}

func TestAnUnlabelledPodsAntiAffinityIsPlannedAround(t *testing.T) {
	s := parallel(t, 3)
	s.Create(s.Pod("loner").GPUs(1).On(s.NodeName("n-0")).Edit(avoiding("train")).Pod())
	s.WaitPod("loner", clustertest.Running)
	s.expectCounts(s.Run(s.Gang("train").GPUs(4), 4), "n-1 n-1 n-2 n-2")
}
