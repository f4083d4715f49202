package queue_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func avoidingRackOf(app string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		avoiding(app)(pod)
		pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey = "rack"
	}
}

func beside(app string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: named(app)}},
		}}
	}
}

func TestTheGangWhoseAntiAffinityIsInTheWayIsEvicted(t *testing.T) {
	s := parallel(t, 0)
	s.AddNodes(s.Node("cpu").GPUs(0).Label("rack", s.Namespace).Node(), s.Node("gpu").Label("rack", s.Namespace).Node())
	bystander := s.Run(s.Gang("bystander").GPUs(1), 1)
	s.expectOn(s.Run(s.Gang("loner").Edit(avoidingRackOf("urgent")), 1), "cpu")

	s.expectOn(s.Run(s.urgent().GPUs(4), 1), "gpu")
	s.WaitReason("loner", gang.Queued, gang.ReasonNoRoom, "pod anti-affinity on rack")
	s.Must(s.Undisturbed(bystander...)())
}

func TestNobodyIsEvictedFromANodeThatRepelsThePreemptor(t *testing.T) {
	s := parallel(t, 1)
	s.Create(s.Pod("loner").Edit(avoiding("urgent")).Pod())
	s.WaitPod("loner", clustertest.Running)
	bystander := s.Run(s.Gang("bystander").GPUs(8), 1)

	s.Enqueue(s.urgent(), 1, gang.ReasonNoRoom)
	s.Consistently(aWhile, s.Undisturbed(bystander...))
	s.ExitAll(bystander, 0)
	s.WaitReason("urgent", gang.Queued, gang.ReasonNoRoom, "another pod's anti-affinity on kubernetes.io/hostname")
}

func TestAntiAffinityReachesANamespaceByItsLabels(t *testing.T) {
	s := parallel(t, 1)
	s.Run(s.Gang("loner").Edit(avoiding("urgent")).Edit(func(pod *corev1.Pod) {
		term := &pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}}
	}), 1)
	s.Run(s.urgent(), 1)
	s.WaitEvent(gang.ReasonPreempted)
}

// runDearer starts a victim of middle priority. It is a bare pod, because a Job would come back and preempt the bystander.
func (s scene) runDearer() []*corev1.Pod {
	s.CreatePods(s.Gang("dearer").GPUs(8).Priority(s.PriorityClass(50)).Pods(1)...)
	return s.WaitRunning("dearer", 1)
}

func TestAPreemptorMakesRoomBesideThePodThatItNeeds(t *testing.T) {
	s := parallel(t, 2)
	bystander := s.Run(s.Gang("bystander").GPUs(8), 1)
	s.expectOn(s.runDearer(), "n-1")
	s.Enqueue(s.urgent().Edit(beside("cache")), 1, gang.ReasonNoRoom)

	s.Create(s.Pod("cache").On(s.NodeName("n-1")).Pod())
	s.expectOn(s.WaitRunning("urgent", 1), "n-1")
	s.Must(s.Undisturbed(bystander...)())
}

func TestSpreadCountsPodsOutsideTheGang(t *testing.T) {
	s := parallel(t, 2)
	s.Create(s.Pod("earlier").Label("spread", "train").On(s.NodeName("n-0")).Pod())
	s.WaitPod("earlier", clustertest.Running)
	bystander := s.Run(s.Gang("bystander").GPUs(8), 1)
	s.expectOn(bystander, "n-0")
	s.runDearer()

	s.expectOn(s.Run(s.Gang("train").Label("spread", "train").GPUs(8).Priority(s.PriorityClass(100)).Edit(func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			TopologyKey: corev1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"spread": "train"}},
		}}
	}), 1), "n-1")
	s.Must(s.Undisturbed(bystander...)())
}
