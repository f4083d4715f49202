package core

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func parallelism(n int32) func(*batchv1.Job) {
	return func(j *batchv1.Job) { j.Spec.Parallelism = &n }
}

func TestEachRunOfASweepIsAGang(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(6)
	s.Create(s.Gang("sweep").GPUs(8).Set("size", "2").Job(6, parallelism(4)))
	first, second := s.WaitRunning("sweep-0", 2), s.WaitRunning("sweep-1", 2)
	for rank, pod := range second {
		env := s.Env(pod)
		s.Equal(pod.Name, []string{env["MUSTER_GROUP"], env["RANK"], env["WORLD_SIZE"], env["MASTER_ADDR"]},
			[]string{"1", strconv.Itoa(rank), "2", second[0].Status.PodIP})
	}
	s.Equal("the pods of the third run", len(s.Members("sweep-2")), 0)

	s.Exit(second[1], 1)
	s.WaitRecord("sweep-1", func(r *gang.Record) error {
		if r.Attempt != 1 || r.Phase != gang.Running {
			return fmt.Errorf("it is in attempt %d", r.Attempt)
		}
		return nil
	})
	s.ExitAll(s.WaitRunning("sweep-1", 2), 0)
	s.WaitPhase("sweep-1", gang.Succeeded)
	s.ExitAll(s.WaitRunning("sweep-2", 2), 0)
	s.Must(s.Undisturbed(first...)())
	s.ExitAll(first, 0)
	s.Equal("the completed indexes", s.WaitJob("sweep", batchv1.JobComplete).Status.CompletedIndexes, "0-5")
}

func TestAFailedRunStopsNoOtherAndFailsTheSweepInTheEnd(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(4)
	s.Create(s.Gang("sweep").GPUs(8).Set("size", "2").Set("max-restarts", "0").Job(6, parallelism(4)))
	other := s.WaitRunning("sweep-1", 2)
	s.Exit(s.WaitRunning("sweep-0", 2)[0], 1)
	s.WaitPhase("sweep-0", gang.Failed)
	s.ExitAll(s.WaitRunning("sweep-2", 2), 0)
	s.WaitPhase("sweep-2", gang.Succeeded)
	s.Consistently(time.Second, s.Undisturbed(other...))
	s.ExitAll(other, 0)

	status := s.WaitJob("sweep", batchv1.JobFailed).Status
	s.Equal("the completed and the failed indexes", []string{status.CompletedIndexes, *status.FailedIndexes}, []string{"2-5", "0,1"})
	s.WaitPhase("sweep-1", gang.Succeeded)
	s.WaitReason("sweep-0", gang.Failed, "", "rank 0")
}

func TestRunsThatEndTogetherAreAllCounted(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(2)
	s.Create(s.Gang("sweep").GPUs(1).Set("size", "2").Command("true").Job(24, parallelism(12)))
	s.Equal("the successes", s.WaitJob("sweep", batchv1.JobComplete).Status.Succeeded, int32(24))
	for group := range 12 {
		s.Equal(fmt.Sprint("the attempt of run ", group), s.WaitPhase(fmt.Sprint("sweep-", group), gang.Succeeded).Attempt, 0)
	}
}

func TestEachGroupOfAStatefulSetIsAGang(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(6)
	set := s.Gang("serve").GPUs(8).Set("size", "2").StatefulSet(4)
	s.Create(set)
	first, second := s.WaitRunning("serve-0", 2), s.WaitRunning("serve-1", 2)

	s.Delete(second[0])
	s.WaitMembers("serve-1", 2, func(p *corev1.Pod) bool {
		return clustertest.Running(p) && p.UID != second[0].UID && p.UID != second[1].UID
	})
	s.Patch(set, func() { set.Spec.Replicas = new(int32(6)) })
	s.WaitRunning("serve-2", 2)
	s.Patch(set, func() { set.Spec.Replicas = new(int32(2)) })
	s.Create(s.Gang("next").GPUs(8).Job(4))
	s.WaitRunning("next", 4)
	s.Must(s.Undisturbed(first...)())
}

// A second replica must not cost the first its pods.
func TestAStatefulSetGrowsFromOneGangToTwo(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(4)
	set := s.Gang("serve").GPUs(8).Set("size", "2").StatefulSet(2)
	s.Create(set)
	first := s.WaitRunning("serve", 2)
	s.Patch(set, func() { set.Spec.Replicas = new(int32(4)) })
	s.WaitRunning("serve-1", 2)
	s.Consistently(time.Second, s.Undisturbed(first...))

	s.Delete(first[1])
	s.WaitRunning("serve-0", 2)
}
