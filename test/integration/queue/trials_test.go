package queue_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// TestTrials has the two cases that gang schedulers tend to fail, in both ways of registering.
func TestTrials(t *testing.T) {
	t.Parallel()
	t.Run("fragments", func(t *testing.T) { inBoth(t, 4, smallJobsLeaveWholeNodes) })
	t.Run("stream", func(t *testing.T) { inBoth(t, 2, aStreamDoesNotPass) })
}

func smallJobsLeaveWholeNodes(s scene) {
	var small []*corev1.Pod
	for i := range 4 {
		small = append(small, s.Run(s.Gang(fmt.Sprint("small-", i)).GPUs(1), 1)...)
	}
	s.expectOn(small, "n-0 n-0 n-0 n-0")
	s.expectOn(s.Run(s.Gang("large").GPUs(8), 3), "n-1 n-2 n-3")
}

func aStreamDoesNotPass(s scene) {
	first := s.Run(s.Gang("first").GPUs(1), 1)
	s.Enqueue(s.Gang("large").GPUs(8), 2, gang.ReasonNoRoom, "1 of 2 pods fit: short of 8 nvidia.com/gpu")
	const stream = 3
	for i := range stream {
		s.Enqueue(s.Gang(fmt.Sprint("small-", i)).GPUs(1), 1, gang.ReasonBehindOthers)
	}
	s.ExitAll(first, 0)
	s.ExitAll(s.WaitRunning("large", 2), 0)
	for i := range stream {
		s.WaitRunning(fmt.Sprint("small-", i), 1)
	}
}
