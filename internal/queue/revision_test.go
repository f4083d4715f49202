package queue_test

import (
	"testing"

	"github.com/muster/muster/internal/queue"
)

func TestARevisionReplacesItsPredecessor(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(w *world, next *queue.Waiter)
		want    []string
	}{
		"not while there is room": {func(*world, *queue.Waiter) {}, []string{"next starts on b c"}},
		"if it then starts":       {func(w *world, _ *queue.Waiter) { w.run("other", 0, 8, "b") }, []string{"old is evicted from a a for next", "next: Preempting, keeps a c"}},
		"not in vain":             {func(w *world, _ *queue.Waiter) { w.run("other", 0, 8, "b", "c").Service = true }, []string{"next: NoRoom"}},
		"before a lower priority": {
			func(w *world, _ *queue.Waiter) { w.run("other", 0, 8, "b").Priority = -1 }, []string{"old is evicted from a a for next", "next: Preempting, keeps a c"},
		},
		"together with a lower priority": {
			func(w *world, _ *queue.Waiter) {
				w.run("other", 0, 8, "b").Priority, w.run("peer", 0, 8, "c").Priority = -1, 0
			},
			[]string{"old is evicted from a a for next", "other is evicted from b for next", "next: Preempting, keeps a b"},
		},
		"even if it never preempts": {
			func(w *world, next *queue.Waiter) { w.run("other", 0, 8, "b").Priority, next.NeverPreempts = -1, true },
			[]string{"old is evicted from a a for next", "next: Preempting, keeps a c"},
		},
		"only once": {func(w *world, next *queue.Waiter) { w.run("other", 0, 8, "b").Service, next.HasEvicted = true, true }, []string{"next: NoRoom"}},
		"under a cap that cannot hold both": {
			func(w *world, _ *queue.Waiter) { w.cap(t, "team:nvidia.com/gpu=16") }, []string{"old is evicted from a a for next", "next: Preempting, keeps a b"},
		},
		"also once it is charged ahead of others": {
			func(w *world, next *queue.Waiter) {
				w.cap(t, "team:nvidia.com/gpu=24")
				w.run("job", hour, 8, "b")
				next.Since = next.Since.Add(-w.Patience)
			},
			[]string{"old is evicted from a a for next", "next: Preempting, keeps a c"},
		},
		"not under a cap that cannot hold it alone": {func(w *world, _ *queue.Waiter) { w.cap(t, "team:nvidia.com/gpu=15") }, []string{"next: NamespaceCap"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a", "b", "c")
			w.run("old", 0, 4, "a", "a").Service = true
			next := w.submit("next", 0, 2, 8)
			next.Replaces = []queue.ID{"old"}
			c.arrange(w, next)
			w.expect(t, c.want...)
		})
	}
}
