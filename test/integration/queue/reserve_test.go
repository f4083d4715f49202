package queue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/test/cluster/clustertest"
)

// reserveAll leaves one GPU of two nodes in use, and a gang waiting for both.
func (s scene) reserveAll() []*corev1.Pod {
	busy := s.Run(s.Gang("busy").GPUs(1), 1)
	s.Enqueue(s.Gang("head").GPUs(8), 2, gang.ReasonNoRoom)
	return busy
}

func (s scene) turnAway(name string) {
	s.Create(s.Pod(name).GPUs(1).Pod())
	s.WaitPod(name, unschedulable("reserved by Muster"))
}

func TestReservationHoldsOnlyOrdinaryGPUPods(t *testing.T) {
	inBoth(t, 2, func(s scene) {
		s.reserveAll()
		s.turnAway("ordinary")

		s.Create(s.Pod("no-gpu").Request(corev1.ResourceCPU, "1").Pod(), s.Pod("urgent").GPUs(1).Priority(s.PriorityClass(100)).Pod())
		s.WaitPod("no-gpu", clustertest.Running)
		s.WaitPod("urgent", clustertest.Running)
		s.WaitPod("ordinary", unschedulable("reserved by Muster"))

		template := s.Pod("daemon").GPUs(1).Deployment(1).Spec
		s.Create(&appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "daemon"},
			Spec:       appsv1.DaemonSetSpec{Selector: template.Selector, Template: template.Template},
		})
		s.Eventually(func() error {
			daemons := clustertest.Where(s.Pods(), func(pod *corev1.Pod) bool { return pod.GenerateName == "daemon-" && clustertest.Running(pod) })
			if len(daemons) != 2 {
				return fmt.Errorf("%d daemons run, want one on each node", len(daemons))
			}
			return nil
		})
		// The daemons will never leave, so the gang has nothing to wait for.
		s.WaitPod("ordinary", clustertest.Running)
		s.Must(s.Objects.DeleteAllOf(s.T.Context(), &appsv1.DaemonSet{}, client.InNamespace(s.Namespace)))
	})
}

// The gangs are critical too, so that no pod passes them by its priority alone.
func TestSystemPodsAreNeverHeld(t *testing.T) {
	const critical = "system-cluster-critical"
	inBoth(t, 2, func(s scene) {
		s.Run(s.Gang("busy").GPUs(1).Priority(critical), 1)
		s.Enqueue(s.Gang("head").GPUs(8).Priority(critical), 2, gang.ReasonNoRoom)
		s.turnAway("ordinary")

		s.Create(s.Pod("critical").GPUs(1).Priority(critical).Pod())
		s.WaitPod("critical", clustertest.Running)

		addon := s.Pod(s.Namespace).GPUs(1).Pod()
		addon.Namespace = metav1.NamespaceSystem
		s.Create(addon)
		s.T.Cleanup(func() { s.Must(s.Objects.Delete(context.Background(), addon, client.GracePeriodSeconds(0))) })
		s.Eventually(func() error {
			if s.Refresh(addon); !clustertest.Running(addon) {
				return fmt.Errorf("the pod in %s does not run: %v", addon.Namespace, addon.Status.Conditions)
			}
			return nil
		})
		s.WaitPod("ordinary", unschedulable("reserved by Muster"))
	})
}

func TestPodsThatWereTurnedAwayAreWokenWhenTheGangGoes(t *testing.T) {
	inBoth(t, 2, func(s scene) {
		s.reserveAll()
		s.turnAway("ordinary")
		s.Delete(s.Gang("head").Job(2))
		s.WaitPod("ordinary", clustertest.Running)
	})
}

func TestFreedRoomGoesToTheHeadBeforeUnlabelledPods(t *testing.T) {
	inBoth(t, 2, func(s scene) {
		busy := s.reserveAll()
		s.turnAway("ordinary")
		s.ExitAll(busy, 0)
		s.ExitAll(s.WaitRunning("head", 2), 0)
		s.WaitPod("ordinary", clustertest.Running)
	})
}

func TestHoldsEndInTime(t *testing.T) {
	s := serial(t, 2)
	s.reserveAll()
	s.turnAway("ordinary")
	s.Enqueue(s.Gang("small").GPUs(1), 1, gang.ReasonBehindOthers)

	s.Muster.Advance(queue.DefaultConfig().HoldTimeout)
	s.WaitPod("ordinary", clustertest.Running)
	s.Must(s.NoneBound("small")())

	s.Muster.Advance(queue.DefaultConfig().Patience)
	s.WaitRunning("small", 1)
}

func TestNoRoomIsKeptBehindAService(t *testing.T) {
	s := parallel(t, 2)
	s.Create(s.Pod("inference").GPUs(1).Deployment(1))
	s.Eventually(func() error {
		if len(clustertest.Where(s.Pods(), clustertest.Running)) == 0 {
			return errors.New("the service does not run")
		}
		return nil
	})
	s.Enqueue(s.Gang("head").GPUs(8), 2, gang.ReasonNoRoom)
	s.Run(s.Gang("small").GPUs(8), 1)
}

func TestAGangThatNeverFitsKeepsNothing(t *testing.T) {
	inBoth(t, 2, func(s scene) {
		s.Enqueue(s.Gang("huge").GPUs(8), 3, gang.ReasonNeverFits, "2 of 3 pods fit: short of 8 nvidia.com/gpu")
		s.Create(s.Pod("ordinary").GPUs(8).Pod())
		s.WaitPod("ordinary", clustertest.Running)
		s.Run(s.Gang("small").GPUs(8), 1)
	})
}

func TestBackfillAndMaxRuntime(t *testing.T) {
	s := serial(t, 3)
	s.expectOn(s.Run(s.Gang("soon").GPUs(8).Set("max-runtime", "2h"), 1), "n-0")
	s.expectOn(s.Run(s.Gang("late").GPUs(6).Set("max-runtime", "9h"), 1), "n-1")
	s.Enqueue(s.Gang("head").GPUs(8), 2, gang.ReasonNoRoom)

	s.Enqueue(s.Gang("too-long").GPUs(4).Set("max-runtime", "3h"), 1, gang.ReasonBehindOthers)
	s.expectOn(s.Run(s.Gang("in-time").GPUs(4).Set("max-runtime", "1h"), 1), "n-2")
	s.expectOn(s.Run(s.Gang("other-room").GPUs(2), 1), "n-1")

	s.Muster.Advance(2 * time.Hour)
	s.WaitReason("soon", gang.Failed, gang.ReasonMaxRuntime)
	s.WaitReason("in-time", gang.Failed, gang.ReasonMaxRuntime)
	s.expectOn(s.WaitRunning("head", 2), "n-0 n-2")
}

// The Job controller waits 10 s before it replaces a deleted pod, and the test's clock makes that a minute.
func TestTheHeadKeepsItsRoomUntilItsJobReplacesItsPods(t *testing.T) {
	s := serial(t, 1)
	small := s.Run(s.Gang("small").GPUs(1), 1)
	s.Enqueue(s.Gang("head").GPUs(8), 1, gang.ReasonNoRoom)
	s.Enqueue(s.Gang("later").GPUs(1), 1, gang.ReasonBehindOthers)

	s.Delete(s.Members("head")[0])
	s.WaitReason("head", gang.Assembling, gang.ReasonMembersMissing)
	s.Muster.Advance(time.Minute)
	s.ExitAll(small, 0)
	s.WaitRunning("head", 1)
	s.Must(s.NoneBound("later")())
}

func TestTheHeadKeepsItsRoomWhileOtherPodsComeAndGo(t *testing.T) {
	inBoth(t, 2, func(s scene) {
		var running []*corev1.Pod
		for i := range 6 {
			name := fmt.Sprint("small-", i)
			s.CreatePods(s.Gang(name).GPUs(1).Pods(1)...)
			running = append(running, s.WaitRunning(name, 1)...)
		}
		s.Enqueue(s.Gang("head").GPUs(8), 2, gang.ReasonNoRoom)
		s.Enqueue(s.Gang("later").GPUs(1), 1, gang.ReasonBehindOthers)

		own := s.Members("head")[0]
		s.Delete(own)
		s.WaitMembers("head", 2, func(pod *corev1.Pod) bool { return pod.UID != own.UID && clustertest.Waits(pod) })
		for _, pod := range slices.Backward(running) {
			s.Must(s.NoneBound("later")())
			s.Delete(pod)
			s.WaitMembers(pod.Annotations[gang.AnnotationGang], 0, clustertest.Exists)
		}
		s.WaitRunning("head", 2)
		s.Must(s.NoneBound("later")())
	})
}
