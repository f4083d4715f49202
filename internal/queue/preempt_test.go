package queue_test

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/queue"
)

func TestVictims(t *testing.T) {
	for name, tc := range map[string]struct {
		// arrange fills the nodes a and b, for a waiter of priority 10 with one pod of 8 GPUs.
		arrange func(*world, *queue.Waiter)
		want    []string
	}{
		"two of a low priority rather than one of a higher": {
			func(w *world, _ *queue.Waiter) {
				w.run("x", 0, 4, "a")
				w.run("y", 0, 4, "a")
				w.run("z", 0, 8, "b").Priority = 5
			},
			[]string{"x is evicted from a for urgent", "y is evicted from a for urgent", "urgent: Preempting, keeps a"},
		},
		"two young ones rather than one that has run for long": {
			func(w *world, _ *queue.Waiter) {
				w.run("x", 0, 4, "a")
				w.run("y", 0, 4, "a")
				w.run("z", 0, 8, "b").Started = noon.Add(-hour)
			},
			[]string{"x is evicted from a for urgent", "y is evicted from a for urgent", "urgent: Preempting, keeps a"},
		},
		"a gang of a low priority rather than members of a higher elastic one": {
			func(w *world, _ *queue.Waiter) {
				w.run("x", 0, 4, "a")
				y := w.run("y", 0, 2, "b", "b", "a")
				y.Spare, y.Priority = 1, 5
				w.waiting[0].Request.Members[0].Demand = gpus(6)
			},
			[]string{"x is evicted from a for urgent", "urgent: Preempting, keeps a"},
		},
		"of equals, the lowest priority": {
			func(w *world, _ *queue.Waiter) { w.run("x", 0, 8, "a").Priority = 5; w.run("y", 0, 8, "b") },
			[]string{"y is evicted from b for urgent", "urgent: Preempting, keeps b"},
		},
		"then the one with the least work done": {
			func(w *world, _ *queue.Waiter) {
				w.run("x", 0, 8, "a").Started = noon.Add(-hour)
				w.run("y", 0, 8, "b")
			},
			[]string{"y is evicted from b for urgent", "urgent: Preempting, keeps b"},
		},
		"a gang goes whole": {
			func(w *world, _ *queue.Waiter) { w.run("x", 0, 8, "a", "b") },
			[]string{"x is evicted from a b for urgent", "urgent: Preempting, keeps a"},
		},
		"an elastic gang shrinks before any is stopped": {
			func(w *world, _ *queue.Waiter) { w.run("x", 0, 4, "a"); w.run("y", 0, 4, "a", "b", "b").Spare = 2 },
			[]string{"y shrinks by b b for urgent", "urgent: Preempting, keeps b"},
		},
		"and by no more than it must": {
			func(w *world, u *queue.Waiter) {
				u.Request.Members[0].Demand = gpus(4)
				w.run("x", 0, 4, "a", "a", "b", "b").Spare = 3
			},
			[]string{"x shrinks by b for urgent", "urgent: Preempting, keeps b"},
		},
		"but always from its last rank": {
			func(w *world, u *queue.Waiter) {
				inPool(u, "b")
				w.run("x", 0, 4, "a", "b", "a").Spare = 2
			},
			[]string{"x shrinks by a b for urgent", "urgent: Preempting, keeps b"},
		},
		"nobody, if the whole gang would not fit": {
			func(w *world, u *queue.Waiter) {
				u.Request.Members = append(u.Request.Members, u.Request.Members[0])
				w.run("x", 0, 8, "a")
				w.run("equal", 0, 1, "b").Priority = 10
			},
			[]string{"urgent: NoRoom, keeps a b"},
		},
		"nobody, with preemptionPolicy Never": {
			func(w *world, u *queue.Waiter) { u.NeverPreempts = true; w.run("x", 0, 8, "a", "b") },
			[]string{"urgent: NoRoom, keeps a"},
		},
		"nobody, for a gang that is backing off, which reserves nothing either": {
			func(w *world, u *queue.Waiter) { u.BackingOff = true; w.run("x", 0, 8, "a", "b") },
			[]string{"urgent: NoRoom"},
		},
		"not the protected, nor unlabelled pods": {
			func(w *world, _ *queue.Waiter) {
				w.run("x", 0, 8, "a").Protected = true
				w.run("y", 0, 8, "b").Gang = false
			},
			[]string{"urgent: NoRoom, keeps a"},
		},
		"unlabelled pods behind the flag, but no daemon": {
			func(w *world, _ *queue.Waiter) {
				w.PreemptUnlabelled = true
				w.run("x", 0, 8, "a").Resident = true
				w.run("y", 0, 8, "b").Gang = false
			},
			[]string{"y is evicted from b for urgent", "urgent: Preempting, keeps b"},
		},
		"nobody, if enough is leaving anyway": {
			func(w *world, _ *queue.Waiter) { w.run("x", 0, 8, "a"); w.run("y", 0, 8, "b").Leaving = true },
			[]string{"urgent: NoRoom, keeps b"},
		},
		"not a pod that is overdue, which is as good as staying": {
			func(w *world, _ *queue.Waiter) { w.run("x", 0, 8, "a"); w.run("y", -hour, 8, "b").Leaving = true },
			[]string{"x is evicted from a for urgent", "urgent: Preempting, keeps a"},
		},
		"nobody, past the cap": {
			func(w *world, _ *queue.Waiter) { w.cap(t, "team:pods=2"); w.run("x", 0, 8, "a", "b") },
			[]string{"urgent: NamespaceCap"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a", "b")
			urgent := w.submit("urgent", 0, 1, 8)
			urgent.Priority = 10
			tc.arrange(w, urgent)
			w.expect(t, tc.want...)
		})
	}
}

func TestRoomIsHeldWhileVictimsLeave(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.Ageing = 100
	w.run("x", 0, 8, "a").Priority = 1
	y, z := w.run("y", 0, 8, "b"), w.run("z", 0, 8, "c")
	w.submit("urgent", 0, 2, 8).Priority = 10
	w.expect(t, "y is evicted from b for urgent", "z is evicted from c for urgent", "urgent: Preempting, keeps b c")

	y.Leaving, z.Leaving, z.Ends = true, true, w.now.Add(hour)
	w.expect(t, "urgent: Preempting, keeps b c")

	w.end("y")
	w.submit("y", 0, 1, 8).Since = noon.Add(-100 * hour)
	w.expect(t, "urgent: Preempting, keeps b c", "y: BehindOthers")

	w.end("z")
	w.expect(t, "urgent starts on b c", "y: NoRoom, keeps b")
}

func TestTwoPreemptorsShareOneVictim(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.run("wide", 0, 8, "a", "b")
	w.run("spared", 0, 8, "c").Priority = 1
	w.submit("first", 0, 1, 8).Priority = 10
	w.submit("second", 0, 1, 8).Priority = 10
	w.expect(t, "wide is evicted from a b for first", "first: Preempting, keeps a", "second: NoRoom")
}

func TestNobodyStartsOnlyToBeEvicted(t *testing.T) {
	w := newWorld("a", "b")
	w.run("x", 0, 8, "a")
	w.submit("urgent", 0, 2, 8).Priority = 10
	w.submit("brief", hour, 1, 1)
	w.expect(t, "x is evicted from a for urgent", "urgent: Preempting, keeps a b", "brief: BehindOthers")
}

func TestAPreemptorKeepsTheRoomThatComesFirst(t *testing.T) {
	w := newWorld("a", "b")
	slow, victim := w.run("slow", 0, 8, "a"), w.run("victim", 0, 4, "b")
	slow.Protected = true
	w.submit("urgent", 0, 1, 8).Priority = 1
	w.expect(t, "victim is evicted from b for urgent", "urgent: Preempting, keeps b")
	victim.Leaving, victim.Ends, slow.Leaving, slow.Ends = true, w.now.Add(time.Minute), true, w.now.Add(hour)
	w.submit("next", 0, 1, 4)
	w.expect(t, "urgent: Preempting, keeps b", "next: BehindOthers")
}
