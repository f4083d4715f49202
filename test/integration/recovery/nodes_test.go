package recovery

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/simnode"
)

// A node's conditions carry real times, so these scenarios set them before the clock has moved.
var nodeFaults = scenarios{
	"a short NotReady spell changes nothing": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Job(2))
		before := s.running(train, 0, 2)
		s.setHealth(before[1].Spec.NodeName, simnode.NotReady)
		s.advance(nodeTimeout / 2)
		s.stays(train, 0, gang.Running)
		s.setHealth(before[1].Spec.NodeName, simnode.Ready)
		s.stays(train, 0, gang.Running)
		s.advance(nodeTimeout / 2)
		s.stays(train, 0, gang.Running)
		s.Equal("pods", uids(s.WaitMembers(train, 2, clustertest.Running)), uids(before))
	},

	"a drain moves the gang and spends no restart": func(s *scene) {
		nodes := s.nodes("n", 3)
		s.Create(s.stubborn(train).Job(2))
		before := s.running(train, 0, 2)
		s.unwatched(func() {
			s.cordon(before[1].Spec.NodeName)
			s.Evict(before[1])
		})
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberEvicted)
		s.letGo(before...)
		s.Equal("hosts", hosts(s.running(train, 1, 2)), []string{before[0].Spec.NodeName, spare(nodes, before)})
		s.spent(0)
	},

	"a drain that leaves no pod to tell of it spends no restart": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).StatefulSet(2))
		before := s.running(train, 0, 2)
		s.unwatched(func() {
			s.cordon(before[1].Spec.NodeName)
			s.Evict(before[1])
			s.WaitMembers(train, 0, func(p *corev1.Pod) bool { return p.UID == before[1].UID })
		})
		s.running(train, 1, 2)
		s.spent(0)
	},

	"a node that is deleted is lost at once": func(s *scene) {
		nodes := s.nodes("n", 3)
		s.Create(s.members(train).StatefulSet(2))
		before := s.running(train, 0, 2)
		s.unwatched(func() { s.Delete(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: before[1].Spec.NodeName}}) })
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonNodeLost), before[1].Spec.NodeName)
		s.advance(terminationTimeout)
		s.Equal("hosts", hosts(s.running(train, 1, 2)), []string{before[0].Spec.NodeName, spare(nodes, before)})
		s.spent(0)
	},

	"a Job's pod that is stuck on a dead node delays recovery for a bounded time": outlivesDeadNode(
		func(b cluster.PodBuilder) client.Object { return b.Job(2) }),
	"a StatefulSet's pod that is stuck on a dead node delays recovery for a bounded time": outlivesDeadNode(
		func(b cluster.PodBuilder) client.Object { return b.StatefulSet(2) }),

	"the rank of a pod on a dead node is not given out again in the same attempt": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Gang(train).Set("on-failure", "replace").Deployment(2))
		before := s.running(train, 0, 2)
		s.setHealth(before[1].Spec.NodeName, simnode.Unreachable)
		s.advance(nodeTimeout)
		s.reached(train, 0, gang.Running, gang.ReasonReplacing)
		s.waitForNewPods(1)
		s.advance(terminationTimeout)
		s.reached(train, 1, gang.Restarting, gang.ReasonNodeLost)
		s.advance(terminationTimeout)
		s.running(train, 1, 2)
		s.spent(0)
	},

	"a restart is given back when a dead node proves to be its cause": func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).StatefulSet(2))
		before := s.running(train, 0, 2)
		s.setHealth(before[1].Spec.NodeName, simnode.Unreachable)
		s.crash(before[0])
		s.Equal("restarts spent at first", s.reached(train, 1, gang.Restarting, gang.ReasonMemberFailed).Restarts, 1)
		s.advance(nodeTimeout)
		s.Equal("the rank to blame", s.reached(train, 1, gang.Restarting, gang.ReasonNodeLost).Failure.Rank, 1)
		s.advance(terminationTimeout)
		s.running(train, 1, 2)
		s.spent(0)
	},

	"a gang whose image will not pull is taken down with the cause named": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Image(simnode.UnpullableImage).Set("on-failure", "fail").Job(2))
		s.reached(train, 0, gang.Starting, gang.ReasonPlaced)
		s.WaitMembers(train, 2, func(p *corev1.Pod) bool { return len(p.Status.ContainerStatuses) > 0 })
		s.advance(startTimeout - nodeTimeout)
		s.stays(train, 0, gang.Starting)
		s.advance(nodeTimeout)
		s.says(s.reached(train, 0, gang.Failed, gang.ReasonStartTimeout), "ImagePullBackOff", simnode.UnpullableImage)
		s.WaitJob(train, batchv1.JobFailed)
		s.released(train)
	},
}

func outlivesDeadNode(workload func(cluster.PodBuilder) client.Object) func(*scene) {
	return func(s *scene) {
		nodes := s.nodes("n", 3)
		s.Create(workload(s.members(train)))
		before := s.running(train, 0, 2)
		s.setHealth(before[1].Spec.NodeName, simnode.Unreachable)
		s.advance(nodeTimeout)
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonNodeLost), before[1].Name, before[1].Spec.NodeName)
		s.WaitPod(before[1].Name, func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
		s.advance(terminationTimeout / 2)
		s.stays(train, 1, gang.Restarting)
		s.advance(terminationTimeout / 2)
		s.Equal("hosts", hosts(s.running(train, 1, 2)), []string{before[0].Spec.NodeName, spare(nodes, before)})
		s.spent(0)
	}
}
