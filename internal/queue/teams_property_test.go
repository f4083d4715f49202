package queue_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/queue"
)

// economy is a world of three teams in which evictions happen, take their grace, and send the victim back to the queue.
type economy struct {
	*world
	dice
	nodeNames []string
	guarantee map[string]int
	// asked is each gang as it was submitted.
	asked     map[queue.ID]*queue.Waiter
	evictions int
}

const ownGrace = 5 * time.Minute

func newEconomy(t *rapid.T) *economy {
	e := &economy{dice: dice{t}, guarantee: map[string]int{}, asked: map[queue.ID]*queue.Waiter{}}
	e.world, e.nodeNames = e.dice.world()
	text := fmt.Sprintf("minRuntime: %dm\nteams:\n", 10*e.roll(0, 2))
	for _, team := range []string{"red", "blue", "green"} {
		e.guarantee[team] = 4 * e.roll(0, 4)
		text += fmt.Sprintf("- {name: %s, namespaces: [%[1]s], guarantee: {nvidia.com/gpu: %d}}\n", team, e.guarantee[team])
	}
	e.share(t, text)
	return e
}

func (e *economy) arrive(teams ...string) *queue.Waiter {
	w := e.asks(queue.ID(fmt.Sprint(teams[e.roll(0, len(teams)-1)], ".", len(e.asked))), e.roll(1, 2), 2*e.roll(1, 4))
	w.Priority, e.asked[w.ID] = int32(e.roll(0, 2)), w
	return w
}

// tick lets a minute go by, and makes a pass.
func (e *economy) tick() queue.Result {
	e.now = e.now.Add(time.Minute)
	for _, h := range slices.Clone(e.holders) {
		if h.Leaving && !h.Ends.After(e.now) {
			e.end(h.ID)
			e.asked[h.ID].WasEvicted, e.waiting = true, append(e.waiting, e.asked[h.ID])
		}
	}
	before := e.guaranteed
	result := e.pass()
	for _, eviction := range result.Evictions {
		h := e.holders[slices.IndexFunc(e.holders, func(h *queue.Holder) bool { return h.ID == eviction.Victim })]
		if (before.Has(h.ID) || result.Guaranteed.Has(h.ID)) && h.Namespace != e.asked[eviction.For].Namespace {
			e.Fatalf("%s is guaranteed, and is evicted for %s", h.ID, eviction.For)
		}
		if e.now.Sub(h.Started) < e.Teams.MinRuntime {
			e.Fatalf("%s is evicted after %s", h.ID, e.now.Sub(h.Started))
		}
		if h.Leaving, h.Ends = true, e.now.Add(ownGrace); eviction.Grace > 0 {
			h.Ends = e.now.Add(eviction.Grace)
		}
		e.evictions++
	}
	promised := map[string]int{}
	for _, h := range e.holders {
		if result.Guaranteed.Has(h.ID) && !h.Leaving {
			promised[h.Namespace] += gpusOf(e.asked[h.ID])
		} else if before.Has(h.ID) && !h.Leaving {
			e.Fatalf("%s was demoted", h.ID)
		}
		if promised[h.Namespace] > e.guarantee[h.Namespace] {
			e.Fatalf("%s has %d GPUs guaranteed", h.Namespace, promised[h.Namespace])
		}
	}
	return result
}

func gpusOf(w *queue.Waiter) int {
	return len(w.Request.Members) * int(w.Request.Members[0].Demand.Resources.Get(gpu))
}

func TestWithNoArrivalsEvictionsStop(t *testing.T) {
	total := 0
	rapid.Check(t, func(t *rapid.T) {
		e := newEconomy(t)
		for range e.roll(4, 14) {
			e.arrive("red", "blue", "green")
			for range e.roll(0, 3) {
				e.tick()
			}
		}
		// Nothing ends either, so only an eviction can change anything. None is this long in coming.
		quiet := e.Teams.MinRuntime + 3*ownGrace
		for last, began := e.now, e.now; e.now.Sub(last) < quiet; {
			if result := e.tick(); len(result.Evictions) > 0 {
				last = e.now
			}
			if e.now.Sub(began) > 24*hour {
				t.Fatalf("%d evictions among %d gangs, and no end", e.evictions, len(e.asked))
			}
		}
		total += e.evictions
	})
	if total == 0 {
		t.Error("nothing was ever evicted")
	}
}

func TestAGuaranteedGangStartsWithinTheMinimumRunTimeAndTheGrace(t *testing.T) {
	reclaims := 0
	rapid.Check(t, func(t *rapid.T) {
		e := newEconomy(t)
		// All others borrow, and go on arriving with any priority.
		e.guarantee = map[string]int{"red": 16}
		e.share(t, fmt.Sprintf("{minRuntime: %s, reclaimGrace: %s, teams: [{name: red, namespaces: [red], guarantee: {nvidia.com/gpu: 16}}]}", e.Teams.MinRuntime, ownGrace))
		for range e.roll(2, 12) {
			e.arrive("blue", "green")
			e.tick()
		}
		red := e.arrive("red")
		// A pass comes only once a minute here: one finds the gang, one evicts, and one starts it.
		deadline := e.now.Add(e.Teams.MinRuntime + e.Teams.ReclaimGrace + 2*time.Minute)
		for slices.Contains(e.waiting, red) {
			if e.now.After(deadline) {
				t.Fatalf("%s still waits", red.ID)
			}
			if slices.ContainsFunc(e.tick().Evictions, func(v queue.Eviction) bool { return v.For == red.ID }) {
				reclaims++
			}
			if e.roll(0, 2) == 0 {
				e.arrive("blue", "green")
			}
			if i := e.roll(0, 20); i < len(e.holders) && e.holders[i].ID != red.ID {
				e.end(e.holders[i].ID)
			}
		}
	})
	if reclaims == 0 {
		t.Error("nothing was ever reclaimed")
	}
}

// Without the rule that a borrower displaces its own team's guaranteed gang only once, these four would evict each other for ever.
func TestTwoTeamsDoNotEvictInCircles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := &economy{dice: dice{t}, world: newWorld("a", "b", "c", "d").share(t, redAndBlue), guarantee: map[string]int{"red": 8, "blue": 8}, asked: map[queue.ID]*queue.Waiter{}}
		for _, id := range []queue.ID{"red.low", "blue.low"} {
			e.asked[id] = e.asks(id, 2, 4)
		}
		e.tick()
		for _, id := range []queue.ID{"red.high", "blue.high"} {
			e.asked[id] = e.asks(id, 3, 4)
			e.asked[id].Priority = int32(e.roll(1, 2))
		}
		for range 100 {
			e.tick()
		}
		if e.evictions == 0 || e.evictions > 5 {
			t.Fatalf("%d evictions", e.evictions)
		}
	})
}
