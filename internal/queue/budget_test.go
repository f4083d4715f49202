package queue_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/queue"
)

// protect adds a budget named after the pods that it selects.
func (w *world) protect(app string, healthy, allowed int, edits ...func(*policyv1.PodDisruptionBudget)) {
	pdb := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selecting(app)},
		Status:     policyv1.PodDisruptionBudgetStatus{CurrentHealthy: int32(healthy), DesiredHealthy: int32(healthy - allowed), DisruptionsAllowed: int32(max(allowed, 0))},
	}
	for _, edit := range edits {
		edit(pdb)
	}
	w.budgets = queue.Budgets{"team": append(w.budgets["team"], queue.BudgetOf(pdb))}
}

func TestBudgetsAreCheckedAsTheAPIServerDoes(t *testing.T) {
	type pdb = policyv1.PodDisruptionBudget
	both := func(h queue.Health) map[types.UID]queue.Health { return map[types.UID]queue.Health{"x-0": h, "x-1": h} }
	for name, tc := range map[string]struct {
		// arrange protects a gang of two pods.
		arrange func(*world, *queue.Holder)
		evicted bool
	}{
		"a budget that lets both go":    {func(w *world, _ *queue.Holder) { w.protect("x", 2, 2) }, true},
		"one that would leave half":     {func(w *world, _ *queue.Holder) { w.protect("x", 2, 1) }, false},
		"one for other pods":            {func(w *world, _ *queue.Holder) { w.protect("y", 2, 0) }, true},
		"two budgets, however generous": {func(w *world, _ *queue.Holder) { w.protect("x", 2, 2); w.protect("x", 2, 2) }, false},
		"a stale status":                {func(w *world, _ *queue.Holder) { w.protect("x", 2, 2, func(b *pdb) { b.Generation++ }) }, false},
		"no selector selects nothing":   {func(w *world, _ *queue.Holder) { w.protect("x", 2, 0, func(b *pdb) { b.Spec.Selector = nil }) }, true},
		"an empty one, everything":      {func(w *world, _ *queue.Holder) { w.protect("x", 2, 0, func(b *pdb) { b.Spec.Selector.Reset() }) }, false},
		"pending pods, even under two": {func(w *world, h *queue.Holder) {
			h.Unhealthy = both(queue.Pending)
			w.protect("x", 0, -2)
			w.protect("x", 0, -2)
		}, true},
		"unready pods of a broken one":   {func(w *world, h *queue.Holder) { h.Unhealthy = both(queue.Unready); w.protect("x", 0, -2) }, false},
		"unready pods of one that holds": {func(w *world, h *queue.Holder) { h.Unhealthy = both(queue.Unready); w.protect("x", 1, 0) }, true},
		"unready pods, with AlwaysAllow": {func(w *world, h *queue.Holder) {
			h.Unhealthy = both(queue.Unready)
			w.protect("x", 0, -2, func(b *pdb) { b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) })
		}, true},
		"but not ready ones": {func(w *world, _ *queue.Holder) {
			w.protect("x", 2, 0, func(b *pdb) { b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) })
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a")
			tc.arrange(w, are(w.run("x", 0, 4, "a", "a"), "x"))
			w.submit("urgent", 0, 1, 8).Priority = 10
			result := w.pass()
			blamed := strings.HasSuffix(result.Waits[0].Message, "but PodDisruptionBudget x protects them")
			if evicted := len(result.Evictions) > 0; evicted != tc.evicted || blamed == evicted {
				t.Errorf("evicted: %v, want %v; the preemptor is told %q", evicted, tc.evicted, result.Waits[0].Message)
			}
		})
	}
}

func TestPreemptorsShareABudget(t *testing.T) {
	w := newWorld("a", "b")
	x := are(w.run("x", 0, 8, "a"), "web")
	are(w.run("y", 0, 8, "b"), "web")
	w.protect("web", 2, 1)
	for _, id := range []queue.ID{"first", "second", "third"} {
		w.submit(id, 0, 1, 8).Priority = 10
	}
	w.waiting[2].Namespace = "guests"
	w.expect(t, "x is evicted from a for first", "first: Preempting, keeps a", "second: NoRoom", "third: NoRoom")

	// The budget's status has yet to show the first eviction.
	x.Leaving = true
	result := w.expect(t, "first: Preempting, keeps a", "second: NoRoom", "third: NoRoom")
	if got := result.Waits[2].Message; !strings.Contains(got, "a PodDisruptionBudget of another namespace") {
		t.Errorf("another tenant is told %q", got)
	}
}

func TestEvictionsAreCheckedAgainstNewerBudgets(t *testing.T) {
	for allowed, want := range []queue.ID{"x", "y", "y", ""} {
		w := newWorld("a")
		are(w.run("x", 0, 1, "a"), "web")
		are(w.run("y", 0, 1, "a", "a"), "web")
		w.submit("urgent", 0, 1, 8).Priority = 10
		evictions := w.pass().Evictions
		slices.SortFunc(evictions, func(a, b queue.Eviction) int { return cmp.Compare(a.Victim, b.Victim) })
		w.protect("web", 3, allowed)
		if got := w.budgets.FirstForbidden(evictions); got != want {
			t.Errorf("with %d of 3 pods allowed to go, %q is protected, want %q", allowed, got, want)
		}
	}
}

func TestAnElasticGangShrinksWithinItsBudget(t *testing.T) {
	w := newWorld("a", "b", "c", "d")
	are(w.run("x", 0, 8, "a", "b", "c"), "x").Spare = 2
	w.run("dearer", 0, 8, "d").Priority = 5
	w.protect("x", 3, 1)
	w.submit("urgent", 0, 2, 8).Priority = 10
	w.expect(t, "dearer is evicted from d for urgent", "x shrinks by c for urgent", "urgent: Preempting, keeps c d")
}
