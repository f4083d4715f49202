package workload

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/internal/gang"
)

const (
	lwsPrefix    = "leaderworkerset.sigs.k8s.io/"
	lwsExclusive = lwsPrefix + "exclusive-topology"
	lwsLeader    = "leader"
)

type leaderWorkerSet struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas      *int32 `json:"replicas"`
		StartupPolicy string `json:"startupPolicy"`
		Group         struct {
			Size   *int32                  `json:"size"`
			Leader *corev1.PodTemplateSpec `json:"leaderTemplate"`
			Worker corev1.PodTemplateSpec  `json:"workerTemplate"`
		} `json:"leaderWorkerTemplate"`
	} `json:"spec"`
}

func init() {
	registerOperator(schema.GroupVersionKind{Group: "leaderworkerset.x-k8s.io", Version: "v1", Kind: "LeaderWorkerSet"}, "leaderworkersets", Kind{
		Service: true,
		Operator: &Operator{
			Led: true,
			claims: func(pod *corev1.Pod) string {
				if controlledBy(pod, statefulSetKind) == "" {
					return ""
				}
				return pod.Labels[lwsPrefix+"name"]
			},
			read: decoded(readLeaderWorkerSet), locate: locateInLeaderWorkerSet,
		},
	})
}

func readLeaderWorkerSet(set *leaderWorkerSet) *blueprint {
	const path = "spec.leaderWorkerTemplate."
	group := &set.Spec.Group
	leader := &template{PodTemplateSpec: cmp.Or(group.Leader, &group.Worker), name: lwsLeader, role: lwsLeader, path: path + "workerTemplate", pods: 1}
	if group.Leader != nil {
		leader.path = path + "leaderTemplate"
	}
	workers := &template{
		PodTemplateSpec: &group.Worker, name: gang.DefaultRole, role: gang.DefaultRole, path: path + "workerTemplate",
		pods: countOf(group.Size) - 1, late: set.Spec.StartupPolicy == "LeaderReady",
	}
	b := &blueprint{templates: []*template{leader, workers}, wired: true, groups: new(countOf(set.Spec.Replicas))}
	if metav1.HasAnnotation(set.ObjectMeta, lwsExclusive) {
		b.findings.Note(Wrong, "%s: workers are made only once their leader has a node, so the gang never assembles: write %s on the pod templates", lwsExclusive, gang.KeyTopology)
	}
	if leader.isMember() != workers.isMember() && workers.pods > 0 {
		b.findings.Note(Wrong, "%s: a group starts together only if both its templates have the label: write auto on leaderTemplate and on workerTemplate", gang.Label)
	}
	return b
}

// locateInLeaderWorkerSet uses none of the labels that the operator's webhook adds, as that may come after Muster's.
func locateInLeaderWorkerSet(pod *corev1.Pod, b *blueprint) position {
	at, leader := position{template: lwsLeader, revision: pod.Labels[lwsPrefix+"template-revision-hash"]}, pod.Name
	if name := pod.Annotations[lwsPrefix+"leader-name"]; name != "" {
		at.template, at.index, leader = gang.DefaultRole, max(labelIndex(pod, appsv1.PodIndexLabel)-1, gang.NoIndex), name
	}
	at.group = leader[strings.LastIndex(leader, "-")+1:]
	// A group that a rollout has yet to reach keeps the size of its revision.
	if size, ok := gang.ParseIndex(pod.Annotations[lwsPrefix+"size"]); ok {
		b.find(gang.DefaultRole).pods = size - 1
	}
	return at
}
