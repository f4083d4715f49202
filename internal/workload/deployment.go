package workload

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// A Deployment's pods belong to its ReplicaSets, one for each revision.
var (
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
	replicaSetKind = appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
)

func init() {
	register(&Kind{
		GroupVersionKind: deploymentKind, Resource: "deployments",
		Empty: func() Object { return &appsv1.Deployment{} },
		read:  readDeployment, observe: observeDeployment,
	})
	register(&Kind{
		GroupVersionKind: replicaSetKind, Resource: "replicasets", Service: true,
		Empty:   func() Object { return &appsv1.ReplicaSet{} },
		observe: observeReplicaSet, inherit: inheritFromDeployment,
		Template: func(object Object) *corev1.PodTemplateSpec { return &object.(*appsv1.ReplicaSet).Spec.Template },
	})
}

func readDeployment(object Object) *Workload {
	d := object.(*appsv1.Deployment)
	w := &Workload{
		Meta: &d.ObjectMeta, Template: &d.Spec.Template, Pods: countOf(d.Spec.Replicas), CountField: "replicas",
		owner: replicaSetKind, suffix: "-0000000000",
	}
	w.check = func(f *Findings, spec *gang.Spec) { checkStrategy(f, w, d.Spec.Strategy, spec) }
	return w
}

// checkStrategy checks that a rolling update makes a whole new gang before it takes a pod from the old one, which would stop them all.
func checkStrategy(f *Findings, w *Workload, strategy appsv1.DeploymentStrategy, spec *gang.Spec) {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType || w.Pods <= 0 {
		return
	}
	rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	surge, unavailable := rolloutStep(w, rolling.MaxSurge, true), rolloutStep(w, rolling.MaxUnavailable, false)
	needed := w.Pods
	if spec != nil && spec.Elastic() {
		needed = min(needed, spec.MinSize)
	}
	switch {
	case !w.auto():
		f.Note(WrongCount, "strategy: a rolling update would mix two revisions in one named gang: write strategy: {type: Recreate}")
	case unavailable > 0 || surge < needed:
		f.Note(WrongCount, "strategy: this rolling update would stop the old gang, or wait for ever, before the new one is whole: "+
			"write rollingUpdate: {maxSurge: 100%%, maxUnavailable: 0}, or strategy: {type: Recreate}")
	}
}

// rolloutStep rounds as the Deployment controller does. The API server refuses a value that cannot be read.
func rolloutStep(w *Workload, value *intstr.IntOrString, roundUp bool) int {
	pods, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(value, intstr.FromString("25%")), w.Pods, roundUp)
	return pods
}

func sequenceOf(object Object) int64 {
	n, _ := strconv.ParseInt(object.GetAnnotations()["deployment.kubernetes.io/revision"], 10, 64) // A new one has none yet.
	return n
}

func observeDeployment(object Object, o *Owner) {
	d := object.(*appsv1.Deployment)
	o.Size, o.Sequence, o.Unsettled = countOf(d.Spec.Replicas), sequenceOf(d), d.Status.ObservedGeneration < d.Generation
}

func observeReplicaSet(object Object, o *Owner) {
	set := object.(*appsv1.ReplicaSet)
	o.Size, o.Sequence = countOf(set.Spec.Replicas), sequenceOf(set)
	if parent := controllerOf(set); KindOf(parent).GroupVersionKind == deploymentKind {
		o.Parent = parent
	}
}

func inheritFromDeployment(set, deployment *Owner) {
	set.Overrides = deployment.Overrides
	// Under Recreate the old ReplicaSet is emptied before the new one exists.
	set.Superseded = set.Sequence < deployment.Sequence || (set.Size == 0 && deployment.Size > 0)
	// A rollback shrinks the old ReplicaSet and reports the generation one sync before it renumbers the Deployment.
	set.Unsettled = !set.Superseded && (deployment.Unsettled || set.Size < deployment.Size)
	// During a rollout a ReplicaSet's own size is only a step on the way.
	set.Size, set.ScaledDown = deployment.Size, set.Size < deployment.Size
}
