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

func TestTerseAndRepeatedPassesDecideTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := dice{t}
		w, _ := d.world()
		for round := range 15 {
			d.advance(w, round, 0)
			s := w.snapshot()
			s.Terse, s.Waiting = true, slices.Clone(s.Waiting)
			slices.Reverse(s.Waiting)
			terse := queue.Pass(w.Config, s)
			if diff := cmp.Diff(w.pass().Starts, terse.Starts); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestPreemptionTakesTheFewestVictims(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := dice{t}
		w, nodes := d.world()
		for i := range 7 {
			w.submit(queue.ID(fmt.Sprint(i)), 0, d.roll(1, 2), d.roll(1, 6)).Priority = int32(d.roll(0, 3))
			w.pass()
			w.waiting = nil
		}
		urgent := w.submit("urgent", 0, d.roll(1, 3), 9-d.roll(1, 8))
		urgent.Priority = 3
		holders := slices.Clone(w.holders)
		fitsWithout := func(set uint) bool {
			return fitsIn(freeGPUs(nodes, holders, func(i int, h *queue.Holder) bool { return set&(1<<i) == 0 || h.Priority == 3 }), urgent)
		}
		fewest := -1
		for set := range uint(1) << len(holders) {
			if fitsWithout(set) && (fewest < 0 || bits.OnesCount(set) < fewest) {
				fewest = bits.OnesCount(set)
			}
		}
		var evicted uint
		for _, e := range w.pass().Evictions {
			evicted |= 1 << slices.IndexFunc(holders, func(h *queue.Holder) bool { return h.ID == e.Victim })
		}
		if bits.OnesCount(evicted) != max(fewest, 0) || fewest > 0 && !fitsWithout(evicted) {
			t.Fatalf("evicted the set %b, where the fewest is %d", evicted, fewest)
		}
	})
}
