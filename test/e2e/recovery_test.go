//go:build e2e

package e2e

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/test/e2e/rig"
)

// The survivor crashes when its peer goes, which must not count as a second fault.
func jobRestarts(s *scenario) {
	t := s.trainer("train", held).start()
	t.awaitHolding(2, 0)

	s.kubectl("delete", "pod", s.pods("train")[1].Name, "--wait=false")
	t.awaitHolding(2, 1)
	t.release()
	t.awaitResult(report{World: 2, Attempt: 1, FirstStep: steps / 2, Weights: weights(steps, steps)})
}

func elasticJobShrinks(s *scenario) {
	t := s.trainer("train", size(3), key("min-size", "2"), torchrun(1), held).start()
	t.awaitHolding(3, 0)

	// The pod goes along with its slot, so that the Job's replacement has no room.
	pods := s.pods("train")
	survivors, lost := pods[:2], pods[2]
	for _, node := range rig.Nodes {
		elsewhere := func(p corev1.Pod) bool { return p.Spec.NodeName != node.Name }
		s.must(cluster.Advertise(s.Context(), node.Name, s.slot("train"), len(slices.DeleteFunc(slices.Clone(survivors), elsewhere))))
	}
	s.kubectl("delete", "pod", lost.Name, "--wait=false")

	t.awaitHolding(2, 0)
	t.release()
	t.awaitResult(report{World: 2, FirstStep: steps / 2, Weights: weights(steps, steps, steps/2)})
	for _, before := range survivors {
		if !slices.ContainsFunc(s.pods("train"), func(p corev1.Pod) bool { return p.UID == before.UID && p.Status.Phase == corev1.PodSucceeded }) {
			s.Errorf("pod %s did not carry on to the end", before.Name)
		}
	}
}
