package webhook

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// controller finds the settings under which a workload's controller waits for
// one pod before it makes the next, while Muster waits for all.
func (in *inspection) controller() {
	switch {
	case in.Job != nil:
		in.job()
	case in.StatefulSet != nil:
		in.statefulSet()
	case in.Deployment != nil:
		in.deployment()
	}
}

func (in *inspection) auto() bool {
	return strings.EqualFold(in.Template.Labels[gang.Label], gang.Auto)
}

func (in *inspection) job() {
	job := in.Job
	switch completions := int(ptr.Deref(job.Completions, int32(in.Pods))); {
	case in.Pods == 0 || completions == 0:
	case in.Pods < completions:
		in.note(wrongCount, "parallelism: %d is below completions, so the gang's pods never all exist at once: write parallelism: %d", in.Pods, completions)
	case in.Pods > completions:
		in.note(wrongCount, "parallelism: %d is above completions, so the Job makes only %d of the gang's pods: make them equal", in.Pods, completions)
	}
	if job.ActiveDeadlineSeconds != nil {
		in.note(warning, "%s.activeDeadlineSeconds also runs while the gang is queued: %s limits the run alone", in.SpecPath(), gang.KeyMaxRuntime)
	}
	if in.CronJob != nil && !in.auto() && cmp.Or(in.CronJob.ConcurrencyPolicy, batchv1.AllowConcurrent) == batchv1.AllowConcurrent {
		in.note(wrong, "%s: runs that overlap would mix in one named gang: write auto, or concurrencyPolicy: Forbid", gang.Label)
	}
	if in.member != nil {
		in.jobLimits(in.member.spec)
	}
}

// jobLimits warns of the limits that MutateJob leaves as the user wrote them.
func (in *inspection) jobLimits(spec *gang.Spec) {
	asked := spec.Window != nil || spec.OnFailure == gang.Restart || spec.OnFailure == gang.Replace || ptr.Deref(spec.MaxRestarts, 0) > 0
	never := ptr.Deref(in.Job.BackoffLimit, defaultBackoffLimit) == 0
	switch perIndex := ptr.Deref(in.Job.BackoffLimitPerIndex, outOfTheWay); {
	case never && asked:
		in.note(warning, "backoffLimit: 0 ends the Job at its first failed pod, before the gang can come back: remove the field")
	case !never && perIndex < outOfTheWay && (asked || spec.OnFailure == ""):
		in.note(warning, "backoffLimitPerIndex: %d can end the Job while the gang has restarts left: remove the field, and use %s", perIndex, gang.KeyMaxRestarts)
	}
}

func (in *inspection) statefulSet() {
	set := in.StatefulSet
	if set.PodManagementPolicy != appsv1.ParallelPodManagement {
		// The policy is immutable, so a set that starts empty is refused too, and a set of one is told.
		severity := wrongCount
		if in.Pods == 1 {
			severity = warning
		}
		in.note(severity, "podManagementPolicy: OrderedReady, the default, makes each pod wait for the one before, so a gang of several never assembles: write podManagementPolicy: Parallel")
	}
	if rolling := set.UpdateStrategy.RollingUpdate; rolling != nil && ptr.Deref(rolling.Partition, 0) > 0 {
		in.note(wrong, "updateStrategy: a partition keeps pods at the old revision, and a gang has only one: remove rollingUpdate.partition")
	}
}

// deployment checks that a rollout can make a whole gang before any new pod is ready.
func (in *inspection) deployment() {
	strategy := in.Deployment.Strategy
	if strategy.Type == appsv1.RecreateDeploymentStrategyType || in.Pods <= 0 {
		return
	}
	rolling := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	surge, unavailable := in.rolloutStep(rolling.MaxSurge, true), in.rolloutStep(rolling.MaxUnavailable, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	needed := in.Pods
	if in.member != nil && in.member.spec.Elastic() {
		needed = min(needed, in.member.spec.MinSize)
	}
	switch {
	case !in.auto() && unavailable < in.Pods:
		in.note(wrongCount, "strategy: a rolling update would mix two revisions in one named gang: write strategy: {type: Recreate}")
	case surge+unavailable < needed:
		in.note(wrongCount, "strategy: this rolling update makes %d of %d new pods and then waits for them to be ready, which takes the whole gang: "+
			"write strategy: {type: Recreate}, or maxSurge: 100%%", surge+unavailable, in.Pods)
	}
}

// rolloutStep rounds as the Deployment controller does. The API server refuses a value that cannot be read.
func (in *inspection) rolloutStep(value *intstr.IntOrString, roundUp bool) int {
	pods, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(value, intstr.FromString("25%")), in.Pods, roundUp)
	return pods
}
