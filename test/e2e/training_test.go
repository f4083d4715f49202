//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/doctor"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/e2e/rig"
)

// TestBundledScheduler runs on the chart's defaults.
func TestBundledScheduler(t *testing.T) {
	install(t, bundledScheduler)
	// It cordons a node, so it runs before the others.
	t.Run("the checkpoint example survives a drain", func(t *testing.T) { drainIsSurvived(newScenario(t)) })
	inParallel(t, []namedScenario{
		{"the end of a crashed rank's log outlives its pod", logEndIsKept},
		{"an elastic job carries on with one pod fewer", elasticJobShrinks},
		{"a job that loses a pod resumes from its checkpoint", jobRestarts},
		{"renewed certificates are picked up", certificatesRenew},
		{"a sidecar does not keep the GPUs from the next gang", sidecarIsStopped},
		{"torchrun on the pod network", torchrunOnPodNetwork},
		{"torchrun on the host network", torchrunOnHostNetwork},
		{"torchrun with a rendezvous of its own", torchrunWithRendezvous},
		{"python on the pod network", pythonOnPodNetwork},
		{"python through a host port", pythonThroughHostPort},
		{"two gangs share the host network of the same nodes", gangsShareNodes},
		{"muster check passes", checkPasses},
	})
}

// TestClusterScheduler registers Muster in the cluster's own kube-scheduler.
func TestClusterScheduler(t *testing.T) {
	install(t, clusterScheduler)
	inParallel(t, []namedScenario{
		{"torchrun on the pod network", torchrunOnPodNetwork},
		{"muster check passes", checkPasses},
	})
}

type namedScenario struct {
	name string
	run  func(*scenario)
}

func inParallel(t *testing.T, list []namedScenario) {
	for _, item := range list {
		t.Run(item.name, func(t *testing.T) {
			t.Parallel()
			item.run(newScenario(t))
		})
	}
}

func pythonOnPodNetwork(s *scenario) {
	t := s.trainer("train", held).start()
	t.awaitHolding(2, 0)
	master := s.pods("train")[0].Status.PodIP
	t.release()
	t.awaitTrained(2)
	t.wantMaster(master)
}

func pythonThroughHostPort(s *scenario) {
	t := s.trainer("train", key("host-ports", "1")).start()
	t.awaitTrained(2)
	t.wantMaster(s.pods("train")[0].Status.HostIP)
}

func torchrunOnPodNetwork(s *scenario) {
	s.trainer("train", torchrun(2)).start().awaitTrained(4)
}

func torchrunWithRendezvous(s *scenario) {
	t := s.trainer("train")
	t.pod().Containers[0].Command = []string{"torchrun", "--rdzv-backend=c10d", "train.py"}
	t.start().awaitTrained(2)
}

func torchrunOnHostNetwork(s *scenario) {
	s.trainer("train", torchrun(2), hostNetwork).start().awaitTrained(4)
}

// Both masters are on one node, and two members of one gang too.
func gangsShareNodes(s *scenario) {
	small := s.trainer("small", held, hostNetwork, key("hosts", "node-a,node-b")).start()
	large := s.trainer("large", held, hostNetwork, size(3), key("hosts", "node-a=2,node-b=1")).start()
	small.awaitHolding(2, 0)
	large.awaitHolding(3, 0)
	small.release()
	large.release()
	small.awaitTrained(2)
	large.awaitTrained(3)
	small.wantMaster(rig.Nodes[0].IP)
	large.wantMaster(rig.Nodes[0].IP)
}

func sidecarIsStopped(s *scenario) {
	first := s.trainer("first", everyScarceGPU, endlessSidecar, key("containers", "train"), held).start()
	first.awaitHolding(2, 0)

	next := s.trainer("next", everyScarceGPU).start()
	s.await("the next gang to say what it is short of", func() error {
		record, err := s.record("next")
		if err == nil && (record.Phase != gang.Queued || !strings.Contains(record.Message, string(scarceGPU))) {
			err = fmt.Errorf("it is %s: %s", record.Phase, record.Message)
		}
		return err
	})
	if pods := s.pods("next"); slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName != "" }) {
		s.Error("a pod of the waiting gang has a node")
	}

	first.release()
	first.awaitTrained(2) // It reads the logs after the sidecars were stopped.
	next.awaitTrained(2)
	if logs := s.muster("logs", "first"); strings.Count(logs, `"event": "trained"`) != 2 {
		s.Errorf("muster logs does not have the results of both ranks:\n%s", logs)
	}
}

func checkPasses(s *scenario) {
	report := s.muster("check")
	s.Log(report)
	if strings.Contains(report, string(doctor.Unchecked)) {
		s.Error("muster check left something unchecked, with an admin's rights")
	}
}
