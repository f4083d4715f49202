package recovery

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

const assembleTimeout = 40 * time.Minute

var quotas = scenarios{
	"of two Jobs with half a quota each one gives way and both run": func(s *scene) {
		s.nodes("n", 4)
		older, younger := s.halfJob(train), s.halfJob(rival)
		s.limitPods(4)
		s.growToFour(older, younger)
		s.advance(assembleTimeout / 2)
		s.stays(rival, 0, gang.Assembling)
		s.waitSuspended(younger, false)
		s.advance(assembleTimeout / 2)
		s.says(s.reached(rival, 0, gang.Assembling, gang.ReasonGaveWay), train)
		s.interrupt()
		for _, pod := range s.running(train, 0, 4) {
			s.Exit(pod, 0)
		}
		s.WaitJob(train, batchv1.JobComplete)
		s.waitSuspended(younger, false)
		s.nudge(younger)
		s.running(rival, 0, 4)
	},

	"a Job that makes no new pods is reminded": func(s *scene) {
		s.nodes("n", 2)
		job := s.stubborn(train).Job(2)
		s.Create(job)
		pods := s.running(train, 0, 2)
		s.limitPods(0)
		s.Evict(pods[1])
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberEvicted)
		s.letGo(pods...)
		s.advance(40 * time.Minute)
		s.Eventually(func() error {
			s.Refresh(job)
			return unless(job.Annotations[gang.AnnotationWake] != "", "the Job has the annotations %v", job.Annotations)
		})
	},

	"a gang gives up its room to a rival that has taken its quota": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.stubborn(train).Job(2))
		pods := s.running(train, 0, 2)
		s.queueRival(2)
		s.limitPods(2)
		s.Evict(pods[1])
		s.letGo(pods...)
		s.says(s.reached(train, 1, gang.Assembling, gang.ReasonMembersMissing), "ResourceQuota pods")
		s.running(rival, 0, 2)
	},

	"a gang whose replacement a rival's quota keeps out gives up its room": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Set("on-failure", "replace").Job(2))
		pods := s.running(train, 0, 2)
		s.queueRival(2)
		s.limitPods(2)
		s.crash(pods[1])
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonReplaceTimeout), "ResourceQuota pods")
		s.running(rival, 0, 2)
	},

	"an elastic gang gives up only the room of the rank that a rival's quota keeps out": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Set("min-size", "2").StatefulSet(3))
		pods := s.running(train, 0, 3)
		s.queueRival(1)
		s.limitPods(3)
		s.Evict(pods[2])
		s.running(rival, 0, 1)
		s.Equal("the pods that carry on", uids(s.running(train, 0, 2)), uids(pods[:2]))
	},

	"a gang that shares its quota with a rival after a restart does not wait for assemble-timeout": func(s *scene) {
		s.nodes("n", 4)
		job := s.ofFour(train).Job(4)
		s.Create(job)
		pods := s.running(train, 0, 4)
		younger := s.halfJob(rival)
		s.limitPods(4)
		s.growToFour(younger)
		s.Evict(pods[1])
		// After a refused pod the Job controller backs off for up to a minute, both before one gives way and after.
		for _, enough := range []gang.Reason{gang.ReasonGaveWay, gang.ReasonStarted} {
			s.Eventually(func() error {
				a, b := s.record(train), s.record(rival)
				runs := a.Phase == gang.Running && a.Attempt == 1 || b.Phase == gang.Running
				return unless(runs || a.Attempt == 1 && a.Reason == enough || b.Reason == enough, "neither has %s: %s; %s", enough, summary(a), summary(b))
			})
		}
	},

	"a Job gives way to younger bare pods": func(s *scene) {
		s.nodes("n", 4)
		job, bare := s.halfJob(rival), s.ofFour(train).Pods(4)
		s.CreatePods(bare[:2]...)
		s.reached(train, 0, gang.Assembling, gang.ReasonMembersMissing)
		s.limitPods(4)
		s.growToFour(job)
		s.advance(assembleTimeout)
		s.reached(rival, 0, gang.Assembling, gang.ReasonGaveWay)
		s.interrupt()
		for _, pod := range bare[2:] {
			s.Eventually(func() error { return s.Objects.Create(s.T.Context(), pod) })
		}
		s.Equal("pods", uids(s.running(train, 0, 4)), uids(bare))
	},

	"bare pods are never deleted for a quota": func(s *scene) {
		s.nodes("n", 4)
		for _, name := range []string{train, rival} {
			s.CreatePods(s.ofFour(name).Pods(2)...)
			s.reached(name, 0, gang.Assembling, gang.ReasonMembersMissing)
		}
		s.limitPods(4)
		before := s.Pods()
		s.advance(assembleTimeout)
		for _, name := range []string{train, rival} {
			s.says(s.reached(name, 0, gang.Assembling, gang.ReasonAssembleTimeout), "2 of 4")
			s.stays(name, 0, gang.Assembling)
		}
		s.Equal("pods", uids(clustertest.Where(s.Pods(), clustertest.Waits)), uids(before))
	},
}

func (s *scene) ofFour(name string) cluster.PodBuilder {
	return s.members(name).Gang(name).Set("size", "4").Set("assemble-timeout", assembleTimeout.String())
}

// halfJob makes two pods of four. To race two whole Jobs for the quota would split it evenly only by luck.
func (s *scene) halfJob(name string) *batchv1.Job {
	s.T.Helper()
	job := s.ofFour(name).Job(2)
	s.Create(job)
	s.WaitReason(name, gang.Assembling, gang.ReasonMembersMissing, "2 of 4")
	return job
}

func (s *scene) growToFour(jobs ...*batchv1.Job) {
	s.T.Helper()
	for _, job := range jobs {
		s.Patch(job, func() { job.Spec.Parallelism, job.Spec.Completions = new(int32(4)), new(int32(4)) })
	}
	s.WaitEvent("FailedCreate", "exceeded quota")
}

// nudge spares the test the Job controller's retry delay, which is up to a
// minute of real time, by touching a Job until it has its four pods.
func (s *scene) nudge(job *batchv1.Job) {
	s.T.Helper()
	s.Eventually(func() error {
		s.Patch(job, func() { job.Labels["nudged"] = time.Now().Format("150405") })
		return unless(job.Status.Active == 4, "Job %s has %d pods", job.Name, job.Status.Active)
	})
}
