package queue_test

import (
	"errors"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

func (s scene) urgent() cluster.PodBuilder {
	return s.Gang("urgent").GPUs(8).Priority(s.PriorityClass(100))
}

// linger keeps a pod terminating until the result is called.
func (s scene) linger(pod *corev1.Pod) (release func()) {
	const finalizer = "example.com/linger"
	s.Patch(pod, func() { pod.Finalizers = append(pod.Finalizers, finalizer) })
	return func() {
		s.Patch(pod, func() {
			pod.Finalizers = slices.DeleteFunc(pod.Finalizers, func(f string) bool { return f == finalizer })
		})
	}
}

func TestVictimsAreEvictedWholeAndRequeued(t *testing.T) {
	s := parallel(t, 3)
	spared := s.Run(s.Gang("dearer").GPUs(8).Priority(s.PriorityClass(50)), 1)
	victims := s.Run(s.Gang("wide").GPUs(8).Set("max-restarts", "0"), 2)
	release := s.linger(victims[1])

	urgent := s.Run(s.urgent(), 1)
	if !slices.ContainsFunc(s.WaitPod(victims[1].Name, clustertest.Ended).Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	}) {
		t.Error("the victim did not go through the Eviction API")
	}
	release()
	s.WaitEvent(gang.ReasonPreempted, "a gang of priority 100 needs the room")
	s.WaitReason("wide", gang.Queued, gang.ReasonNoRoom)
	s.Must(s.Undisturbed(spared...)())

	s.ExitAll(urgent, 0)
	s.WaitRunning("wide", 2)
	if r := s.WaitPhase("wide", gang.Running); r.Restarts != 0 {
		t.Errorf("being preempted spent %d restarts", r.Restarts)
	}
}

func TestTwoLowGangsGoBeforeAHighOne(t *testing.T) {
	s := parallel(t, 4)
	s.Run(s.Gang("low-a").GPUs(8), 1)
	s.Run(s.Gang("low-b").GPUs(8), 1)
	high := s.Run(s.Gang("high").GPUs(8).Priority(s.PriorityClass(50)), 2)
	s.expectOn(s.Run(s.urgent(), 2), "n-0 n-1")
	s.Must(s.Undisturbed(high...)())
}

func TestRoomIsHeldWhileVictimsTerminate(t *testing.T) {
	inBoth(t, 3, func(s scene) {
		spared := s.Run(s.Gang("spared").GPUs(8).Priority(s.PriorityClass(50)), 1)
		slow := s.Run(s.Gang("slow").GPUs(8).IgnoreSIGTERM(longGrace), 1)
		s.WaitLogged(slow[0])

		s.Enqueue(s.urgent(), 2, gang.ReasonPreempting)
		s.Enqueue(s.Gang("opportunist").GPUs(1).Set("max-runtime", "1m"), 1, gang.ReasonBehindOthers)
		s.turnAway("ordinary")
		s.WaitPod(slow[0].Name, clustertest.Stopping)
		s.Exit(slow[0], 143)
		s.expectOn(s.WaitRunning("urgent", 2), "n-1 n-2")
		s.Must(s.Undisturbed(spared...)())
	})
}

func TestNobodyIsEvicted(t *testing.T) {
	t.Parallel()
	// Each case has two nodes, a gang of low priority on the first, and a preemptor that needs both.
	for name, arrange := range map[string]func(s scene) cluster.PodBuilder{
		"in vain": func(s scene) cluster.PodBuilder {
			s.Run(s.Gang("equal").GPUs(8).Priority(s.PriorityClass(100)), 1)
			return s.urgent()
		},
		"unlabelled": func(s scene) cluster.PodBuilder {
			s.Create(s.Pod("notebook").GPUs(8).Pod())
			s.WaitPod("notebook", clustertest.Running)
			return s.urgent()
		},
		"policy Never": func(s scene) cluster.PodBuilder {
			s.Create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}, Value: 100, PreemptionPolicy: ptr.To(corev1.PreemptNever)})
			s.Eventually(func() error {
				return s.Objects.Create(s.T.Context(), s.Pod("probe").Priority(s.Namespace).Pod(), client.DryRunAll)
			})
			return s.urgent().Priority(s.Namespace)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t, 2)
			s.Run(s.Gang("low").GPUs(4), 2)
			preemptor := arrange(s)
			running := clustertest.Where(s.Pods(), clustertest.Running)
			s.Enqueue(preemptor, 2, gang.ReasonNoRoom)
			s.Consistently(aWhile, s.Undisturbed(running...))
		})
	}
}

// The flag changes what is installed, so the test has a cluster of its own.
func TestUnlabelledPodsAreEvictedIfTheOperatorAllowsIt(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{Flags: []string{"--preempt-unlabelled"}, ManifestFlags: []string{"--set", "preemptUnlabelled=true"}})
	s := scene{clustertest.NewScope(t, c).WithNodes(1)}
	s.Create(s.Pod("notebook").GPUs(8).Pod())
	s.WaitPod("notebook", clustertest.Running)
	s.Run(s.urgent(), 1)
	s.WaitEvent(gang.ReasonPreempted, "a gang of priority 100")
}

func TestAnElasticGangShrinksBeforeItIsPreempted(t *testing.T) {
	s := parallel(t, 3)
	elastic := s.Run(s.Gang("elastic").GPUs(8).Set("min-size", "2"), 3)
	s.expectOn(s.Run(s.urgent(), 1), "n-2")
	s.Must(s.Undisturbed(elastic[:2]...)())
	s.WaitEvent(gang.ReasonPreempted, "a gang of priority 100 needs the room of 1 of its members")
}

func TestAFinishedRankDoesNotMakeAGangImmune(t *testing.T) {
	s := parallel(t, 2)
	low := s.Run(s.Gang("low").GPUs(8), 2)
	s.Exit(low[1], 0)
	s.WaitRecord("low", func(r *gang.Record) error {
		if len(r.State.Done) == 0 {
			return errors.New("no rank is done")
		}
		return nil
	})
	s.ExitAll(s.Run(s.urgent(), 2), 0)
	s.ExitAll(s.WaitRunning("low", 2), 0)
	s.WaitJob("low", batchv1.JobComplete)
}
