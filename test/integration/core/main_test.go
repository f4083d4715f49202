// Package core tests a gang's way from its label to its end, on a real control plane.
package core

import (
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
)

const (
	firstPort, lastPort = 21000, 28999
	bindTimeout         = 10 * time.Minute
	terminationTimeout  = 2 * time.Minute
	// The barrier keeps real time. No plan expires while a test holds it up, but in
	// the tests that restart Muster with shortBarrier, which may expire any number of times.
	longBarrier, shortBarrier = 45 * time.Second, 2 * time.Second
	// moment is how long a test watches for something that must not happen.
	moment = 1500 * time.Millisecond
)

func TestMain(m *testing.M) {
	ct.Main(m, cluster.Options{FakeClock: true, PatientFilter: true, Flags: []string{
		fmt.Sprintf("--host-port-range=%d-%d", firstPort, lastPort), "--barrier-timeout=" + longBarrier.String(), "--bind-timeout=" + bindTimeout.String(),
		"--termination-timeout=" + terminationTimeout.String(),
	}})
}

// alone gives n nodes to a test that kills something or moves the clock.
func alone(t *testing.T, n int) *ct.Scope {
	t.Helper()
	t.Cleanup(ct.Shared(t).Muster.ResetClock)
	return ct.Serial(t).WithNodes(n)
}

func each[T any](pods []*corev1.Pod, get func(*corev1.Pod) T) (values []T) {
	for _, pod := range pods {
		values = append(values, get(pod))
	}
	return values
}

func nodeOf(pod *corev1.Pod) string { return pod.Spec.NodeName }

func uidOf(pod *corev1.Pod) string { return string(pod.UID) }

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func ungated(pod *corev1.Pod) bool { return !ct.Gated(pod) }

func noRetries(job *batchv1.Job) { job.Spec.BackoffLimit = new(int32(0)) }

// runs creates a pod that is in no gang, and waits until it runs.
func runs(s *ct.Scope, pod cluster.PodBuilder) *corev1.Pod {
	s.T.Helper()
	s.Create(pod.Pod())
	return s.WaitPod(pod.Pod().Name, ct.Running)
}

// proveFree shows that n whole nodes are neither used nor reserved, by running a gang on them.
func proveFree(s *ct.Scope, n int) {
	s.T.Helper()
	s.CreatePods(s.Gang("next").GPUs(8).Pods(n)...)
	s.WaitRunning("next", n)
}

func waitNoRecord(s *ct.Scope, name string) {
	s.T.Helper()
	s.Eventually(func() error {
		if record, err := s.Record(name); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the record is still there: %+v, %w", record, err)
		}
		return nil
	})
}

// checkWiring checks that running members, given by rank, agree on everything that they must.
func checkWiring(s *ct.Scope, members []*corev1.Pod) {
	s.T.Helper()
	master := members[0].Status.PodIP
	if s.Env(members[0])["MUSTER_PORTS"] != "" {
		master = members[0].Status.HostIP
	}
	for rank, pod := range members {
		env := s.Env(pod)
		s.Equal("rank, size, master and port of "+pod.Name,
			[]string{env["MUSTER_RANK"], env["MUSTER_SIZE"], env["MUSTER_MASTER_ADDR"], env["MUSTER_MASTER_PORT"]},
			[]string{fmt.Sprint(rank), fmt.Sprint(len(members)), master, s.Env(members[0])["MUSTER_MASTER_PORT"]})
		for name, value := range env {
			if value == "" {
				s.T.Errorf("%s started with an empty %s", pod.Name, name)
			}
		}
	}
}
