package workload

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

var jobKind = batchv1.SchemeGroupVersion.WithKind("Job")

func init() {
	register(&Kind{
		GroupVersionKind: jobKind, Resource: "jobs", Batch: jobs{},
		Empty: func() Object { return &batchv1.Job{} },
		read: func(object Object) *Workload {
			job := object.(*batchv1.Job)
			return readJobSpec(&job.ObjectMeta, &job.Spec)
		},
		observe:  observeJob,
		Template: func(object Object) *corev1.PodTemplateSpec { return &object.(*batchv1.Job).Spec.Template },
		index: func(pod *corev1.Pod) (int, bool, bool) {
			index, ok := gang.ParseIndex(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
			return index, false, ok
		},
	})
}

const (
	// outOfTheWay is a limit that no Job reaches. It cannot follow from
	// max-restarts, which lost nodes, preemptions and windows do not spend.
	outOfTheWay = 1_000_000_000
	// defaultBackoffLimit is set before admission, so it cannot be told from a 6 that the user wrote.
	defaultBackoffLimit = 6
	// perIndexCompletions is the most for which the API takes backoffLimitPerIndex alone.
	perIndexCompletions = 100_000
	jobMessageLimit     = 300
)

func readJobSpec(meta *metav1.ObjectMeta, job *batchv1.JobSpec) *Workload {
	w := &Workload{
		Meta: meta, Template: &job.Template, Pods: countOf(job.Parallelism), CountField: "parallelism", owner: jobKind,
		Indexed: ptr.Deref(job.CompletionMode, "") == batchv1.IndexedCompletion,
	}
	w.number = func(pod *corev1.Pod, owner string, n int) {
		pod.Spec.Hostname = fmt.Sprintf("%s-%d", owner, n)
		pod.GenerateName = pod.Spec.Hostname + "-"
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, strconv.Itoa(n))
	}
	w.check = func(f *Findings, spec *gang.Spec) { checkJob(f, w, job, spec) }
	w.adjust = func(spec *gang.Spec) ([]Setting, []string) { return raiseJobLimits(w, job, spec) }
	return w
}

func checkJob(f *Findings, w *Workload, job *batchv1.JobSpec, spec *gang.Spec) {
	switch completions := int(ptr.Deref(job.Completions, int32(w.Pods))); {
	case w.Pods == 0 || completions == 0:
	case w.Pods < completions:
		f.Note(WrongCount, "parallelism: %d is below completions, so the gang's pods never all exist at once: write parallelism: %d", w.Pods, completions)
	case w.Pods > completions:
		f.Note(WrongCount, "parallelism: %d is above completions, so the Job makes only %d of the gang's pods: make them equal", w.Pods, completions)
	}
	if job.ActiveDeadlineSeconds != nil {
		f.Note(Warning, "%s.activeDeadlineSeconds also runs while the gang is queued: %s limits the run alone", w.specPath(), gang.KeyMaxRuntime)
	}
	if spec == nil {
		return
	}
	// These are the limits that raiseJobLimits leaves as the user wrote them.
	asked := spec.Window != nil || spec.OnFailure == gang.Restart || spec.OnFailure == gang.Replace || ptr.Deref(spec.MaxRestarts, 0) > 0
	never := ptr.Deref(job.BackoffLimit, defaultBackoffLimit) == 0
	switch perIndex := ptr.Deref(job.BackoffLimitPerIndex, outOfTheWay); {
	case never && asked:
		f.Note(Warning, "backoffLimit: 0 ends the Job at its first failed pod, before the gang can come back: remove the field")
	case !never && perIndex < outOfTheWay && (asked || spec.OnFailure == ""):
		f.Note(Warning, "backoffLimitPerIndex: %d can end the Job while the gang has restarts left: remove the field, and use %s", perIndex, gang.KeyMaxRestarts)
	}
}

// raiseJobLimits leaves the counting of failures to Muster, for a gang that comes back. One fault crashes
// every peer, and the Job would count each crash, delay its pods by up to ten minutes, and give up at the seventh.
func raiseJobLimits(w *Workload, job *batchv1.JobSpec, spec *gang.Spec) (settings []Setting, warnings []string) {
	limit := ptr.Deref(job.BackoffLimit, defaultBackoffLimit)
	if limit <= 0 || spec.OnFailure == gang.Fail && spec.Window == nil {
		return nil, nil
	}
	if limit < outOfTheWay {
		settings = append(settings, Setting{"backoffLimit", outOfTheWay})
		if limit != defaultBackoffLimit {
			warnings = append(warnings, fmt.Sprintf("backoffLimit: %d counts pods, so it was raised out of the way: %s limits the gang's restarts", limit, gang.KeyMaxRestarts))
		}
	}
	takesLimitPerIndex := w.Indexed && w.Template.Spec.RestartPolicy == corev1.RestartPolicyNever && ptr.Deref(job.Completions, 0) <= perIndexCompletions
	if job.BackoffLimitPerIndex == nil && takesLimitPerIndex {
		settings = append(settings, Setting{"backoffLimitPerIndex", outOfTheWay})
	}
	return settings, warnings
}

func observeJob(object Object, o *Owner) {
	job := object.(*batchv1.Job)
	o.Size = countOf(job.Spec.Parallelism)
	if job.Spec.Completions != nil {
		o.Size = min(o.Size, int(*job.Spec.Completions))
	}
	o.BackoffLimit = ptr.Deref(job.Spec.BackoffLimit, 0)
	o.SucceededPods, o.SuspendedFor = job.Status.Succeeded, job.Annotations[gang.AnnotationSuspended]
	o.Woken = job.Annotations[gang.AnnotationWake]
	switch {
	case !ptr.Deref(job.Spec.Suspend, false):
	case o.SuspendedFor != "" && !othersSuspend(job):
		o.Suspension = SuspendedByMuster
	default:
		o.Suspension = SuspendedByOther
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

func (p *jobPatch) encode(job types.UID, subresources ...string) Patch {
	p.Metadata.UID = job
	body, _ := json.Marshal(p) // It is plain data.
	return Patch{body, subresources}
}

// jobs implements Batch.
type jobs struct{}

// Suspend makes the mark and the suspension one write, so neither is ever there without the other.
func (jobs) Suspend(o *Owner, gangName string) Patch {
	var p jobPatch
	p.Metadata.ResourceVersion, p.Spec.Suspend = o.ResourceVersion, new(true)
	p.Metadata.Annotations = map[string]*string{gang.AnnotationSuspended: &gangName}
	return p.encode(o.UID)
}

func (jobs) Resume(o *Owner) Patch {
	var p jobPatch
	p.Metadata.ResourceVersion, p.Metadata.Annotations = o.ResourceVersion, map[string]*string{gang.AnnotationSuspended: nil}
	if o.Suspension == SuspendedByMuster {
		p.Spec.Suspend = new(false)
	}
	return p.encode(o.UID)
}

func (jobs) Shield(o *Owner) Patch {
	var p jobPatch
	p.Spec.BackoffLimit = math.MaxInt32
	return p.encode(o.UID)
}

// Conclude sets the condition that makes the Job controller end a Job: it makes
// no more pods, deletes the active ones, and then sets Complete or Failed.
func (jobs) Conclude(o *Owner, rec *gang.Record, now time.Time) Patch {
	verdict := batchv1.JobCondition{
		Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue, LastProbeTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
		Reason: "Gang" + string(rec.Phase), Message: rec.Message,
	}
	if rec.Phase == gang.Succeeded {
		verdict.Type = batchv1.JobSuccessCriteriaMet
	}
	var p jobPatch
	p.Metadata.ResourceVersion, p.Status.Conditions = o.ResourceVersion, []batchv1.JobCondition{verdict}
	return p.encode(o.UID, "status")
}

func (jobs) Wake(ref gang.OwnerRef, token string) Patch {
	var p jobPatch
	p.Metadata.Annotations = map[string]*string{gang.AnnotationWake: &token}
	return p.encode(ref.UID)
}
