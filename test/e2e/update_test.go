//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/manifests"
)

// TestRollingUpdate replaces both replicas behind a real Service. No admission
// fails meanwhile, and the new leader takes over one gang that runs and one that waits.
func TestRollingUpdate(t *testing.T) {
	install(t, clusterScheduler)
	s := newScenario(t)
	running := s.trainer("running", everyScarceGPU, held, shell("until [ -e $HOLD ]; do sleep 0.5; done")).start()
	s.awaitPhase("running", gang.Running)
	s.trainer("waiting", everyScarceGPU, shell("true")).start()
	s.awaitPhase("waiting", gang.Queued)

	old := s.replicas("muster")
	s.kubectl("--namespace", manifests.DefaultNamespace, "rollout", "restart", "deployment/muster")
	s.await("the old replicas to be gone", func() error {
		s.must(admit())
		for _, pod := range s.replicas("muster") {
			if slices.ContainsFunc(old, func(p corev1.Pod) bool { return p.UID == pod.UID }) {
				return fmt.Errorf("%s is left", pod.Name)
			}
		}
		return nil
	})
	s.awaitReplicas("muster", 2)

	running.release()
	s.awaitSuccess("running", 0, "running")
	s.awaitSuccess("waiting", 0, "waiting")
}
