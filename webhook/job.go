package webhook

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

const (
	// outOfTheWay is a limit that no Job reaches. It cannot follow from
	// max-restarts, which lost nodes, preemptions and windows do not spend.
	outOfTheWay = 1_000_000_000
	// defaultBackoffLimit is set before admission, so it cannot be told from a 6 that the user wrote.
	defaultBackoffLimit = 6
	// perIndexCompletions is the most for which the API takes backoffLimitPerIndex alone.
	perIndexCompletions = 100_000
)

// MutateJob leaves the counting of failures to Muster, for a Job that is being
// created and whose gang comes back. One fault crashes every peer, and the Job
// would count each crash, delay its pods by up to ten minutes, and give up at
// the seventh. It never refuses: mistakes are for ValidateWorkload to name.
func (o Options) MutateJob(job *batchv1.Job) Verdict {
	w := workload.Of(job)
	limit := ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit)
	if !w.OptedIn() || limit <= 0 {
		return Verdict{}
	}
	m, _ := o.admit(w.Pod(0))
	if m == nil || m.spec.OnFailure == gang.Fail && m.spec.Window == nil {
		return Verdict{}
	}
	var warnings []string
	p := &patch{}
	if limit < outOfTheWay {
		p.add("/spec/backoffLimit", outOfTheWay)
		if limit != defaultBackoffLimit {
			warnings = append(warnings, fmt.Sprintf("backoffLimit: %d counts pods, so it was raised out of the way: %s limits the gang's restarts", limit, gang.KeyMaxRestarts))
		}
	}
	if job.Spec.BackoffLimitPerIndex == nil && takesLimitPerIndex(w) {
		p.add("/spec/backoffLimitPerIndex", outOfTheWay)
	}
	return Verdict{Patch: *p, Warnings: warnings}
}

func takesLimitPerIndex(w *workload.Workload) bool {
	return w.Indexed() && w.Template.Spec.RestartPolicy == corev1.RestartPolicyNever && ptr.Deref(w.Job.Completions, 0) <= perIndexCompletions
}
