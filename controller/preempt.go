package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/scheduler"
)

// budget is all that is kept of a PodDisruptionBudget.
type budget struct {
	metav1.ObjectMeta
	reduced *queue.Budget
}

func (c *Controller) watchBudgets() {
	var budgets store[*budget]
	update := func(changed *budget) {
		var all []*queue.Budget
		for _, b := range budgets.by(toolscache.NamespaceIndex, changed.Namespace) {
			all = append(all, b.reduced)
		}
		c.cache.SetBudgets(changed.Namespace, all)
	}
	budgets = watch(&c.watches, &policyv1.PodDisruptionBudget{}, source[*policyv1.PodDisruptionBudget, *budget]{
		client: c.Client.PolicyV1().RESTClient(), resource: "poddisruptionbudgets", set: update, remove: update,
		indexes: map[string]func(*budget) string{toolscache.NamespaceIndex: (*budget).GetNamespace},
		reduce: func(pdb *policyv1.PodDisruptionBudget) *budget {
			return &budget{cache.Identity(pdb), queue.BudgetOf(pdb)}
		},
	})
}

// FirstProtected implements scheduler.Evictor. The queue has checked the budgets, but its watch may be behind.
// The dry run finds what else would refuse a victim, such as an admission policy.
func (t *term) FirstProtected(ctx context.Context, victims []scheduler.Victim) (queue.ID, error) {
	budgets := queue.Budgets{}
	var evictions []queue.Eviction
	for _, v := range victims {
		if len(v.Pods) == 0 {
			continue
		}
		pod := v.Pods[0]
		// A passing error must not send the preemptor to a victim of higher priority.
		err := retry.OnError(retry.DefaultBackoff, func(error) bool { return ctx.Err() == nil }, func() error {
			if _, known := budgets[pod.Namespace]; !known {
				if err := t.readBudgets(ctx, pod.Namespace, budgets); err != nil {
					return err
				}
			}
			return t.evictPod(ctx, pod, v.IsGang(), nil, metav1.DryRunAll)
		})
		if err != nil {
			return v.Victim, err
		}
		evictions = append(evictions, v.Eviction)
	}
	return budgets.FirstForbidden(evictions), nil
}

func (t *term) readBudgets(ctx context.Context, namespace string, into queue.Budgets) error {
	list, err := t.Client.PolicyV1().PodDisruptionBudgets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing disruption budgets: %w", err)
	}
	into[namespace] = make([]*queue.Budget, len(list.Items))
	for i := range list.Items {
		into[namespace][i] = queue.BudgetOf(&list.Items[i])
	}
	return nil
}

// Evict implements scheduler.Evictor.
func (t *term) Evict(ctx context.Context, pod cache.PodRef, by lifecycle.Preemption) error {
	if err := t.evictPod(ctx, pod, false, nil); err != nil {
		return err
	}
	subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	t.events.send(subject, corev1.EventTypeWarning, string(gang.ReasonPreempted), by.Message())
	return nil
}

// announceShrinking tells an elastic gang, once, why it loses members. Its record does not, because it goes on running.
func (u *reconciliation) announceShrinking(rec *gang.Record) {
	p := u.state.Preemption
	if p != nil && p != u.preemption && len(p.Ranks) > 0 && rec != nil {
		for _, subject := range subjectsOf(u.state, rec) {
			u.events.send(subject, corev1.EventTypeWarning, string(gang.ReasonPreempted), p.Message())
		}
	}
	u.preemption = p
}
