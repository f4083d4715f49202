//go:build e2e

package operators

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/operator"
)

// A kind is an example. Each needs the GPUs of two nodes.
type kind struct {
	file      string
	operators []*operator.Operator
	pods      int
	// suffix follows the object's name in its gang's.
	suffix string
	// victim is the rank that crashes, and remade is how many pods the operator then makes again.
	victim, remade int
	// countsRestarts reports that a JobSet of the object's name has them in its status.
	countsRestarts bool
	// finish ends a run well. It is nil for a service.
	finish func(s *scope, o object, pods []*corev1.Pod)
}

func allExit(condition string) func(*scope, object, []*corev1.Pod) {
	return func(s *scope, o object, pods []*corev1.Pod) {
		s.ExitAll(pods, 0)
		s.waitCondition(o, condition)
	}
}

func firstExits(s *scope, o object, pods []*corev1.Pod) { allExit("Succeeded")(s, o, pods[:1]) }

func rayJobEnds(s *scope, o object, _ []*corev1.Pod) {
	var submitters []*corev1.Pod
	s.Eventually(func() error {
		submitters = clustertest.Where(s.Pods(), func(p *corev1.Pod) bool {
			return p.Labels["job-name"] == o.GetName() && clustertest.Running(p)
		})
		if len(submitters) == 0 {
			return errors.New("no submitter runs")
		}
		return nil
	})
	s.Equal("the submitter's gang", submitters[0].Annotations[gang.AnnotationGang], "")
	finishedRayJobs.Store(s.status(o, "jobId"), true)
	s.Exit(submitters[0], 0)
}

var kinds = []kind{
	{file: "jobset", operators: []*operator.Operator{operator.JobSet}, pods: 4, victim: 3, remade: 4, countsRestarts: true, finish: allExit("Completed")},
	{file: "leaderworkerset", operators: []*operator.Operator{operator.LeaderWorkerSet}, pods: 2, suffix: "-0", victim: 1, remade: 2},
	{file: "raycluster", operators: []*operator.Operator{operator.KubeRay}, pods: 3, victim: 2, remade: 1},
	{file: "rayjob", operators: []*operator.Operator{operator.KubeRay}, pods: 3, victim: 2, remade: 1, finish: rayJobEnds},
	{file: "pytorchjob", operators: []*operator.Operator{operator.Training}, pods: 2, victim: 1, remade: 1, finish: allExit("Succeeded")},
	{file: "mpijob", operators: []*operator.Operator{operator.MPI}, pods: 3, victim: 0, remade: 1, finish: firstExits},
	{file: "trainjob", operators: []*operator.Operator{operator.JobSet, operator.Trainer}, pods: 2, victim: 1, remade: 2, countsRestarts: true, finish: allExit("Complete")},
}

func forEachKind(t *testing.T, test func(*scope, kind)) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(k.file, func(t *testing.T) {
			s := with(t, k.operators...)
			s.WithNodes(3)
			test(s, k)
		})
	}
}

// end has a run finish, or deletes a service.
func (k kind) end(s *scope, o object) {
	s.T.Helper()
	name := o.GetName() + k.suffix
	if k.finish == nil {
		s.Delete(o)
	} else {
		k.finish(s, o, s.waitWhole(name, k.pods))
		s.WaitReason(name, gang.Succeeded, gang.ReasonCompleted)
	}
	s.WaitMembers(name, 0, clustertest.HoldsRoom)
}

func (k kind) wantRestarts(s *scope, name, want string) {
	s.T.Helper()
	if k.countsRestarts {
		s.Equal("the JobSet's restarts", s.status(s.example("jobset", name), "restarts"), want)
	}
}

func TestTwoThatCompeteRunOneAfterTheOther(t *testing.T) {
	forEachKind(t, func(s *scope, k kind) {
		first, second := s.submit(s.example(k.file, "a")), s.submit(s.example(k.file, "b"))
		s.Eventually(func() error {
			if first, second = second, first; s.NoneBound(first.GetName()+k.suffix)() == nil {
				return errors.New("neither has a node")
			}
			return nil
		})
		running, waiting := first.GetName()+k.suffix, second.GetName()+k.suffix
		for rank, pod := range s.waitWhole(running, k.pods) {
			s.Equal("the rank of "+pod.Name, clustertest.Rank(pod), rank)
		}
		s.WaitPhase(waiting, gang.Queued)
		s.Consistently(2*time.Second, s.NoneBound(waiting))
		s.wantText("get", s.muster("get"), "\n"+running+" ", "\n"+waiting+" ", fmt.Sprintf("%[1]d/%[1]d", k.pods))
		s.wantText("describe", s.muster("describe", waiting), "Queued")

		k.end(s, first)
		s.waitWhole(waiting, k.pods)
		k.end(s, second)
	})
}

func TestTheOwnerHandlesACrashInTheGangsRoom(t *testing.T) {
	forEachKind(t, func(s *scope, k kind) {
		o, name := s.submit(s.example(k.file, "a")), "a"+k.suffix
		before := s.waitWhole(name, k.pods)
		neverStarted := s.bystander()

		s.Exit(before[k.victim], 137)
		fresh := s.waitWhole(name, k.remade, before...)
		after := s.waitWhole(name, k.pods)
		if !slices.ContainsFunc(fresh, func(p *corev1.Pod) bool { return clustertest.Rank(p) == k.victim }) {
			s.T.Errorf("rank %d has no new pod", k.victim)
		}
		for rank := range after {
			s.Equal(fmt.Sprint("the node of rank ", rank), after[rank].Spec.NodeName, before[rank].Spec.NodeName)
		}
		k.wantRestarts(s, "a", "1")
		neverStarted()
		k.end(s, o)
	})
}

func TestUpdateChangesTheLimit(t *testing.T) {
	forEachKind(t, func(s *scope, k kind) {
		o, name := s.submit(s.example(k.file, "a")), "a"+k.suffix
		pods := s.waitWhole(name, k.pods)
		s.wantText("update", s.muster("update", name, "--max-runtime=4h"), "updated")
		s.WaitRecord(name, func(r *gang.Record) error {
			if limit := r.State.Policy.MaxRuntime; limit != 4*time.Hour {
				return fmt.Errorf("the limit is %s", limit)
			}
			return nil
		})
		s.Must(s.Undisturbed(pods...)())
		k.end(s, o)
	})
}

func TestAPreemptionIsSurvived(t *testing.T) {
	forEachKind(t, func(s *scope, k kind) {
		o, name := s.submit(s.example(k.file, "a")), "a"+k.suffix
		before := s.waitWhole(name, k.pods)

		s.Create(s.Gang("urgent").GPUs(8).Priority(s.PriorityClass(1000)).Job(2))
		urgent := s.WaitRunning("urgent", 2)
		s.WaitMembers(name, 0, clustertest.HoldsRoom)
		s.WaitPhase(name, gang.Queued)

		s.ExitAll(urgent, 0)
		s.waitWhole(name, k.pods, before...)
		k.wantRestarts(s, "a", "0")
		k.end(s, o)
	})
}

func TestADrainIsSurvived(t *testing.T) {
	forEachKind(t, func(s *scope, k kind) {
		o, name := s.submit(s.example(k.file, "a")), "a"+k.suffix
		before := s.waitWhole(name, k.pods)
		last := before[k.pods-1]

		node := &corev1.Node{}
		node.Name = last.Spec.NodeName
		s.Patch(node, func() { node.Spec.Unschedulable = true })
		for _, pod := range clustertest.Where(before, func(p *corev1.Pod) bool { return p.Spec.NodeName == node.Name }) {
			s.Evict(pod)
		}
		s.WaitMembers(name, k.pods, func(p *corev1.Pod) bool { return clustertest.Running(p) && p.Spec.NodeName != node.Name })
		k.end(s, o)
	})
}
