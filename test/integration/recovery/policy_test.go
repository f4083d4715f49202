package recovery

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// jobPolicies are about a Job's own rules.
var jobPolicies = scenarios{
	"a Job's successPolicy ends the gang": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Job(3, func(j *batchv1.Job) {
			j.Spec.SuccessPolicy = &batchv1.SuccessPolicy{Rules: []batchv1.SuccessPolicyRule{{SucceededIndexes: new("0,2")}}}
		}))
		pods := s.running(train, 0, 3)
		s.finish(pods[0])
		s.waitDone(1)
		s.unwatched(func() { s.crash(pods[1]) })
		pods = s.running(train, 1, 3)
		s.finish(pods[2])
		s.stays(train, 1, gang.Running)
		s.unwatched(func() { s.finish(pods[0]) })
		job := s.completed(2)
		s.Equal("indexes and reason", []string{job.Status.CompletedIndexes, job.Status.Conditions[0].Reason}, []string{"0,2", batchv1.JobReasonSuccessPolicy})
		s.says(s.record(train), "2 of 3")
		s.released(train)
	},

	"a Job's podFailurePolicy says what is free and what is final": func(s *scene) {
		s.nodes("n", 2)
		on := func(action batchv1.PodFailurePolicyAction, operator batchv1.PodFailurePolicyOnExitCodesOperator, codes ...int32) batchv1.PodFailurePolicyRule {
			return batchv1.PodFailurePolicyRule{Action: action, OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: operator, Values: codes}}
		}
		// The last rule also matches each survivor that Muster stops, unless the first does.
		s.Create(s.members(train).Job(2, func(j *batchv1.Job) {
			j.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{
				ignoreDisruptions,
				on(batchv1.PodFailurePolicyActionIgnore, batchv1.PodFailurePolicyOnExitCodesOpIn, 75),
				on(batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyOnExitCodesOpNotIn, 1),
			}}
		}))
		for attempt, strike := range []func(*corev1.Pod){s.Evict, func(p *corev1.Pod) { s.exit(75, p) }, func(p *corev1.Pod) { s.crash(p) }} {
			pods := s.running(train, attempt, 2)
			s.spent(0)
			s.unwatched(func() { strike(pods[1]) })
		}
		pods := s.running(train, 3, 2)
		s.spent(1)
		s.unwatched(func() { s.exit(42, pods[1]) })
		s.Equal("the reason", s.WaitJob(train, batchv1.JobFailed).Status.Conditions[0].Reason, batchv1.JobReasonPodFailurePolicy)
		s.reached(train, 3, gang.Failed, "")
		s.released(train)
	},

	"a Job with no retries restarts only for what it ignores": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Job(2, func(j *batchv1.Job) {
			j.Spec.BackoffLimit, j.Spec.PodFailurePolicy = new(int32(0)), &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{ignoreDisruptions}}
		}))
		s.Evict(s.running(train, 0, 2)[1])
		pods := s.running(train, 1, 2)
		s.unwatched(func() { s.crash(pods[0]) })
		s.reached(train, 1, gang.Failed, gang.ReasonMemberFailed)
		s.Equal("failed pods", s.WaitJob(train, batchv1.JobFailed).Status.Failed, int32(1))
	},

	"the restarts of sidecars do not fail a Job with restartPolicy OnFailure": func(s *scene) {
		s.nodes("n", 2)
		job := s.members(train).Sidecar("agent").Job(2, func(j *batchv1.Job) {
			j.Spec.BackoffLimit, j.Spec.Template.Spec.RestartPolicy = new(int32(1)), corev1.RestartPolicyOnFailure
		})
		s.Create(job)
		pods := s.running(train, 0, 2)
		s.unwatched(func() {
			s.Must(s.Kubelet.Exit(pods[0], "agent", 1))
			s.WaitPod(pods[0].Name, func(p *corev1.Pod) bool { return p.Status.InitContainerStatuses[0].RestartCount == 1 })
		})
		s.stays(train, 0, gang.Running)
		s.stays(train, 0, gang.Running) // The Job controller looks a second after a pod has changed.
		s.finish(pods...)
		s.completed(2)
	},
}

var ignoreDisruptions = batchv1.PodFailurePolicyRule{
	Action:          batchv1.PodFailurePolicyActionIgnore,
	OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
}
