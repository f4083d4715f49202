package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
)

// jobPatch is a strategic merge patch.
type jobPatch struct {
	Metadata struct {
		UID types.UID `json:"uid"`
		// ResourceVersion is set where the change depends on what else the Job says.
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Suspend      *bool `json:"suspend,omitempty"`
		BackoffLimit int32 `json:"backoffLimit,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions []batchv1.JobCondition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

func (u *turn) updateJobs(ctx context.Context, d lifecycle.Decision) error {
	patch := func(jobs []*lifecycle.Owner, edit func(*lifecycle.Owner, *jobPatch)) error {
		return each(jobs, func(job *lifecycle.Owner) error {
			var p jobPatch
			edit(job, &p)
			return u.patchJob(ctx, job.OwnerRef, p)
		})
	}
	return errors.Join(
		patch(d.Jobs.Conclude, func(job *lifecycle.Owner, p *jobPatch) {
			p.Metadata.ResourceVersion = job.ResourceVersion
			p.Status.Conditions = []batchv1.JobCondition{verdictOf(d.Record)}
		}),
		patch(d.Jobs.Shield, func(_ *lifecycle.Owner, p *jobPatch) { p.Spec.BackoffLimit = math.MaxInt32 }),
		// The mark and the suspension are one write, so neither is ever there without the other.
		patch(d.Jobs.Suspend, func(job *lifecycle.Owner, p *jobPatch) {
			p.Metadata.ResourceVersion, p.Spec.Suspend = job.ResourceVersion, ptr.To(true)
			p.Metadata.Annotations = map[string]*string{gang.AnnotationSuspended: &u.key.Name}
		}),
		patch(d.Jobs.Resume, func(job *lifecycle.Owner, p *jobPatch) {
			p.Metadata.ResourceVersion, p.Metadata.Annotations = job.ResourceVersion, map[string]*string{gang.AnnotationSuspended: nil}
			if job.Suspension == lifecycle.SuspendedByMuster {
				p.Spec.Suspend = ptr.To(false)
			}
		}),
		patch(d.Jobs.Wake, func(_ *lifecycle.Owner, p *jobPatch) {
			p.Metadata.Annotations = map[string]*string{gang.AnnotationWake: &d.Jobs.Token}
		}),
	)
}

// verdictOf is the condition that makes the Job controller end a Job: it makes
// no more pods, deletes the active ones, and then sets Complete or Failed.
func verdictOf(rec *gang.Record) batchv1.JobCondition {
	now := metav1.Now()
	verdict := batchv1.JobCondition{
		Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue, LastProbeTime: now, LastTransitionTime: now,
		Reason: "Gang" + string(rec.Phase), Message: rec.Message,
	}
	if rec.Phase == gang.Succeeded {
		verdict.Type = batchv1.JobSuccessCriteriaMet
	}
	return verdict
}

func (u *turn) patchJob(ctx context.Context, job gang.OwnerRef, patch jobPatch) error {
	patch.Metadata.UID = job.UID
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	var subresources []string
	if patch.Status.Conditions != nil {
		subresources = []string{"status"}
	}
	_, err = u.Client.BatchV1().Jobs(u.key.Namespace).Patch(ctx, job.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, subresources...)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("patching Job %s: %w", job.Name, err)
	}
	return nil
}
