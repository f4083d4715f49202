package controller

import (
	"context"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/scheduler"
)

// Evict implements scheduler.Evictor.
func (t *term) Evict(ctx context.Context, pod cache.PodRef) error { return t.evictPod(ctx, pod, false) }

// budget is what a PodDisruptionBudget still allows, and to whom it applies.
type budget struct {
	allowed int32
	covers  map[types.UID]bool
}

// FirstProtected implements scheduler.Evictor. The Eviction API checks
// one pod at a time, and would leave such a gang half evicted.
func (t *term) FirstProtected(ctx context.Context, victims []scheduler.Victim) (queue.ID, error) {
	byNamespace := map[string][]*budget{}
	for _, victim := range victims {
		for _, pod := range victim.Pods {
			budgets, known := byNamespace[pod.Namespace]
			if !known {
				var err error
				if budgets, err = t.budgetsIn(ctx, pod.Namespace); err != nil {
					return victim.Victim, err
				}
				byNamespace[pod.Namespace] = budgets
			}
			for _, b := range budgets {
				if b.covers[pod.UID] {
					if b.allowed--; b.allowed < 0 {
						return victim.Victim, nil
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
