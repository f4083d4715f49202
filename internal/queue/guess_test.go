package queue_test

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/queue"
)

func guess(runtime time.Duration) queue.Guess { return queue.Guess{Runtime: runtime} }

func TestAGuessOrdersAndALimitOnlyShortensIt(t *testing.T) {
	w := fullWorld()
	w.submit("unknown", 0, 1, 1)
	w.submit("slow", 0, 1, 1).Guess = guess(10 * hour)
	w.submit("promising", 11*hour, 1, 1).Guess = guess(10 * hour)
	w.submit("generous", 100*hour, 1, 1).Guess = guess(5 * hour)
	w.submit("limited", hour, 1, 1).Guess = guess(10 * hour)
	w.expectOrder(t, "limited generous promising slow unknown")
}

func TestOneGangOfANewcomerIsNotDeferred(t *testing.T) {
	w := fullWorld()
	w.submit("known", 0, 1, 8).Guess = guess(hour)
	w.asks("new.1", 1, 8).Guess.Newcomer = true
	w.asks("new.2", 1, 8).Guess.Newcomer = true
	w.expectOrder(t, "new.1 known new.2")
	w.holders[0].Namespace = "new"
	w.expectOrder(t, "known new.1 new.2")
}

func TestBackfillOnAGuess(t *testing.T) {
	w := newWorld("a", "b")
	w.run("busy", 0, 8, "a").Guess = guess(1000 * hour)
	w.submit("head", 0, 2, 8)
	if wait := w.expect(t, "head: NoRoom, keeps a b").Waits[0]; !wait.Guessed || !wait.Estimate.Equal(noon.Add(1000*hour)) {
		t.Errorf("got %+v", wait)
	}
	w.submit("brief", 0, 1, 4).Guess = guess(hour)
	w.submit("unknown", 0, 1, 4)
	w.expect(t, "brief starts on b", "head: NoRoom, keeps a b", "unknown: BehindOthers")

	// It overruns, and is left to.
	w.waiting, w.now = w.waiting[:1], w.now.Add(2*hour)
	if wait := w.expect(t, "head: NoRoom, keeps a b").Waits[0]; !wait.Estimate.IsZero() {
		t.Errorf("got %+v", wait)
	}

	w.end("brief")
	w.now = noon.Add(queue.Trust + time.Minute)
	w.submit("late", 0, 1, 4).Guess = guess(hour)
	w.submit("limited", 2*hour, 1, 4)
	w.expect(t, "limited starts on b", "head: NoRoom, keeps a b", "late: BehindOthers")
}

func TestAWrongGuessMakesNoRoomForMore(t *testing.T) {
	w := newWorld("a", "b")
	w.run("busy", 2*hour, 8, "a")
	w.submit("head", 0, 2, 8)
	w.pass()
	w.submit("liar", 50*hour, 1, 4).Guess = guess(hour)
	w.expect(t, "liar starts on b", "head: NoRoom, keeps a b")
	w.now = w.now.Add(3 * hour)
	w.end("busy")
	w.submit("next", 50*hour, 1, 4).Guess = guess(hour)
	w.expect(t, "head: NoRoom, keeps a b", "next: BehindOthers")
}

func TestNobodyPassesAGuaranteedGangOnAGuess(t *testing.T) {
	w := newWorld("a", "b").share(t, "teams: [{name: red, namespaces: [red], guarantee: {nvidia.com/gpu: 16}}]")
	w.run("pod", 5*hour, 8, "a").Gang = false
	w.asks("red.1", 2, 8)
	w.submit("brief", 0, 1, 4).Guess = guess(hour)
	w.expect(t, "red.1: NoRoom, keeps a b", "brief: BehindOthers")
}

func TestAPreemptibleGangFillsReservedRoomUntilItIsNeeded(t *testing.T) {
	w := newWorld("a", "b").share(t, "minRuntime: 10h")
	w.run("busy", 0, 8, "a")
	filler := w.submit("filler", 0, 1, 8)
	filler.Preemptible, filler.Priority = true, 100
	w.submit("head", 0, 2, 8).NeverPreempts = true
	w.expect(t, "filler starts on b", "head: NoRoom, keeps a b")
	w.expect(t, "head: NoRoom, keeps a b")
	w.end("busy")
	w.waiting[0].Incomplete, w.waiting[0].HasEvicted = true, true
	if evictions := w.pass().Evictions; len(evictions) > 0 {
		t.Errorf("a head that lacks a pod evicts %+v", evictions)
	}
	w.waiting[0].Incomplete, w.waiting[0].HasEvicted = false, false
	result := w.expect(t, "filler is evicted from b for head", "head: Preempting, keeps a b")
	if e := result.Evictions[0]; e.Right != queue.OverPreemptible || e.Grace == 0 {
		t.Errorf("got %+v", e)
	}
	w.holders[0].Leaving = true
	w.submit("next", 0, 1, 8).Preemptible = true
	w.expect(t, "head: Preempting, keeps a b", "next: BehindOthers")
}
