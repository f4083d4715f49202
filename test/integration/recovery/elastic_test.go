package recovery

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

var elasticity = scenarios{
	"an elastic gang starts with as many as fit and takes more as room appears": func(s *scene) {
		s.nodes("a", 1)
		s.Create(s.members(train).Set("min-size", "2").Job(5))
		s.waitForNewPods(5)
		s.reached(train, 0, gang.Queued, "")
		s.neverStarted(train)
		s.unwatched(func() { s.nodes("b", 2) })
		first := s.running(train, 0, 3)
		s.unwatched(func() { s.nodes("c", 2) })
		all := s.running(train, 0, 5)
		s.reached(train, 0, gang.Running, gang.ReasonResized)
		s.Equal("the first pods", uids(all[:3]), uids(first))
		for _, pod := range all {
			env := s.Env(pod)
			s.Equal("the rendezvous", []string{env["PET_RDZV_BACKEND"], env["PET_NNODES"], env["PET_RDZV_ENDPOINT"]},
				[]string{"c10d", "2:5", all[0].Status.PodIP + ":29500"})
		}
	},

	"an elastic gang succeeds without the members that never fitted": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Set("min-size", "2").Job(3))
		pods := s.running(train, 0, 2)
		s.unwatched(func() {
			for _, pod := range pods {
				s.Exit(pod, 0)
			}
			s.WaitMembers(train, 2, clustertest.Ended)
		})
		s.reached(train, 0, gang.Succeeded, gang.ReasonCompleted)
		s.WaitJob(train, batchv1.JobComplete)
		s.released(train)
	},

	"an elastic gang follows its owner's scaling": func(s *scene) {
		s.nodes("n", 4)
		set := s.members(train).Set("min-size", "2").StatefulSet(3)
		s.Create(set)
		before := s.running(train, 0, 3)
		s.scale(set, 4)
		s.running(train, 0, 4)
		s.unwatched(func() { s.scale(set, 2) })
		s.WaitRecord(train, func(r *gang.Record) error { return unless(r.Size == 2, "the size is %d", r.Size) })
		s.Equal("the pods that stay", uids(s.running(train, 0, 2)), uids(before[:2]))
		s.spent(0)
		s.Create(s.members(rival).StatefulSet(2))
		s.running(rival, 0, 2)
	},

	"an elastic gang carries on down to its minimum and restarts below it": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Set("min-size", "2").StatefulSet(3))
		before := s.running(train, 0, 3)
		lose := func(pod *corev1.Pod) {
			s.cordon(pod.Spec.NodeName)
			s.crash(pod)
		}
		s.unwatched(func() { lose(before[2]) })
		s.waitForNewPods(1)
		s.stays(train, 0, gang.Running)
		s.Equal("the pods that carry on", uids(s.past.pods(train, clustertest.Running)), uids(before[:2]))
		s.unwatched(func() { lose(before[1]) })
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberFailed)
		s.released(train)
		s.nodes("spare", 1)
		s.running(train, 1, 2)
		s.Must(unless(s.record(train).Restarts > 0, "the crashes spent no restart"))
	},

	"crashes in an elastic gang spend max-restarts": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Set("min-size", "2").Set("max-restarts", "1").Job(3))
		pod := s.running(train, 0, 3)[2]
		s.unwatched(func() { s.crash(pod) })
		s.reached(train, 0, gang.Running, gang.ReasonReplacing)
		pod = s.running(train, 0, 3)[2]
		s.WaitRecord(train, func(r *gang.Record) error { return unless(len(r.State.Vacancies) == 0, "a rank is vacant") })
		s.spent(1)
		s.unwatched(func() { s.crash(pod) })
		s.says(s.reached(train, 0, gang.Failed, gang.ReasonMemberFailed), "spent")
	},

	"an elastic gang does not succeed on the exit of a remnant": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.stubborn(train).Set("min-size", "2").Set("success", "leader").Job(3))
		pods := s.running(train, 0, 3)
		s.unwatched(func() {
			s.Evict(pods[1])
			s.Evict(pods[2])
			s.finish(pods[0])
		})
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberEvicted)
	},

	"an elastic gang restarts on losing rank 0": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Set("min-size", "1").StatefulSet(3))
		pods := s.running(train, 0, 3)
		s.unwatched(func() { s.crash(pods[0]) })
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberFailed)
		s.running(train, 1, 3)
	},

	"an elastic gang shrinks before it is preempted and grows back": func(s *scene) {
		s.nodes("n", 4)
		s.Create(s.stubborn(train).Set("min-size", "2").StatefulSet(4))
		before := s.running(train, 0, 4)
		urgent := s.members(rival).Priority(s.PriorityClass(100)).StatefulSet(2)
		s.Create(urgent)
		s.WaitMembers(train, 2, clustertest.Running)
		s.interrupt()
		s.stays(train, 0, gang.Running)
		s.letGo(before[2:]...)
		s.running(rival, 0, 2)
		s.Equal("the pods that carry on", uids(s.past.pods(train, clustertest.Running)), uids(before[:2]))
		s.Delete(urgent)
		s.running(train, 0, 4)
		s.spent(0)
	},
}

func (s *scene) scale(set *appsv1.StatefulSet, replicas int32) {
	s.T.Helper()
	s.Patch(set, func() { set.Spec.Replicas = &replicas })
}
