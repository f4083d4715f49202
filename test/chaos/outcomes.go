package chaos

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
)

// outcome is what is known of one Job's pods.
type outcome struct {
	// since is the version that first showed the Job or a pod of it.
	since int64
	// finished has, by attempt, the ranks whose container exited with 0 while nobody had told its pod to stop.
	finished map[string]sets.Set[string]
	// least is how many must have, in one attempt.
	least  int
	judged bool
}

func (j *judge) outcomeOf(job metav1.OwnerReference) *outcome {
	if j.outcomes[job.UID] == nil {
		j.outcomes[job.UID] = &outcome{since: j.version, finished: map[string]sets.Set[string]{}, least: 1}
	}
	return j.outcomes[job.UID]
}

// noteExit looks at each version of a bound member.
func (j *judge) noteExit(pod *corev1.Pod) {
	job := metav1.GetControllerOfNoCopy(pod)
	if job == nil || job.Kind != "Job" {
		return
	}
	o := j.outcomeOf(*job)
	o.least = j.attemptOf(pod).least
	statuses := pod.Status.ContainerStatuses
	if len(statuses) == 0 || statuses[0].State.Terminated == nil || statuses[0].State.Terminated.ExitCode != 0 {
		return
	}
	attempt, rank := pod.Annotations[gang.AnnotationAttempt], pod.Annotations[gang.AnnotationRank]
	if pod.DeletionTimestamp == nil && pod.Spec.ActiveDeadlineSeconds == nil {
		o.finished[attempt] = sets.New(rank).Union(o.finished[attempt])
	} else if !o.finished[attempt].Has(rank) {
		j.stopped.Insert(pod.UID)
	}
}

// checkOutcome checks NoFalseSuccess.
func (j *judge) checkOutcome(job *batchv1.Job, gaps []Gap) {
	o := j.outcomeOf(metav1.OwnerReference{UID: job.UID})
	complete := func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobComplete && c.Status == corev1.ConditionTrue
	}
	// In a gap, pods may have finished and gone unseen.
	unseen := slices.ContainsFunc(gaps, func(g Gap) bool { return g.Until >= o.since && g.After < j.version })
	if o.judged || unseen || !slices.ContainsFunc(job.Status.Conditions, complete) {
		return
	}
	o.judged = true
	j.Completions++
	most := 0
	for _, ranks := range o.finished {
		most = max(most, len(ranks))
	}
	if shown := int(job.Status.Succeeded); most < o.least || shown < o.least || shown > most {
		j.violate(NoFalseSuccess, "Job "+job.Name, "is Complete and shows %d successes: it needs %d, and at most %d ranks of one attempt exited with 0 by themselves", shown, o.least, most)
	}
}
