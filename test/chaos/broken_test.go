package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/gang"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

// halfPossible submits a gang of two that Muster plans, but for whose second member kube-scheduler finds no node.
func halfPossible(t *testing.T, prepare func(*ct.Scope)) (*ct.Scope, func() Verdict) {
	s := ct.Parallel(t)
	observer := Observe(t.Context(), s.Client, s.Namespace)
	s.AddNodes(s.Node("n").Nodes(2)...)
	prepare(s)
	pods := s.Gang("half").Label(LabelWorkload, "half").Label(LabelSize, "2").GPUs(8).Pods(2)
	refused := pods[1].Name
	t.Cleanup(s.Muster.Extender.Intercept(func(_ context.Context, call faults.Call) []byte {
		if call.Verb != faults.Filter || call.Namespace != s.Namespace || call.Pod != refused {
			return nil
		}
		return []byte(`{"NodeNames": []}`)
	}))
	s.CreatePods(pods...)
	s.Eventually(func() error {
		if !observer.everSaw("half") {
			return errors.New("the observer has seen no pod")
		}
		return nil
	})
	return s, func() Verdict { return Judge(observer.History(), Limits{PartlyBound: 2 * time.Second}) }
}

func TestObserverAcceptsTheBarrier(t *testing.T) {
	s, judge := halfPossible(t, func(*ct.Scope) {})
	s.WaitReason("half", gang.Queued, gang.ReasonSchedulerRefused)
	if verdict := judge(); len(verdict.Violations) > 0 || verdict.Attempts > 0 {
		t.Errorf("%d attempts, and the violations %v", verdict.Attempts, verdict.Violations)
	}
}

func TestObserverCatchesABrokenBarrier(t *testing.T) {
	s, judge := halfPossible(t, func(s *ct.Scope) { t.Cleanup(s.Muster.Extender.Intercept(bindAtOnce(s))) })
	s.Eventually(func() error {
		verdict := judge()
		if !slices.Contains(broken(verdict), WholeOrNothing) {
			return fmt.Errorf("the violations are %v", verdict.Violations)
		}
		t.Log(verdict.Violations)
		return nil
	})
}

// bindAtOnce answers the scope's bind calls in Muster's place, with no wait for the rest of the gang.
func bindAtOnce(s *ct.Scope) faults.Hook {
	return func(ctx context.Context, call faults.Call) []byte {
		if call.Verb != faults.Bind || call.Namespace != s.Namespace {
			return nil
		}
		var result extenderv1.ExtenderBindingResult
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: call.Pod}, Target: corev1.ObjectReference{Kind: "Node", Name: call.Nodes[0]}}
		if err := s.Client.CoreV1().Pods(s.Namespace).Bind(ctx, binding, metav1.CreateOptions{}); err != nil {
			result.Error = err.Error()
		}
		reply, _ := json.Marshal(result) // It is one string.
		return reply
	}
}
