package queue_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// An unlabelled pod preempts two others for a whole node. One goes at once, and leaves room that would fit a gang.
// In the default install, a preemptor without GPUs is the cluster's own scheduler's, and the bundled one knows nothing of it.
func TestAGangIsNotStartedIntoAPreemptorsRoom(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		resource    corev1.ResourceName
		half, whole string
	}{"GPUs": {cluster.GPU, "4", "8"}, "CPUs": {corev1.ResourceCPU, "32", "64"}} {
		t.Run(name, func(t *testing.T) {
			inBoth(t, 1, func(s scene) {
				half := s.Pod("quick").Request(c.resource, c.half)
				s.Create(half.Pod(), half.Name("slow").IgnoreSIGTERM(longGrace).Pod())
				s.WaitPod("quick", clustertest.Running)
				slow := s.WaitPod("slow", clustertest.Running)
				s.WaitLogged(slow)
				s.Create(s.Pod("preemptor").Request(c.resource, c.whole).Priority(s.PriorityClass(100)).Pod())
				s.WaitPod("preemptor", func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName != "" })
				s.WaitPod("slow", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })

				s.Enqueue(s.Gang("train").Request(c.resource, c.half), 1, gang.ReasonNoRoom)
				s.Exit(slow, 143)
				preemptor := s.WaitPod("preemptor", clustertest.Running)
				s.WaitReason("train", gang.Queued, gang.ReasonNoRoom)
				s.WaitMembers("train", 1, clustertest.Waits)
				s.Exit(preemptor, 0)
				s.WaitRunning("train", 1)
			})
		})
	}
}

// No scheduler will ever bind this pod, or take its nomination back.
func TestAStaleNominationLapses(t *testing.T) {
	s := serial(t, 1)
	stale := s.Pod("stale").GPUs(8).Edit(func(pod *corev1.Pod) { pod.Spec.SchedulerName = "absent" }).Pod()
	s.Create(stale)
	before := stale.DeepCopy()
	stale.Status.NominatedNodeName = s.Nodes[0]
	s.Must(s.Objects.Status().Patch(t.Context(), stale, client.MergeFrom(before)))
	s.Enqueue(s.Gang("train").GPUs(8), 1, gang.ReasonNoRoom)
	s.Muster.Advance(time.Minute)
	s.WaitRunning("train", 1)
}
