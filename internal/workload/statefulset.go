package workload

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

var statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")

func init() {
	register(&Kind{
		GroupVersionKind: statefulSetKind, Resource: "statefulsets", Service: true,
		Empty: func() Object { return &appsv1.StatefulSet{} },
		read:  readStatefulSet, observe: observeStatefulSet, narrow: narrowStatefulSet,
		Template: func(object Object) *corev1.PodTemplateSpec { return &object.(*appsv1.StatefulSet).Spec.Template },
		index: func(pod *corev1.Pod) (int, bool, bool) {
			ordinal, ok := gang.ParseIndex(pod.Labels[appsv1.PodIndexLabel])
			return ordinal, true, ok
		},
		revision: func(pod *corev1.Pod) string { return pod.Labels[appsv1.StatefulSetRevisionLabel] },
	})
}

func firstOrdinal(set *appsv1.StatefulSet) int {
	return int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
}

func readStatefulSet(object Object) *Workload {
	set := object.(*appsv1.StatefulSet)
	w := &Workload{Meta: &set.ObjectMeta, Template: &set.Spec.Template, Pods: countOf(set.Spec.Replicas), CountField: "replicas", Indexed: true}
	w.Total, w.first = w.Pods, firstOrdinal(set)
	w.Membership = w.groupOf(0, groupSize(&set.Spec.Template.ObjectMeta))
	w.number = func(pod *corev1.Pod, owner string, n int) {
		ordinal := strconv.Itoa(firstOrdinal(set) + n)
		pod.Name = owner + "-" + ordinal
		pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, set.Spec.ServiceName
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, ordinal)
	}
	w.check = func(f *Findings, _ *gang.Spec) { checkStatefulSet(f, w, &set.Spec) }
	return w
}

func checkStatefulSet(f *Findings, w *Workload, set *appsv1.StatefulSetSpec) {
	if set.PodManagementPolicy != appsv1.ParallelPodManagement {
		// The policy is immutable, so a set that starts empty is refused too, and a set of one is told.
		severity := WrongCount
		if w.Pods == 1 {
			severity = Warning
		}
		f.Note(severity, "podManagementPolicy: OrderedReady, the default, makes each pod wait for the one before, so a gang of several never assembles: write podManagementPolicy: Parallel")
	}
	if rolling := set.UpdateStrategy.RollingUpdate; rolling != nil && ptr.Deref(rolling.Partition, 0) > 0 {
		f.Note(Wrong, "updateStrategy: a partition keeps pods at the old revision, and a gang has only one: remove rollingUpdate.partition")
	}
}

func observeStatefulSet(object Object, o *Owner) {
	set := object.(*appsv1.StatefulSet)
	o.Size, o.FirstOrdinal = countOf(set.Spec.Replicas), firstOrdinal(set)
	o.groups = groups{groupSize(&set.Spec.Template.ObjectMeta), o.Size}
	o.Rolls = set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType
	// Until its controller has reported on the latest spec, nobody knows which revision is current.
	if o.Unsettled = set.Status.ObservedGeneration < set.Generation; !o.Unsettled {
		o.Revision = set.Status.UpdateRevision
	}
}

// narrowStatefulSet leaves a rollout to the controller, which then takes one group down at a time.
func narrowStatefulSet(o *Owner) {
	if _, isGroup := o.groups.narrow(o); isGroup {
		o.Rolls = false
	}
}
