package devices_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

// atTheBarrier brings two bare pods as far as their bind calls, by when their devices are allocated.
// Its tests have one node, because kube-scheduler itself releases a claim that keeps its pod off some other node.
func (s scene) atTheBarrier() (pods []*corev1.Pod, hold *faults.Hold) {
	hold, pods = s.Hold("bind", "train"), s.claiming("train", 4).Set("size", "2").Pods(2)
	s.CreatePods(pods...)
	s.WaitHeld(hold, 2)
	s.Must(s.HoldDevices("train", 8)())
	return pods, hold
}

// expectReleased also shows that the gang can still start.
func (s scene) expectReleased(deleted *corev1.Pod) {
	s.Eventually(s.HoldDevices("train", 0))
	s.Eventually(func() error {
		for _, claim := range s.Claims("train") {
			if len(claim.Labels) > 0 {
				return fmt.Errorf("%s has the labels %v", claim.Name, claim.Labels)
			}
		}
		return nil
	})
	s.Create(s.claiming("train", 4).Gang("train").Set("size", "2").Name(deleted.Name + "-again").Pod())
	s.WaitRunning("train", 2)
	s.Must(s.HoldDevices("train", 8)())
}

func TestAnAbortedStartReleasesItsDevices(t *testing.T) {
	bothWays(t, 1, func(s scene) {
		pods, hold := s.atTheBarrier()
		s.Delete(pods[1])
		hold.Release()
		s.expectReleased(pods[1])
	})
}

// With kube-scheduler gone the claims stay reserved, and the leader that made the plan is gone too.
func TestTheNextLeaderReleasesWhatADeadSchedulerLeft(t *testing.T) {
	s := scene{clustertest.Serial(t).WithDeviceNodes(1)}
	pods, hold := s.atTheBarrier()
	s.MusterScheduler.Kill()
	s.Muster.Kill()
	hold.Release()
	s.Delete(pods[1])
	s.Equal("reservations", len(s.Claims(pods[0].Name)[0].Status.ReservedFor), 1)

	s.Must(s.Muster.Start(t.Context()))
	s.Eventually(s.HoldDevices("train", 0))
	s.Must(s.MusterScheduler.Start(t.Context()))
	s.expectReleased(pods[1])
}

// The Bindings take effect while Muster's watch shows the pods waiting, and its plan then ends.
func TestBoundMembersKeepTheirDevicesWhileTheWatchLags(t *testing.T) {
	s := scene{clustertest.Serial(t).WithDeviceNodes(1)}
	s.RestartWith("--barrier-timeout=1s")
	pods, hold := s.atTheBarrier()
	lag := s.Inject(faults.Rule{Match: faults.Request{Resource: "pods"}, Lag: 10 * time.Second})
	hold.Release()
	s.WaitMembers("train", 2, clustertest.Bound)
	s.Eventually(func() error {
		if len(s.Muster.API.Exchanges(faults.Request{Verb: "get", Resource: "pods", Namespace: s.Namespace, Name: pods[0].Name})) == 0 {
			return errors.New("no release has been considered")
		}
		return nil
	})
	s.Consistently(aWhile, s.HoldDevices("train", 8))
	lag.Lift()
	s.WaitPhase("train", gang.Running)
	s.Must(s.HoldDevices("train", 8)())
}
