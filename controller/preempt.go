package controller

import (
	"context"
	"fmt"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/queue"
)

// spareTime is how long a victim that could not be evicted is left out of the queue's choice.
const spareTime = 10 * time.Second

// preempt carries out a pass's evictions: all those for one gang, or none.
func (t *term) preempt(ctx context.Context, evictions []queue.Eviction) {
	byPreemptor := map[queue.ID][]queue.Eviction{}
	for _, eviction := range evictions {
		byPreemptor[eviction.For] = append(byPreemptor[eviction.For], eviction)
	}
	for preemptor, evictions := range byPreemptor {
		if protected, err := t.firstProtected(ctx, evictions); protected != "" {
			if err != nil {
				t.Log.Error(err, "Sparing a victim", "victim", protected)
			}
			t.Ledger.Spare(protected, t.Clock.Now().Add(spareTime))
			continue
		}
		for _, eviction := range evictions {
			t.Log.Info("Preempting", "gang", preemptor, "victim", eviction.Victim, "pods", len(eviction.Assignments))
			t.evict(ctx, eviction)
		}
	}
}

func (t *term) evict(ctx context.Context, eviction queue.Eviction) {
	if !t.Ledger.Condemn(eviction) {
		return
	}
	if err := each(t.Ledger.PodsOf(eviction), func(pod ledger.PodRef) error { return t.evictPod(ctx, pod, false) }); err != nil {
		t.Log.Error(err, "Sparing a victim", "victim", eviction.Victim)
		t.Ledger.Spare(eviction.Victim, t.Clock.Now().Add(spareTime))
	}
}

// budget is what a PodDisruptionBudget still allows, and to whom it applies.
type budget struct {
	allowed int32
	covers  map[types.UID]bool
}

// firstProtected names the first victim that would overdraw a disruption
// budget, or whose budgets cannot be read. The Eviction API checks one pod at a
// time, and would leave such a gang half evicted.
func (t *term) firstProtected(ctx context.Context, evictions []queue.Eviction) (queue.ID, error) {
	byNamespace := map[string][]*budget{}
	for _, eviction := range evictions {
		for _, pod := range t.Ledger.PodsOf(eviction) {
			budgets, known := byNamespace[pod.Namespace]
			if !known {
				var err error
				if budgets, err = t.budgetsIn(ctx, pod.Namespace); err != nil {
					return eviction.Victim, err
				}
				byNamespace[pod.Namespace] = budgets
			}
			for _, b := range budgets {
				if b.covers[pod.UID] {
					if b.allowed--; b.allowed < 0 {
						return eviction.Victim, nil
					}
				}
			}
		}
	}
	return "", nil
}

func (t *term) budgetsIn(ctx context.Context, namespace string) ([]*budget, error) {
	list, err := t.Client.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing disruption budgets: %w", err)
	}
	if len(list.Items) == 0 {
		return nil, nil
	}
	pods, err := t.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "status.phase=Running"})
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	var budgets []*budget
	for _, pdb := range list.Items {
		selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
		if err != nil {
			continue // The Eviction API ignores such a budget too.
		}
		b := &budget{allowed: allowance(&pdb), covers: map[types.UID]bool{}}
		for i := range pods.Items {
			b.covers[pods.Items[i].UID] = selector.Matches(labels.Set(pods.Items[i].Labels))
		}
		budgets = append(budgets, b)
	}
	return budgets, nil
}

func allowance(pdb *policyv1.PodDisruptionBudget) int32 {
	if pdb.Status.ObservedGeneration < pdb.Generation {
		return 0
	}
	return pdb.Status.DisruptionsAllowed
}
