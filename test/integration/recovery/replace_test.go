package recovery

import (
	batchv1 "k8s.io/api/batch/v1"

	"github.com/muster/muster/internal/gang"
)

var replacements = scenarios{
	"a replacement takes the vacant rank and the room held on its old host": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Set("on-failure", "replace").Job(3))
		before := s.running(train, 0, 3)
		s.queueRival(1)
		s.crash(before[2])
		s.says(s.reached(train, 0, gang.Running, gang.ReasonReplacing), "rank 2", before[2].Name)
		s.interrupt()
		after := s.running(train, 0, 3)
		s.Equal("hosts", hosts(after), hosts(before))
		s.Equal("the pods that carry on", uids(after[:2]), uids(before[:2]))
		s.neverStarted(rival)
		s.spent(1)
		for _, pod := range after {
			s.Exit(pod, 0)
		}
		s.reached(train, 0, gang.Succeeded, gang.ReasonCompleted)
		s.WaitJob(train, batchv1.JobComplete)
	},

	"a replacement with no index takes the vacant rank": func(s *scene) {
		s.nodes("n", 4)
		s.Create(s.members(train).Gang(train).Set("on-failure", "replace").Deployment(3))
		before := s.running(train, 0, 3)
		s.unwatched(func() { s.crash(before[1]) })
		s.reached(train, 0, gang.Running, gang.ReasonReplacing)
		after := s.running(train, 0, 3)
		s.Equal("hosts", hosts(after), hosts(before))
		s.Equal("the rank of the new pod", s.Env(after[1])["MUSTER_RANK"], "1")
		s.Must(unless(after[1].UID != before[1].UID, "the pod that failed was not replaced"))
	},

	"a replacement moves off a host that is drained": func(s *scene) {
		nodes := s.nodes("n", 3)
		s.Create(s.stubborn(train).Set("on-failure", "replace").StatefulSet(2))
		before := s.running(train, 0, 2)
		s.unwatched(func() {
			s.cordon(before[1].Spec.NodeName)
			s.Evict(before[1])
		})
		s.reached(train, 0, gang.Running, gang.ReasonReplacing)
		s.letGo(before[1])
		after := s.running(train, 0, 2)
		s.Equal("rank 0", after[0].UID, before[0].UID)
		s.Equal("the new host", after[1].Spec.NodeName, spare(nodes, before))
		s.spent(0)
	},

	"a replacement waits until the old pod has stopped": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.stubborn(train).Gang(train).Set("on-failure", "replace").Deployment(2))
		before := s.running(train, 0, 2)
		s.Delete(before[1])
		s.reached(train, 0, gang.Running, gang.ReasonReplacing)
		s.waitForNewPods(1)
		s.interrupt()
		s.stays(train, 0, gang.Running)
		s.waitForNewPods(1)
		s.letGo(before[1])
		s.Equal("hosts", hosts(s.running(train, 0, 2)), hosts(before))
	},

	"losing rank 0 restarts a gang that replaces": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Set("on-failure", "replace").StatefulSet(2))
		pods := s.running(train, 0, 2)
		s.unwatched(func() { s.crash(pods[0]) })
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberFailed)
		s.running(train, 1, 2)
	},

	"a gang whose replacement never comes is released whole": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Set("on-failure", "replace").StatefulSet(2))
		pods := s.running(train, 0, 2)
		s.queueRival(2)
		s.refusePods()
		s.crash(pods[1])
		s.reached(train, 0, gang.Running, gang.ReasonReplacing)
		s.advance(replaceTimeout - nodeTimeout)
		s.stays(train, 0, gang.Running)
		s.neverStarted(rival)
		s.advance(nodeTimeout)
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonReplaceTimeout), "rank 1")
		s.released(train)
		s.running(rival, 0, 2)
	},
}
