package queue_test

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/teams"
)

type failer interface{ Fatal(...any) }

func (w *world) share(t failer, text string) *world {
	var err error
	if w.Teams, err = teams.Parse(text, w.GPUs); err != nil {
		t.Fatal(err)
	}
	return w
}

// redAndBlue are each guaranteed one node.
const redAndBlue = `
teams:
- {name: red, namespaces: [red, red-dev], guarantee: {nvidia.com/gpu: 8}}
- {name: blue, namespaces: [blue], guarantee: {nvidia.com/gpu: 8}}
`

// runs and asks put a gang in the namespace that its name starts with.
func (w *world) runs(id queue.ID, each int, nodes ...string) *queue.Holder {
	w.now = w.now.Add(time.Second)
	h := w.run(id, 0, each, nodes...)
	h.Namespace, _, _ = strings.Cut(string(id), ".")
	return h
}

func (w *world) asks(id queue.ID, pods, each int) *queue.Waiter {
	waiter := w.submit(id, 0, pods, each)
	waiter.Namespace, _, _ = strings.Cut(string(id), ".")
	return waiter
}

func wantMessage(t *testing.T, wait queue.Wait, part string) {
	t.Helper()
	if !strings.Contains(wait.Message, part) {
		t.Errorf("%s says %q, want %q", wait.ID, wait.Message, part)
	}
}

func TestAGuaranteeReclaimsFromBorrowersOfAnyPriority(t *testing.T) {
	w := newWorld("a", "b").share(t, redAndBlue)
	w.runs("red.1", 8, "a").Priority = 100
	w.runs("red-dev.2", 8, "b").Priority = 100
	w.asks("guest.1", 1, 8).Priority = 100
	w.asks("blue.1", 1, 8)
	w.asks("blue.2", 1, 8)
	result := w.expect(t, "red-dev.2 is evicted from b for blue.1", "blue.1: Preempting, keeps b", "guest.1: NoRoom", "blue.2: NoRoom")
	wantMessage(t, result.Waits[0], "it would be guaranteed by team blue")
	wantMessage(t, result.Waits[2], "it would borrow")
	if e := result.Evictions[0]; e.Right != queue.ByGuarantee || e.Grace != 2*time.Minute {
		t.Errorf("got %+v", e)
	}
}

func TestPriorityStopsAtAnotherTeamsGuarantee(t *testing.T) {
	w := newWorld("a", "b").share(t, redAndBlue)
	w.runs("red.1", 8, "a")
	w.runs("blue.1", 8, "b")
	w.asks("guest.1", 1, 8).Priority = 100
	w.expect(t, "guest.1: NoRoom, keeps b")
	w.waiting = nil
	w.asks("red.urgent", 1, 8).Priority = 100
	w.expect(t, "red.1 is evicted from a for red.urgent", "red.urgent: Preempting, keeps a")
}

func TestNoGangIsDemotedAndBorrowersArePromoted(t *testing.T) {
	w := newWorld("a", "b").share(t, redAndBlue)
	w.runs("red.first", 4, "a")
	w.runs("red.large", 8, "b")
	w.runs("red.last", 4, "a")
	for _, step := range []struct{ ends, want queue.ID }{{"red.first", "red.last"}, {"red.last", "red.large"}} {
		w.pass()
		w.end(step.ends)
		if got := w.pass().Guaranteed; got.Len() != 1 || !got.Has(step.want) {
			t.Fatalf("after %s: %v are guaranteed", step.ends, got)
		}
	}
}

func TestAnElasticGangBorrowsAboveItsMinimum(t *testing.T) {
	w := newWorld("a", "b").share(t, redAndBlue)
	w.runs("red.elastic", 8, "a", "b").Spare = 1
	w.asks("blue.1", 1, 8)
	w.expect(t, "red.elastic shrinks by b for blue.1", "blue.1: Preempting, keeps b")
}

const pools = `
pools: [{name: fast, nodeSelector: {pool: a}}]
teams:
- {name: red, namespaces: [red], guarantee: {fast: 8}}
- {name: blue, namespaces: [blue], cap: {fast: 8}}
`

func TestPools(t *testing.T) {
	w := newWorld("a1", "a2", "b").share(t, pools)
	w.asks("blue.1", 1, 8)
	w.asks("blue.2", 1, 8)
	inPool(w.asks("blue.3", 1, 8), "a")
	wantMessage(t, w.expect(t, "blue.1 starts on a1", "blue.2 starts on b", "blue.3: NamespaceCap").Waits[0], "its 8 fast would take team blue over its cap of 8")

	w.waiting = nil
	w.runs("guest.1", 8, "a2").Priority = 1
	w.holders[1].Priority = -1
	w.asks("red.1", 1, 8)
	w.expect(t, "blue.1 is evicted from a1 for red.1", "red.1: Preempting, keeps a1")

	w.end("blue.2")
	if result := w.expect(t, "red.1 starts on b"); result.Guaranteed.Has("red.1") {
		t.Error("it is guaranteed outside its pool")
	}
}

func TestAGangThatACapKeepsFromItsGuaranteeWaitsElsewhere(t *testing.T) {
	w := newWorld("a1", "a2", "b").share(t, `
pools: [{name: fast, nodeSelector: {pool: a}}]
teams: [{name: red, namespaces: [red], guarantee: {fast: 8}, cap: {fast: 16}}]`)
	w.runs("red.1", 8, "a1", "a2")
	w.runs("guest.1", 8, "b")
	w.asks("red.2", 1, 8)
	w.expect(t, "red.2: NoRoom, keeps b")
}

func TestUnlabelledGPUsCountForTheirTeam(t *testing.T) {
	w := newWorld("a", "b").share(t, redAndBlue)
	w.runs("red.notebook", 1, "a").Gang = false
	w.runs("guest.1", 8, "b")
	w.asks("red.1", 1, 8)
	wantMessage(t, w.pass().Waits[0], "it would borrow")

	w.waiting, w.holders[1].Gang = nil, false
	w.asks("blue.1", 1, 8)
	wantMessage(t, w.pass().Waits[0], "held by pods that it may not evict: unlabelled pods")
}

func TestTheMinimumRunTimeIsWaitedForWithTheRoomKept(t *testing.T) {
	w := newWorld("a").share(t, redAndBlue+"minRuntime: 10m")
	ripe := w.runs("guest.young", 4, "a").Started.Add(10 * time.Minute)
	w.asks("red.1", 1, 8)
	w.asks("guest.next", 1, 4)
	result := w.expect(t, "red.1: NoRoom, keeps a", "guest.next: BehindOthers")
	if wantMessage(t, result.Waits[0], "minimum run time of 10m"); !result.Waits[0].Estimate.Equal(ripe) || result.Again.After(ripe) {
		t.Errorf("it expects to start at %v, and the next pass is at %v", result.Waits[0].Estimate, result.Again)
	}
	w.now = ripe
	w.expect(t, "guest.young is evicted from a for red.1", "red.1: Preempting, keeps a", "guest.next: BehindOthers")
}

func TestAGangThatCouldNotBeEvictedDoesNotBorrow(t *testing.T) {
	w := newWorld("a", "b").share(t, "teams: [{name: red, namespaces: [team], guarantee: {nvidia.com/gpu: 8}}]")
	for _, id := range []queue.ID{"within", "beyond"} {
		wants(w.submit(id, 0, 1, 8))
		w.protect(string(id), 0, 0)
	}
	wantMessage(t, w.expect(t, "within starts on a", "beyond: CannotBorrow").Waits[0], "PodDisruptionBudget beyond")
	w.Teams = teams.None()
	w.expect(t, "beyond starts on b")
}

func TestAGuaranteeDoesNotWaitOutABorrowersLongGrace(t *testing.T) {
	w := newWorld("a", "b").share(t, redAndBlue)
	slow := w.runs("guest.slow", 8, "a")
	slow.Leaving, slow.Ends = true, w.now.Add(hour)
	w.runs("guest.other", 8, "b")
	w.asks("red.1", 1, 8)
	w.expect(t, "guest.other is evicted from b for red.1", "red.1: Preempting, keeps b")
}

func TestPastUsageOrdersBorrowersByWeightAndNeverEvicts(t *testing.T) {
	w := newWorld("a").share(t, "teams: [{name: red, namespaces: [red], weight: 4}]")
	w.runs("heavy.0", 8, "a")
	w.asks("red.1", 1, 8)
	w.asks("light.1", 1, 8)
	w.usage = map[string]float64{"heavy": 8, "red": 6, "light": 1}
	w.expectOrder(t, "light.1 red.1")
	w.usage["light"] = 2
	w.expect(t, "red.1: NoRoom, keeps a", "light.1: NoRoom")
}

func TestAMemberThatHasToMoveStaysInItsPool(t *testing.T) {
	w := newWorld("a1", "a2", "b").share(t, pools)
	w.asks("red.1", 1, 8)
	start := w.pass().Starts[0]
	for node, want := range map[string]bool{"a2": true, "b": false} {
		if _, ok := w.snapshot().Cluster.Move(place.Request{Members: start.Members}, start.Placement, 0, []string{node}); ok != want {
			t.Errorf("may it move to %s: %v", node, ok)
		}
	}
}
