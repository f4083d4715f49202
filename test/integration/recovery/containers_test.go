package recovery

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/simnode"
)

var containers = scenarios{
	"the crash of a second container with GPUs is a loss, also after the first is done": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).GPUs(4).Container("second").Edit(func(p *corev1.Pod) {
			p.Spec.Containers[1].Resources = p.Spec.Containers[0].Resources
		}).Job(2))
		pods := s.running(train, 0, 2)
		s.unwatched(func() { s.exitIn("second", 1, pods[1]) })
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonMemberFailed), "container second")

		pods = s.running(train, 1, 2)
		s.finish(pods...)
		s.reached(train, 1, gang.Running, gang.ReasonFinishing)
		s.unwatched(func() { s.exitIn("second", 1, pods[0]) })
		s.running(train, 2, 2)
	},

	"a container may upload the result, although the workers crash once the leader is done": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Set("success", "leader").Container("upload").Container("istio-proxy").Job(2))
		pods := s.running(train, 0, 2)
		s.finish(pods[0])
		s.says(s.reached(train, 0, gang.Running, gang.ReasonFinishing), "and upload may take up to 15m", gang.KeyContainers)
		s.unwatched(func() { s.crash(pods[1]) })
		s.stays(train, 0, gang.Running)
		s.exitIn("upload", 0, pods[0])
		s.completed(1)
		s.released(train)
	},

	"a container that never ends is stopped after 15 minutes": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Container("exporter").Job(2))
		s.finish(s.running(train, 0, 2)...)
		s.reached(train, 0, gang.Running, gang.ReasonFinishing)
		s.stays(train, 0, gang.Running)
		s.advance(shortest)
		s.Equal("indexes", s.completed(2).Status.CompletedIndexes, "0,1")
		s.WaitMembers(train, 2, clustertest.Ended)
	},

	"an init container that crashes is a loss": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Set("max-restarts", "1").Init("fetch", "sh", "-c", "echo no such bucket; exit 3").Job(2, func(j *batchv1.Job) {
			j.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		}))
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberFailed)
		s.interrupt()
		s.says(s.reached(train, 1, gang.Failed, gang.ReasonMemberFailed), "code 3 in container fetch")
		s.WaitJob(train, batchv1.JobFailed)
		s.logs("no such bucket\n", "--failed")
	},

	"an init container that keeps crashing in a service is a loss": func(s *scene) {
		s.nodes("n", 1)
		s.Create(s.members(train).Set("max-restarts", "0").Init("fetch", "sh", "-c", "exit 3").StatefulSet(1))
		s.reached(train, 0, gang.Starting, "")
		s.interrupt()
		s.says(s.reached(train, 0, gang.Failed, gang.ReasonMemberFailed), "container fetch")
		s.released(train)
	},

	"an init container may run for longer than the start time-out": func(s *scene) {
		s.nodes("n", 1)
		s.Create(s.members(train).Set("start-timeout", "20m").Init("fetch", "sleep", "3600").Job(1))
		pod := s.WaitMembers(train, 1, func(p *corev1.Pod) bool {
			return len(p.Status.InitContainerStatuses) > 0 && p.Status.InitContainerStatuses[0].State.Running != nil
		})[0]
		s.stays(train, 0, gang.Starting)
		s.advance(shortest)
		s.stays(train, 0, gang.Starting)
		s.Must(s.Kubelet.Exit(pod, "fetch", 0))
		s.running(train, 0, 1)
	},

	"an image that cannot be pulled loses the gang its room at its own start-timeout": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Set("start-timeout", "20m").Image(simnode.UnpullableImage).Job(2))
		s.reached(train, 0, gang.Starting, "")
		s.queueRival(2)
		s.advance(shortest)
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonStartTimeout), "within 20m", "ImagePullBackOff")
		s.running(rival, 0, 2)
	},
}

// shortest is the least by which any scenario moves the clock, so that they share their pauses.
const shortest = 20 * time.Minute
