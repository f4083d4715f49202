package workload

import (
	"encoding/json"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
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
		BackoffLimit int32 `json:"backoffLimit,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions       []batchv1.JobCondition `json:"conditions,omitempty"`
		Succeeded        int32                  `json:"succeeded,omitempty"`
		Failed           int32                  `json:"failed,omitempty"`
		CompletedIndexes string                 `json:"completedIndexes,omitempty"`
		FailedIndexes    string                 `json:"failedIndexes,omitempty"`
	} `json:"status,omitzero"`
}

func (p *jobPatch) encode(job types.UID, subresources ...string) Patch {
	p.Metadata.UID = job
	body, _ := json.Marshal(p) // It is plain data.
	return Patch{body, subresources}
}

// jobs implements Batch.
type jobs struct{}

func (jobs) RaiseLimit(o *Owner) Patch {
	var p jobPatch
	p.Spec.BackoffLimit = outOfTheWay
	return p.encode(o.UID)
}

// Conclude writes the counts that the Job lacks, and the condition that makes the Job controller
// end it: that makes no more pods, deletes the active ones, and then sets Complete or Failed.
func (jobs) Conclude(c Conclusion, now time.Time) Patch {
	var p jobPatch
	o := c.Owner
	p.Metadata.ResourceVersion = o.ResourceVersion
	switch n := int32(len(c.Succeeded)); {
	case c.endsAlone():
		p.concludeGroup(c)
		return p.encode(o.UID, "status")
	case o.Part != "":
	case o.Indexed:
		all := parseIndexes(o.CompletedIndexes).With(o.within(c.Succeeded)...)
		p.Status.CompletedIndexes, p.Status.Succeeded = all.String(), int32(len(all))
	case n > o.SucceededPods:
		p.Status.Succeeded = n - o.Uncounted
	}
	verdict := batchv1.JobCondition{
		Status: corev1.ConditionTrue, LastProbeTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
		Reason: c.reason(), Message: c.Message,
	}
	switch c.Outcome {
	case gang.Succeeded:
		verdict.Type = batchv1.JobSuccessCriteriaMet
		p.Status.Conditions = []batchv1.JobCondition{verdict}
	case gang.Failed:
		verdict.Type = batchv1.JobFailureTarget
		p.Status.Conditions, p.Status.Failed = []batchv1.JobCondition{verdict}, max(o.FailedPods, 1)
	}
	return p.encode(o.UID, "status")
}

// reason is the Job controller's own where it would have come to the same outcome, as other tools go by those.
func (c Conclusion) reason() string {
	switch o := c.Owner; {
	case c.Outcome == gang.Failed && c.Failure != nil && o.Verdict(c.Failure) == Fatal:
		return batchv1.JobReasonPodFailurePolicy
	case c.Outcome == gang.Succeeded && o.meetsSuccessPolicy(c.Succeeded):
		return batchv1.JobReasonSuccessPolicy
	case c.Outcome == gang.Succeeded && o.IsSatisfiedBy(c.Succeeded):
		return batchv1.JobReasonCompletionsReached
	}
	return "Gang" + string(c.Outcome)
}

func (jobs) Wake(ref gang.OwnerRef, token string) Patch {
	var p jobPatch
	p.Metadata.Annotations = map[string]*string{gang.AnnotationWake: &token}
	return p.encode(ref.UID)
}
