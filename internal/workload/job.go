package workload

import (
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

var jobKind = batchv1.SchemeGroupVersion.WithKind("Job")

func init() {
	register(&Kind{
		GroupVersionKind: jobKind, Resource: "jobs", Batch: jobs{}, suspend: inSpec,
		Empty: func() Object { return &batchv1.Job{} },
		read: func(object Object) *Workload {
			job := object.(*batchv1.Job)
			return readJobSpec(&job.ObjectMeta, &job.Spec)
		},
		observe: observeJob, narrow: narrowJob,
		Template: func(object Object) *corev1.PodTemplateSpec { return &object.(*batchv1.Job).Spec.Template },
		index: func(pod *corev1.Pod) (int, bool, bool) {
			index, ok := gang.ParseIndex(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
			return index, false, ok
		},
	})
}

const (
	// outOfTheWay is a limit that no Job reaches.
	outOfTheWay = 1_000_000_000
	// defaultBackoffLimit is set before admission, so it cannot be told from a 6 that the user wrote.
	defaultBackoffLimit = 6
	jobMessageLimit     = 300
)

func readJobSpec(meta *metav1.ObjectMeta, job *batchv1.JobSpec) *Workload {
	w := &Workload{
		Meta: meta, Template: &job.Template, Pods: countOf(job.Parallelism), CountField: "parallelism", owner: jobKind,
		Indexed: ptr.Deref(job.CompletionMode, "") == batchv1.IndexedCompletion,
	}
	if w.Indexed {
		w.Total = totalOf(job)
		w.Membership = w.groupOf(0, groupSize(&job.Template.ObjectMeta))
	}
	w.number = func(pod *corev1.Pod, owner string, n int) {
		pod.Spec.Hostname = fmt.Sprintf("%s-%d", owner, n)
		pod.GenerateName = pod.Spec.Hostname + "-"
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, strconv.Itoa(n))
	}
	w.check = func(f *Findings, spec *gang.Spec) { checkJob(f, w, job, spec) }
	return w
}

func checkParallelism(f *Findings, parallelism, completions int) {
	switch {
	case parallelism == 0 || completions == 0:
	case parallelism < completions:
		f.Note(WrongCount, "parallelism: %d is below completions, so the gang's pods never all exist at once: write parallelism: %d", parallelism, completions)
	case parallelism > completions:
		f.Note(WrongCount, "parallelism: %d is above completions, so the Job makes only %d of the gang's pods: make them equal", parallelism, completions)
	}
}

func checkJob(f *Findings, w *Workload, job *batchv1.JobSpec, spec *gang.Spec) {
	if w.Membership != nil {
		checkSweep(f, w, groupSize(&job.Template.ObjectMeta))
	} else {
		checkParallelism(f, w.Pods, totalOf(job))
	}
	if job.ActiveDeadlineSeconds != nil {
		f.Note(Warning, "%s.activeDeadlineSeconds also runs while the gang is queued: %s limits the run alone", w.specPath(), gang.KeyMaxRuntime)
	}
	if spec == nil {
		return
	}
	rules := rulesOf(job)
	if limit := rules.BackoffLimit; limit != 0 && limit != defaultBackoffLimit && limit < outOfTheWay && spec.MaxRestarts == nil {
		f.Note(Warning, "backoffLimit: %d does not limit a gang's restarts: write %s", limit, gang.KeyMaxRestarts)
	}
	if limit := ptr.Deref(job.BackoffLimitPerIndex, outOfTheWay); limit < outOfTheWay && spec.MaxRestarts == nil {
		f.Note(Warning, "backoffLimitPerIndex: %d does not limit a gang's restarts: write %s", limit, gang.KeyMaxRestarts)
	}
	if rules.failsOnStop() {
		f.Note(Warning, "podFailurePolicy: a pod that Muster stops exits with 143 or 137, which would fail the Job: "+
			"begin the rules with {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}")
	}
}

func observeJob(object Object, o *Owner) {
	job := object.(*batchv1.Job)
	o.Size = countOf(job.Spec.Parallelism)
	if job.Spec.Completions != nil {
		o.Size = min(o.Size, int(*job.Spec.Completions))
	}
	o.Rules, o.CompletedIndexes = rulesOf(&job.Spec), job.Status.CompletedIndexes
	o.Uncounted = int32(len(ptr.Deref(job.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{}).Succeeded))
	o.SucceededPods, o.FailedPods = job.Status.Succeeded+o.Uncounted, job.Status.Failed
	o.Woken, o.failedIndexes = job.Annotations[gang.AnnotationWake], ptr.Deref(job.Status.FailedIndexes, "")
	if o.Indexed {
		o.groups = groups{groupSize(&job.Spec.Template.ObjectMeta), o.Completions}
	}
	o.observeSuspension(find(jobKind), job, ptr.Deref(job.Spec.Suspend, false))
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
		o.Finished = o.Finished || EndsJob(c)
	}
}

// EndsJob reports whether a condition says that the Job controller is done with its Job.
func EndsJob(c batchv1.JobCondition) bool {
	return (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
}

func totalOf(job *batchv1.JobSpec) int {
	return int(ptr.Deref(job.Completions, int32(countOf(job.Parallelism))))
}
