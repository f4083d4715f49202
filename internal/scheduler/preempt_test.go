package scheduler

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/test/fixture"
)

func (s *scene) terminate(pod *corev1.Pod, grace time.Duration) {
	pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(grace)))
	s.cache.Set(pod)
}

func (s *scene) expectPreempted(name string, want bool) {
	s.Helper()
	if got := s.look(name).Preemption; (got != nil) != want {
		s.Fatalf("%s has the preemption %+v", name, got)
	}
}

func TestATerminatingPodIsExpectedToGoAtItsDeletionTime(t *testing.T) {
	for name, leave := range map[string]func(*scene){
		"unlabelled": func(s *scene) {
			s.terminate(fixture.Pod("quick", 8, "n0"), time.Minute)
			s.terminate(fixture.Pod("slow", 8, "n1"), time.Hour)
		},
		"members": func(s *scene) {
			pods, _ := s.running("old", "n0", "n1")
			s.decideOn(s.look("old"), lifecycle.Usage{Released: time.Now()})
			s.terminate(pods[0], time.Minute)
			s.terminate(pods[1], time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 3, func(s *scene) {
				leave(s)
				s.submit("g", 2, 0)
				began := time.Now()
				for _, grace := range []time.Duration{time.Minute, time.Hour} {
					if got := s.look("g").Wait.Estimate.Sub(began); got != grace {
						s.Errorf("the gang is to start after %s, want %s", got, grace)
					}
					time.Sleep(grace + 2*time.Minute)
				}
				if s.refuses("n2") {
					s.Error("a node is kept idle beside pods that are overdue")
				}
			})
		})
	}
}

func TestAVictimThatIsNeverEvictedIsNotWaitedFor(t *testing.T) {
	play(t, 2, func(s *scene) {
		s.running("a", "n0")
		s.running("b", "n1")
		s.submit("high", 1, 7)
		if got := s.look("a").Preemption; got == nil || got.Priority != 7 {
			s.Fatalf("the victim is told %+v", got)
		}
		s.decideOn(s.look("a"), lifecycle.Usage{Released: time.Now()})
		time.Sleep(time.Minute - time.Second)
		s.expectPreempted("b", false)
		time.Sleep(time.Second)
		s.expectPreempted("b", true)
	})
}

func TestAPreemptionThatHasNoEffectExpires(t *testing.T) {
	play(t, 2, func(s *scene) {
		_, usage := s.running("elastic", "n0", "n1")
		usage.Spare = 1
		s.decideOn(s.look("elastic"), usage)
		s.submit("high", 1, 1)
		s.decideOn(s.look("high"), lifecycle.Usage{})
		s.expectPreempted("elastic", true)
		time.Sleep(preemptionLife)
		s.expectPreempted("elastic", false)
	})
}

func TestAGangIsSaidToPreemptOnlyOnceItsVictimsAreConfirmed(t *testing.T) {
	play(t, 1, func(s *scene) {
		answer := make(chan queue.ID)
		s.protected = func() queue.ID { return <-answer }
		s.running("low", "n0")
		s.submit("high", 1, 1)
		answer <- "ns/low"
		time.Sleep(spareTime)
		synctest.Wait()
		s.requestPass()
		if wait := s.look("high").Wait; wait.Reason != gang.ReasonNoRoom {
			s.Errorf("during the second try it waits with %+v", wait)
		}
		if close(answer); s.look("high").Wait.Reason != gang.ReasonPreempting {
			s.Errorf("after it, with %+v", s.look("high").Wait)
		}
	})
}

func TestAChangeOfBudgetOrHealthBringsAPass(t *testing.T) {
	strict := queue.BudgetOf(&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "ns"}, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{}, UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}})
	for name, change := range map[string]func(*scene, *corev1.Pod){
		"the budget goes": func(s *scene, _ *corev1.Pod) { s.cache.SetBudgets("ns", nil) },
		"the pod is no longer ready": func(s *scene, pod *corev1.Pod) {
			pod.Status.Conditions = nil
			s.cache.Set(pod)
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 1, func(s *scene) {
				pods, _ := s.running("low", "n0")
				pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
				s.cache.Set(pods[0])
				s.cache.SetBudgets("ns", []*queue.Budget{strict})
				s.submit("high", 1, 1)
				s.expectPreempted("low", false)
				change(s, pods[0])
				s.expectPreempted("low", true)
			})
		})
	}
}
