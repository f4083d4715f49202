// Package admission tests wiring, workloads and the webhooks on a real control plane.
package admission

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// clusterDomain is not the default, so that a name shows where its domain came from.
const clusterDomain = "example.test"

func TestMain(m *testing.M) {
	clustertest.Main(m, cluster.Options{Flags: []string{"--cluster-domain=" + clusterDomain}})
}

// expectEnv compares what a pod's first container started with to NAME=value pairs.
func expectEnv(s *clustertest.Scope, pod *corev1.Pod, pairs ...string) {
	s.T.Helper()
	env := s.Env(pod)
	for _, pair := range pairs {
		if name, want, _ := strings.Cut(pair, "="); env[name] != want {
			s.T.Errorf("pod %s: %s is %q, want %q", pod.Name, name, env[name], want)
		}
	}
}

// expectGang waits for a gang to run, and checks that its members have each rank once and agree on the rest.
func expectGang(s *clustertest.Scope, name string, size int) []*corev1.Pod {
	s.T.Helper()
	pods := s.WaitRunning(name, size)
	master := s.Env(pods[0])
	for rank, pod := range pods {
		expectEnv(s, pod, "MUSTER_GANG="+name, fmt.Sprint("MUSTER_RANK=", rank), fmt.Sprint("MUSTER_SIZE=", size), "MUSTER_RUN="+master["MUSTER_RUN"],
			"MUSTER_MASTER_ADDR="+master["MUSTER_MASTER_ADDR"], "MUSTER_MASTER_PORT="+master["MUSTER_MASTER_PORT"])
		for name, value := range s.Env(pod) {
			if value == "" || strings.Contains(value, "$(") {
				s.T.Errorf("pod %s started with %s=%q", pod.Name, name, value)
			}
		}
	}
	return pods
}
