// Package workload reads a Job, CronJob, StatefulSet or Deployment as one kind
// of thing: a template, and the pods that its controller will make from it.
package workload

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// Workload is a view of an object that makes pods. It does not rely on the
// API server's defaults, as a file has none.
type Workload struct {
	Kind     string
	Meta     *metav1.ObjectMeta
	Template *corev1.PodTemplateSpec
	// Pods is the parallelism or the replicas.
	Pods int

	// The spec of the object's kind is set. A CronJob has Job too.
	CronJob     *batchv1.CronJobSpec
	Job         *batchv1.JobSpec
	StatefulSet *appsv1.StatefulSetSpec
	Deployment  *appsv1.DeploymentSpec
}

// New is an empty object of a kind that Of reads, or nil.
func New(kind schema.GroupVersionKind) runtime.Object {
	switch kind {
	case batchv1.SchemeGroupVersion.WithKind("Job"):
		return &batchv1.Job{}
	case batchv1.SchemeGroupVersion.WithKind("CronJob"):
		return &batchv1.CronJob{}
	case appsv1.SchemeGroupVersion.WithKind("StatefulSet"):
		return &appsv1.StatefulSet{}
	case appsv1.SchemeGroupVersion.WithKind("Deployment"):
		return &appsv1.Deployment{}
	}
	return nil
}

// Of is nil for an object of any other kind.
func Of(object runtime.Object) *Workload {
	count := func(pods *int32) int { return int(ptr.Deref(pods, 1)) }
	switch o := object.(type) {
	case *batchv1.Job:
		return &Workload{Kind: "Job", Meta: &o.ObjectMeta, Template: &o.Spec.Template, Pods: count(o.Spec.Parallelism), Job: &o.Spec}
	case *batchv1.CronJob:
		job := &o.Spec.JobTemplate.Spec
		return &Workload{Kind: "CronJob", Meta: &o.ObjectMeta, Template: &job.Template, Pods: count(job.Parallelism), Job: job, CronJob: &o.Spec}
	case *appsv1.StatefulSet:
		return &Workload{Kind: "StatefulSet", Meta: &o.ObjectMeta, Template: &o.Spec.Template, Pods: count(o.Spec.Replicas), StatefulSet: &o.Spec}
	case *appsv1.Deployment:
		return &Workload{Kind: "Deployment", Meta: &o.ObjectMeta, Template: &o.Spec.Template, Pods: count(o.Spec.Replicas), Deployment: &o.Spec}
	}
	return nil
}

// OptedIn reports whether the pods will be members of a gang.
func (w *Workload) OptedIn() bool { return metav1.HasLabel(w.Template.ObjectMeta, gang.Label) }

// Indexed reports whether the controller numbers its pods.
func (w *Workload) Indexed() bool {
	return w.StatefulSet != nil || w.Job != nil && ptr.Deref(w.Job.CompletionMode, "") == batchv1.IndexedCompletion
}

// TemplatePath is where the pod template is in the object.
func (w *Workload) TemplatePath() string { return w.SpecPath() + ".template" }

// SpecPath is where the fields of Job, StatefulSet or Deployment are in the object.
func (w *Workload) SpecPath() string {
	if w.CronJob != nil {
		return "spec.jobTemplate.spec"
	}
	return "spec"
}

// Pod is the pod that the controller will send to admission, counting from 0.
// Where the real name of its owner has a time or a hash, this one has zeros.
func (w *Workload) Pod(n int) *corev1.Pod {
	template := w.Template.DeepCopy()
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Meta.Namespace, Labels: template.Labels, Annotations: template.Annotations},
		Spec:       template.Spec,
	}
	owner := w.owner()
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	switch {
	case w.StatefulSet != nil:
		if ordinals := w.StatefulSet.Ordinals; ordinals != nil {
			n += int(ordinals.Start)
		}
		pod.Name = fmt.Sprintf("%s-%d", owner.Name, n)
		pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, w.StatefulSet.ServiceName
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, strconv.Itoa(n))
	case w.Indexed():
		pod.Spec.Hostname = fmt.Sprintf("%s-%d", owner.Name, n)
		pod.GenerateName = pod.Spec.Hostname + "-"
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, strconv.Itoa(n))
	default:
		pod.GenerateName = owner.Name + "-"
	}
	return pod
}

func (w *Workload) owner() metav1.OwnerReference {
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: w.Kind, Name: w.Meta.Name, Controller: new(true)}
	if owner.Name == "" {
		owner.Name = w.Meta.GenerateName + "00000"
	}
	if w.Job != nil {
		owner.APIVersion, owner.Kind = "batch/v1", "Job"
	}
	switch {
	case w.CronJob != nil:
		owner.Name += "-00000000"
	case w.Deployment != nil:
		owner.Kind, owner.Name = "ReplicaSet", owner.Name+"-0000000000"
	}
	return owner
}
