package queue_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// TestTrials has the two cases that gang schedulers tend to fail, in both ways of registering.
// Its second cluster also serves the one flag that changes what is installed.
func TestTrials(t *testing.T) {
	t.Parallel()
	bundled := clustertest.Start(t, cluster.Options{
		Bundled: true, Flags: []string{"--preempt-unlabelled"}, ManifestFlags: []string{"--set", "preemptUnlabelled=true"},
	})
	t.Run("preempt unlabelled", func(t *testing.T) {
		t.Parallel()
		unlabelledPodsAreEvicted(scene{clustertest.NewScope(t, bundled).WithNodes(1)})
	})
	for name, c := range map[string]*cluster.Cluster{"shared": clustertest.Shared(t), "bundled": bundled} {
		t.Run(name+" fragments", func(t *testing.T) {
			t.Parallel()
			smallJobsLeaveWholeNodes(scene{clustertest.NewScope(t, c).WithNodes(4)})
		})
		t.Run(name+" stream", func(t *testing.T) {
			t.Parallel()
			aStreamDoesNotPass(scene{clustertest.NewScope(t, c).WithNodes(2)})
		})
	}
}

func smallJobsLeaveWholeNodes(s scene) {
	var small []*corev1.Pod
	for i := range 4 {
		small = append(small, s.run(s.Gang(fmt.Sprint("small-", i)).GPUs(1), 1)...)
	}
	s.expectOn(small, "n-0 n-0 n-0 n-0")
	s.expectOn(s.run(s.Gang("large").GPUs(8), 3), "n-1 n-2 n-3")
}

func aStreamDoesNotPass(s scene) {
	first := s.run(s.Gang("first").GPUs(1), 1)
	s.enqueue(s.Gang("large").GPUs(8), 2, gang.ReasonNoRoom, "1 of 2 pods fit: short of 8 nvidia.com/gpu")
	const stream = 3
	for i := range stream {
		s.enqueue(s.Gang(fmt.Sprint("small-", i)).GPUs(1), 1, gang.ReasonBehindOthers)
	}
	s.ExitAll(first, 0)
	s.ExitAll(s.WaitRunning("large", 2), 0)
	for i := range stream {
		s.WaitRunning(fmt.Sprint("small-", i), 1)
	}
}
