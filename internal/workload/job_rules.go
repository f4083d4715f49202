package workload

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// Rules are a Job's own, for when it has succeeded or failed. The Job controller applies
// most of them only to pods that it tracks, so Muster applies them in its place.
type Rules struct {
	Indexed     bool
	Completions int
	// WorkQueue reports a Job without completions. It completes once it has counted one success and has no active pod.
	WorkQueue bool
	// BackoffLimit is 0 for a Job that must not be retried.
	BackoffLimit int32
	// LimitsRestarts reports that the Job fails when its containers have restarted BackoffLimit times between them.
	LimitsRestarts bool

	// perIndex reports that the Job can have failed indexes.
	perIndex bool
	success  []batchv1.SuccessPolicyRule
	failure  []batchv1.PodFailurePolicyRule
}

func rulesOf(job *batchv1.JobSpec) Rules {
	limit := ptr.Deref(job.BackoffLimit, defaultBackoffLimit)
	return Rules{
		Indexed:     ptr.Deref(job.CompletionMode, "") == batchv1.IndexedCompletion,
		Completions: totalOf(job), WorkQueue: job.Completions == nil, perIndex: job.BackoffLimitPerIndex != nil,
		BackoffLimit: limit, LimitsRestarts: job.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && limit < outOfTheWay,
		success: ptr.Deref(job.SuccessPolicy, batchv1.SuccessPolicy{}).Rules,
		failure: ptr.Deref(job.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules,
	}
}

// IsSatisfiedBy reports whether the Job asks for no more than some completion indexes.
func (r *Rules) IsSatisfiedBy(succeeded gang.Ranks) bool {
	return r.Completions > 0 && len(r.within(succeeded)) >= r.Completions || r.meetsSuccessPolicy(succeeded)
}

// within drops the indexes that the Job has been scaled away from.
func (r *Rules) within(indexes gang.Ranks) gang.Ranks {
	if !r.Indexed {
		return indexes
	}
	end, _ := slices.BinarySearch(indexes, r.Completions)
	return indexes[:end]
}

func (r *Rules) meetsSuccessPolicy(succeeded gang.Ranks) bool {
	return slices.ContainsFunc(r.success, func(rule batchv1.SuccessPolicyRule) bool {
		have, need := r.within(succeeded), r.Completions
		if rule.SucceededIndexes != nil {
			named, _ := gang.ParseRanks(*rule.SucceededIndexes) // The API server has checked them.
			named = r.within(named)
			have, need = slices.DeleteFunc(slices.Clone(have), func(index int) bool { return !named.Has(index) }), len(named)
		}
		return len(have) > 0 && len(have) >= min(need, int(ptr.Deref(rule.SucceededCount, int32(need))))
	})
}

// Verdict is what a podFailurePolicy makes of a failure.
type Verdict int

// The verdicts. A gang cannot go on without an index, so FailIndex is as fatal as FailJob.
const (
	Counted Verdict = iota
	Ignored
	Fatal
)

// Verdict is that of the first rule which matches.
func (r *Rules) Verdict(f *gang.Failure) Verdict {
	switch r.action(f) {
	case batchv1.PodFailurePolicyActionCount:
		return Counted
	case batchv1.PodFailurePolicyActionIgnore:
		return Ignored
	}
	return Fatal
}

func (r *Rules) action(f *gang.Failure) batchv1.PodFailurePolicyAction {
	if i := slices.IndexFunc(r.failure, func(rule batchv1.PodFailurePolicyRule) bool { return matches(rule, f) }); i >= 0 {
		return r.failure[i].Action
	}
	return batchv1.PodFailurePolicyActionCount
}

func matches(rule batchv1.PodFailurePolicyRule, f *gang.Failure) bool {
	if on := rule.OnExitCodes; on != nil {
		return f.ExitCode > 0 && (f.Container == "" || ptr.Deref(on.ContainerName, f.Container) == f.Container) &&
			slices.Contains(on.Values, f.ExitCode) == (on.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
	}
	return f.Reason == gang.ReasonMemberEvicted && slices.ContainsFunc(rule.OnPodConditions, func(on batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
		return on.Type == corev1.DisruptionTarget && on.Status != corev1.ConditionFalse && on.Status != corev1.ConditionUnknown
	})
}

// IgnoresSome reports whether there are failures that the Job does not count.
func (r *Rules) IgnoresSome() bool {
	return slices.ContainsFunc(r.failure, func(rule batchv1.PodFailurePolicyRule) bool {
		return rule.Action == batchv1.PodFailurePolicyActionIgnore
	})
}

// IgnoresDisruptions reports whether the Job passes over a pod that has the condition DisruptionTarget.
func (r *Rules) IgnoresDisruptions() bool {
	return r.Verdict(&gang.Failure{Reason: gang.ReasonMemberEvicted}) == Ignored
}

// failsOnStop reports whether a pod that Muster stops could fail the Job, through the exit code of SIGTERM or SIGKILL.
func (r *Rules) failsOnStop() bool {
	return slices.ContainsFunc([]int32{143, 137}, func(code int32) bool {
		f := &gang.Failure{ExitCode: code}
		if r.IgnoresDisruptions() {
			f.Reason = gang.ReasonMemberEvicted
		}
		return r.Verdict(f) == Fatal
	})
}
