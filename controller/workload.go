package controller

import (
	"encoding/json"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
)

const (
	annotationRevision = "deployment.kubernetes.io/revision"
	jobMessageLimit    = 300
)

// workload is what is cached of a Job, a StatefulSet, a ReplicaSet or a Deployment.
type workload struct {
	metav1.ObjectMeta
	owner lifecycle.Owner
	// deployment is a ReplicaSet's, or nil.
	deployment *metav1.OwnerReference
	// revision orders a Deployment's ReplicaSets.
	revision int64
}

func newWorkload(object metav1.Object, apiVersion, kind string, size *int32) *workload {
	w := &workload{ObjectMeta: cache.Identity(object)}
	w.DeletionTimestamp = object.GetDeletionTimestamp()
	w.owner = lifecycle.Owner{
		OwnerRef:        gang.OwnerRef{APIVersion: apiVersion, Kind: kind, Name: w.Name, UID: w.UID},
		ResourceVersion: w.ResourceVersion, Size: int(ptr.Deref(size, 1)),
	}
	w.revision, _ = strconv.ParseInt(object.GetAnnotations()[annotationRevision], 10, 64) // Most kinds have none.
	return w
}

func fromJob(job *batchv1.Job) *workload {
	w := newWorkload(job, "batch/v1", "Job", job.Spec.Parallelism)
	o := &w.owner
	if job.Spec.Completions != nil {
		o.Size = min(o.Size, int(*job.Spec.Completions))
	}
	o.BackoffLimit = ptr.Deref(job.Spec.BackoffLimit, 0)
	o.SucceededPods, o.SuspendedFor = job.Status.Succeeded, job.Annotations[gang.AnnotationSuspended]
	o.Woken = job.Annotations[gang.AnnotationWake]
	switch {
	case !ptr.Deref(job.Spec.Suspend, false):
	case o.SuspendedFor != "" && !othersSuspend(job):
		o.Suspension = lifecycle.SuspendedByMuster
	default:
		o.Suspension = lifecycle.SuspendedByOther
	}
	for _, c := range job.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		switch c.Type {
		case batchv1.JobSuccessCriteriaMet, batchv1.JobComplete:
			o.Outcome = gang.Succeeded
		case batchv1.JobFailureTarget, batchv1.JobFailed:
			o.Outcome, o.Why = gang.Failed, gang.PlainText(c.Reason+": "+c.Message, jobMessageLimit)
		}
		o.Finished = o.Finished || c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed
	}
	return w
}

// othersSuspend reports whether anybody but Muster manages spec.suspend. That is
// so if they applied it, or resumed the Job and suspended it again, after Muster's mark.
func othersSuspend(job *batchv1.Job) bool {
	for _, entry := range job.ManagedFields {
		var fields struct {
			Spec struct {
				Suspend *struct{} `json:"f:suspend"`
			} `json:"f:spec"`
		}
		if entry.Manager != gang.Manager && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.Suspend != nil {
			return true
		}
	}
	return false
}

func fromStatefulSet(set *appsv1.StatefulSet) *workload {
	w := newWorkload(set, "apps/v1", "StatefulSet", set.Spec.Replicas)
	if set.Spec.Ordinals != nil {
		w.owner.FirstOrdinal = int(set.Spec.Ordinals.Start)
	}
	// Until its controller has seen the latest spec, nobody knows which revision is current.
	if set.Status.ObservedGeneration == set.Generation {
		w.owner.Revision = set.Status.UpdateRevision
	}
	w.owner.Rolls = set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType
	return w
}

func fromReplicaSet(set *appsv1.ReplicaSet) *workload {
	w := newWorkload(set, "apps/v1", "ReplicaSet", set.Spec.Replicas)
	if ref := metav1.GetControllerOf(set); ref != nil && ref.APIVersion == "apps/v1" && ref.Kind == "Deployment" {
		w.deployment = ref
	}
	return w
}

func fromDeployment(deployment *appsv1.Deployment) *workload {
	return newWorkload(deployment, "apps/v1", "Deployment", deployment.Spec.Replicas)
}
