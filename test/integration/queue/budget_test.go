package queue_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

// protect creates a budget for the pods of an app, and waits until it counts so many of them as healthy.
func (s scene) protect(app string, minAvailable, healthy int32) *policyv1.PodDisruptionBudget {
	s.T.Helper()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, GenerateName: app + "-"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(minAvailable)), Selector: named(app)},
	}
	s.Create(budget)
	s.Eventually(func() error {
		if s.Refresh(budget); budget.Status.ObservedGeneration == 0 || budget.Status.CurrentHealthy != healthy {
			return fmt.Errorf("the budget has the status %+v", budget.Status)
		}
		return nil
	})
	return budget
}

// expectNoPreemption fails if some pods are disturbed, or if either side has been told of a preemption.
func (s scene) expectNoPreemption(pods []*corev1.Pod) {
	s.T.Helper()
	s.Consistently(aWhile, s.Undisturbed(pods...))
	s.Equal("events", len(s.Events(gang.ReasonPreempting))+len(s.Events(gang.ReasonPreempted)), 0)
}

func TestAPreemptorWaitsForABudget(t *testing.T) {
	t.Parallel()
	// Each case has a gang of two, and gives the change that lets it go.
	for name, arrange := range map[string]func(scene, []*corev1.Pod) (relent func()){
		"that would leave half a gang": func(s scene, _ []*corev1.Pod) func() {
			budget := s.protect("low", 1, 2)
			return func() { s.Patch(budget, func() { budget.Spec.MinAvailable.IntVal = 0 }) }
		},
		"that is one of two": func(s scene, _ []*corev1.Pod) func() {
			s.protect("low", 0, 2)
			second := s.protect("low", 0, 2)
			return func() { s.Delete(second) }
		},
		"that keeps unready pods until it says AlwaysAllow": func(s scene, pods []*corev1.Pod) func() {
			for _, pod := range pods {
				s.Must(s.Objects.Status().Patch(s.T.Context(), pod, client.RawPatch("application/strategic-merge-patch+json",
					[]byte(`{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`))))
			}
			budget := s.protect("low", 2, 0)
			return func() { s.Patch(budget, func() { budget.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) }) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t, 1)
			low := s.Run(s.Gang("low").GPUs(4), 2)
			relent := arrange(s, low)
			s.Enqueue(s.urgent(), 1, gang.ReasonNoRoom, "PodDisruptionBudget low-")
			s.expectNoPreemption(low)
			relent()
			s.WaitRunning("urgent", 1)
		})
	}
}

func TestABudgetSendsThePreemptorToAnotherVictim(t *testing.T) {
	s := parallel(t, 2)
	s.Run(s.Gang("dearer").GPUs(8).Priority(s.PriorityClass(50)), 1)
	guarded := s.Run(s.Gang("guarded").GPUs(4), 2)
	s.protect("guarded", 2, 2)
	s.expectOn(s.Run(s.urgent(), 1), "n-0")
	s.Must(s.Undisturbed(guarded...)())
}

func TestTwoPreemptorsDoNotOverdrawABudget(t *testing.T) {
	s := parallel(t, 2)
	for _, name := range []string{"a", "b"} {
		s.Run(s.Gang(name).GPUs(8).Label(cluster.AppLabel, "web"), 1)
	}
	budget := s.protect("web", 2, 2)
	s.Enqueue(s.urgent().Name("first"), 1, gang.ReasonNoRoom, "PodDisruptionBudget")
	s.Enqueue(s.urgent().Name("second"), 1, gang.ReasonNoRoom, "PodDisruptionBudget")

	// One change lets both try in the same pass.
	s.Patch(budget, func() { budget.Spec.MinAvailable.IntVal = 1 })
	s.WaitRunning("first", 1)
	s.WaitReason("second", gang.Queued, gang.ReasonNoRoom, "PodDisruptionBudget")
	s.WaitPhase("b", gang.Queued)
	s.Equal("the other victim's attempt", s.WaitPhase("a", gang.Running).Attempt, 0)
}

func TestAGangThatCannotBeEvictedIsNotTakenDown(t *testing.T) {
	s := parallel(t, 1)
	low := s.Run(s.Gang("low").GPUs(4), 2)
	s.Inject(faults.Rule{Match: faults.Request{Resource: "pods/eviction"}, Code: http.StatusForbidden})
	s.Enqueue(s.urgent(), 1, gang.ReasonNoRoom)
	s.expectNoPreemption(low)
}

func TestABudgetHoldsBeforeItsWatchShowsIt(t *testing.T) {
	s := serial(t, 1)
	low := s.Run(s.Gang("low").GPUs(4), 2)
	lag := s.Muster.API.Inject(faults.Rule{Match: faults.Request{Verb: "watch", Resource: "poddisruptionbudgets"}, Lag: time.Minute})
	defer lag.Lift()
	s.protect("low", 1, 2)
	s.Enqueue(s.urgent(), 1, gang.ReasonNoRoom)
	s.expectNoPreemption(low)
}

func TestAHalfEvictedGangIsNotDeletedDespiteItsBudget(t *testing.T) {
	s := serial(t, 2)
	low := s.Run(s.Gang("low").GPUs(4), 2)
	s.Run(s.Gang("dearer").GPUs(8).Priority(s.PriorityClass(50)), 1)
	second := s.Inject(faults.Rule{Match: faults.Request{Resource: "pods/eviction", Name: low[1].Name}, Hold: true})
	s.Enqueue(s.urgent(), 1, gang.ReasonPreempting)
	s.WaitHits(second, 1)
	budget := s.protect("low", 1, 1)
	second.Lift()

	s.Muster.Advance(time.Hour)
	s.WaitReason("low", gang.Restarting, gang.ReasonPreempted, "PodDisruptionBudget")
	s.expectOn(s.WaitRunning("urgent", 1), "n-1")
	s.Consistently(aWhile, s.Undisturbed(low[1]))

	s.Delete(budget)
	s.Muster.Advance(time.Minute)
	s.WaitMembers("low", 2, func(pod *corev1.Pod) bool { return pod.UID != low[1].UID && !clustertest.Ended(pod) })
}
