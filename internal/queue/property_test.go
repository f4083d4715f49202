package queue_test

import (
	"flag"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/queue"
)

// TestMain seeds the property tests. -rapid.seed and -rapid.checks override it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "150", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

type dice struct{ *rapid.T }

func (d dice) roll(low, high int) int { return rapid.IntRange(low, high).Draw(d.T, "") }

func (d dice) world() (*world, []string) {
	nodes := []string{"a", "b", "c", "d"}[:d.roll(2, 4)]
	return newWorld(nodes...), nodes
}

// advance submits a few gangs, and lets some end early and all at their limits.
func (d dice) advance(w *world, round, shortestLimit int) {
	w.now = w.now.Add(time.Duration(d.roll(0, 90)) * time.Minute)
	for i := range d.roll(0, 3) {
		w.submit(queue.ID(fmt.Sprint(round, ".", i)), time.Duration(d.roll(shortestLimit, 8))*hour, d.roll(1, 3), 9-d.roll(1, 8))
	}
	w.holders = slices.DeleteFunc(w.holders, func(h *queue.Holder) bool {
		return d.roll(0, 9) == 9 || !h.Ends.IsZero() && !h.Ends.After(w.now)
	})
}

// freeGPUs is the tests' own account of the nodes, with only some of the holders.
func freeGPUs(nodes []string, holders []*queue.Holder, stays func(int, *queue.Holder) bool) map[string]int64 {
	free := map[string]int64{}
	for _, node := range nodes {
		free[node] = 8
	}
	for i, h := range holders {
		for _, s := range h.Assignments {
			if stays(i, h) {
				free[s.Node] -= s.Demand.Resources.Get(gpu)
			}
		}
	}
	return free
}

func fitsIn(free map[string]int64, w *queue.Waiter) bool {
	var pods int64
	for _, gpus := range free {
		pods += gpus / w.Request.Members[0].Demand.Resources.Get(gpu)
	}
	return pods >= int64(len(w.Request.Members))
}

func TestBackfillNeverDelaysTheReservedGang(t *testing.T) {
	backfills := 0
	rapid.Check(t, func(t *rapid.T) {
		d := dice{t}
		w, nodes := d.world()
		// With a shortest limit of 0, some declare none.
		shortest := d.roll(0, 1)
		charged := map[queue.ID]time.Time{}
		for round := range 25 {
			d.advance(w, round, shortest)
			result := w.pass()
			for node, free := range freeGPUs(nodes, w.holders, func(int, *queue.Holder) bool { return true }) {
				if free < 0 {
					t.Fatalf("%s is overcommitted", node)
				}
			}
			for _, r := range result.Reservations {
				if _, known := charged[r.ID]; r.Head && !r.At.IsZero() && (!known || r.At.Before(charged[r.ID])) {
					charged[r.ID] = r.At
				}
			}
			for _, waiter := range w.waiting {
				at, known := charged[waiter.ID]
				if !known {
					continue
				}
				backfills += len(result.Starts)
				then := freeGPUs(nodes, w.holders, func(_ int, h *queue.Holder) bool { return h.Ends.IsZero() || h.Ends.After(at) })
				if !at.After(w.now) || !fitsIn(then, waiter) {
					t.Fatalf("at %v, %s can no longer start by %v", w.now, waiter.ID, at)
				}
			}
		}
	})
	if backfills == 0 {
		t.Error("nothing ever started beside a reservation")
	}
}

func TestATersePassInReverseOrderStartsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := dice{t}
		w, _ := d.world()
		for round := range 15 {
			d.advance(w, round, 0)
			s := w.snapshot()
			s.Terse, s.Waiting = true, slices.Clone(s.Waiting)
			slices.Reverse(s.Waiting)
			terse := queue.Pass(w.Config, s)
			if diff := cmp.Diff(w.pass().Starts, terse.Starts, cmpopts.IgnoreFields(queue.Start{}, "Members")); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

// TestVictimsAreOfTheLowestPriorityAndLoseTheLeast compares the choice with every set of gangs that a budget allows.
func TestVictimsAreOfTheLowestPriorityAndLoseTheLeast(t *testing.T) {
	const urgency = 3
	several, guarded := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		d := dice{t}
		w, nodes := d.world()
		for i := range 8 {
			w.submit(queue.ID(fmt.Sprint(i)), 0, d.roll(1, 2), d.roll(1, 6)).Priority = int32(d.roll(0, urgency))
			w.pass()
			w.waiting, w.now = nil, w.now.Add(time.Duration(d.roll(0, 60))*time.Minute)
		}
		holders := slices.Clone(w.holders)
		covered, allowed, pods := map[*queue.Holder]bool{}, d.roll(0, 3), 0
		for _, h := range holders {
			if covered[h] = d.roll(0, 2) == 2; covered[h] {
				are(h, "guarded")
				pods += len(h.Assignments)
			}
		}
		allowed = min(allowed, pods)
		w.protect("guarded", pods, allowed)
		urgent := w.submit("urgent", 0, d.roll(1, 3), 9-d.roll(1, 8))
		urgent.Priority = urgency

		// judge gives the GPU time that a set loses at each priority, the highest first, or nil if it will not do.
		judge := func(set uint, allowed int) []time.Duration {
			lost := make([]time.Duration, urgency+1)
			for i, h := range holders {
				if set&(1<<i) == 0 {
					continue
				}
				lost[urgency-h.Priority] += w.now.Sub(h.Started) * time.Duration(int64(len(h.Assignments))*h.Assignments[0].Demand.Resources.Get(gpu))
				if covered[h] {
					allowed -= len(h.Assignments)
				}
			}
			if lost[0] > 0 || allowed < 0 || !fitsIn(freeGPUs(nodes, holders, func(i int, _ *queue.Holder) bool { return set&(1<<i) == 0 }), urgent) {
				return nil
			}
			return lost
		}
		cheapest := func(allowed int) (least []time.Duration) {
			for set := range uint(1) << len(holders) {
				if lost := judge(set, allowed); lost != nil && (least == nil || slices.Compare(lost, least) < 0) {
					least = lost
				}
			}
			return least
		}
		least := cheapest(allowed)
		if !slices.Equal(least, cheapest(pods)) {
			guarded++
		}
		var evicted uint
		for _, e := range queue.Pass(w.Config, w.snapshot()).Evictions {
			evicted |= 1 << slices.IndexFunc(holders, func(h *queue.Holder) bool { return h.ID == e.Victim })
		}
		if bits.OnesCount(evicted) > 1 {
			several++
		}
		if lost := judge(evicted, allowed); !slices.Equal(lost, least) || least == nil && evicted != 0 {
			t.Fatalf("the set %b loses %v, where the least is %v", evicted, lost, least)
		}
	})
	if several == 0 || guarded == 0 {
		t.Errorf("%d cases had several victims, and in %d the budget mattered", several, guarded)
	}
}
