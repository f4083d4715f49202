package recovery

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

var restarts = scenarios{
	"a member that fails restarts the gang once": restartsOnce(cause{
		reason: gang.ReasonMemberFailed, spends: 1,
		strike: func(s *scene, pod *corev1.Pod) { s.crash(pod) },
	}),
	"a container that fails with restartPolicy OnFailure restarts the gang once": restartsOnce(cause{
		reason: gang.ReasonMemberFailed, spends: 1, policy: corev1.RestartPolicyOnFailure,
		strike: func(s *scene, pod *corev1.Pod) { s.crash(pod) },
	}),
	"a member that is deleted restarts the gang once": restartsOnce(cause{
		reason: gang.ReasonMemberDeleted, spends: 1,
		strike: func(s *scene, pod *corev1.Pod) { s.Delete(pod) },
	}),
	"a member that is evicted restarts the gang for free": restartsOnce(cause{reason: gang.ReasonMemberEvicted, strike: (*scene).Evict}),
	"a member that its kubelet evicts restarts the gang for free": restartsOnce(cause{
		reason: gang.ReasonMemberEvicted,
		strike: func(s *scene, pod *corev1.Pod) {
			patch := `{"status": {"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory."}}`
			_, err := s.Client.CoreV1().Pods(s.Namespace).Patch(s.T.Context(), pod.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
			s.Must(err)
		},
	}),

	"a member that vanishes restarts the gang once": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).StatefulSet(2))
		before := s.running(train, 0, 2)
		s.unwatched(func() {
			s.Must(s.Client.CoreV1().Pods(s.Namespace).Delete(s.T.Context(), before[1].Name, *metav1.NewDeleteOptions(0)))
		})
		s.Equal("the rank that failed first", s.reached(train, 1, gang.Restarting, gang.ReasonMemberDeleted).Failure.Rank, 1)
		s.running(train, 1, 2)
		s.spent(1)
	},

	"a member that the kubelet rejects restarts the gang for free": func(s *scene) {
		s.Must(s.Kubelet.Reject(s.nodes("n", 2)[1], 1))
		s.Create(s.members(train).Job(2))
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonMemberRejected), "no healthy devices")
		s.interrupt()
		s.running(train, 1, 2)
		s.spent(0)
	},

	"16 ranks that crash together get every restart": crashesTogether(indexed),
	"16 ranks without indexes get every restart":     crashesTogether(notIndexed),

	"a restarting gang keeps its room": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Job(2))
		before := s.running(train, 0, 2)
		s.queueRival(1)
		s.crash(before[1])
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberFailed)
		s.released(train)
		s.interrupt()
		s.Equal("hosts", hosts(s.running(train, 1, 2)), hosts(before))
		s.neverStarted(rival)
	},

	"a gang that has lost its room keeps its place": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).StatefulSet(2))
		pods := s.running(train, 0, 2)
		s.queueRival(2)
		s.cordon(pods[1].Spec.NodeName)
		s.Evict(pods[1])
		s.reached(train, 1, gang.Queued, "")
		s.interrupt()
		s.nodes("spare", 1)
		s.running(train, 1, 2)
		s.neverStarted(rival)
	},

	"a Job that somebody else suspended is not resumed": func(s *scene) {
		s.nodes("n", 2)
		job := s.members(train).Job(2)
		s.Create(job)
		s.running(train, 0, 2)
		s.queueRival(2)
		s.unwatched(func() { s.Patch(job, func() { job.Spec.Suspend = new(true) }) })
		s.reached(train, 1, gang.Assembling, gang.ReasonSuspended)
		s.running(rival, 0, 2)
		s.interrupt()
		s.stays(train, 1, gang.Assembling)
		s.waitSuspended(job, true)

		s.nodes("more", 2)
		s.Patch(job, func() { job.Spec.Suspend = new(false) })
		s.running(train, 1, 2)
		s.spent(0)
	},

	"a Job that somebody suspends during a restart stays so": func(s *scene) {
		s.nodes("n", 2)
		job := s.stubborn(train).Job(2)
		s.Create(job)
		pods := s.running(train, 0, 2)
		s.crash(pods[1])
		s.WaitMembers(train, 0, clustertest.Running)
		s.unwatched(func() { s.Patch(job, func() { job.Spec.Suspend = new(true) }) })
		s.letGo(pods[0])
		s.reached(train, 1, gang.Assembling, gang.ReasonSuspended)
		s.stays(train, 1, gang.Assembling)
		s.waitSuspended(job, true)
	},
}

func crashesTogether(edit func(*batchv1.Job)) func(*scene) {
	return func(s *scene) {
		const size, allowed = 16, 3
		s.nodes("n", 2)
		s.Create(s.stubborn(train).GPUs(1).Job(size, edit))
		pods := s.running(train, 0, size)
		for attempt := 1; attempt <= allowed; attempt++ {
			s.unwatched(func() { s.crash(pods...) })
			pods = s.running(train, attempt, size)
			s.spent(attempt)
		}
		s.unwatched(func() { s.crash(pods...) })
		s.says(s.reached(train, allowed, gang.Failed, gang.ReasonMemberFailed), "spent")
		s.WaitJob(train, batchv1.JobFailed)
		s.released(train)
	}
}

// cause is a way to lose a member.
type cause struct {
	strike func(*scene, *corev1.Pod)
	policy corev1.RestartPolicy
	reason gang.Reason
	spends int
}

// restartsOnce loses rank 1 of a Job, lets its peers crash after it, and expects one restart.
func restartsOnce(c cause) func(*scene) {
	return func(s *scene) {
		s.nodes("n", 4)
		job := s.stubborn(train).Job(3)
		if c.policy != "" {
			job.Spec.Template.Spec.RestartPolicy = c.policy
		}
		s.Create(job)
		before := s.running(train, 0, 3)

		s.unwatched(func() { c.strike(s, before[1]) })
		failure := s.reached(train, 1, gang.Restarting, c.reason).Failure
		s.Equal("the rank that failed first", failure.Rank, 1)
		s.interrupt()
		s.letGo(before...)

		after := s.running(train, 1, 3)
		s.Equal("hosts", hosts(after), hosts(before))
		s.stays(train, 1, gang.Running)
		s.spent(c.spends)
		s.Equal("the failure on record", s.record(train).Failure, failure)
		for _, pod := range after {
			s.Exit(pod, 0)
		}
		s.completed(3)
	}
}

func (s *scene) waitSuspended(job *batchv1.Job, want bool) {
	s.T.Helper()
	s.Eventually(func() error {
		*job = batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name}}
		s.Refresh(job)
		return unless(*job.Spec.Suspend == want, "want spec.suspend of Job %s to be %t", job.Name, want)
	})
}
