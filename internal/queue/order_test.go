package queue_test

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/queue"
)

func fullWorld() *world {
	w := newWorld("a", "b")
	w.run("busy", 0, 8, "a", "b").Protected = true
	return w
}

func TestOrder(t *testing.T) {
	w := fullWorld()
	w.submit("long", 100*hour, 1, 8)
	w.submit("undeclared", 0, 1, 1)
	w.submit("short", hour, 1, 1)
	w.submit("multi-node", hour, 2, 8)
	w.submit("urgent", 1000*hour, 1, 8).Priority = 1
	w.expectOrder(t, "urgent multi-node short undeclared long")

	w.MaxDeferral = 0
	w.expectOrder(t, "urgent long undeclared short multi-node")
}

func TestNobodyIsPassedForEver(t *testing.T) {
	w := fullWorld()
	w.submit("long", 10000*hour, 1, 8)
	w.submit("wide", 10000*hour, 2, 8)
	w.now = w.now.Add(w.MaxDeferral / 16)
	w.submit("soon", time.Second, 1, 1)
	w.now = noon.Add(w.MaxDeferral)
	w.submit("late", time.Second, 1, 1)
	w.expectOrder(t, "wide soon long late")
}

func TestTheHeadYieldsOnlyToPriority(t *testing.T) {
	w := fullWorld()
	w.submit("head", 100*hour, 1, 8)
	w.pass()
	w.submit("short", time.Minute, 1, 1)
	w.expectOrder(t, "head short")
	w.submit("urgent", 0, 1, 1).Priority = 1
	w.expectOrder(t, "urgent head short")
}

func TestAgeingReordersButNeverPreempts(t *testing.T) {
	w := newWorld("a")
	w.run("busy", 0, 8, "a").Priority = 10
	w.submit("old", 0, 1, 8)
	w.now = w.now.Add(2 * hour)
	w.submit("new", 0, 1, 8).Priority = 10
	w.expectOrder(t, "new old")
	w.Ageing = 6
	w.expect(t, "old: NoRoom, keeps a", "new: NoRoom")
	w.end("busy")
	w.now = w.now.Add(time.Second)
	w.expect(t, "old starts on a", "new: NoRoom, keeps a")
	w.expect(t, "new: NoRoom, keeps a")
}

func TestFairShare(t *testing.T) {
	w := newWorld("a", "b")
	w.run("busy", 0, 4, "a", "a", "b")
	w.run("unlabelled", 0, 4, "b").Gang = false
	for _, id := range []queue.ID{"team1", "team2", "other1", "other2", "other3"} {
		w.submit(id, 0, 1, 8).Namespace = string(id[:len(id)-1])
	}
	w.expectOrder(t, "team1 team2 other1 other2 other3")
	w.FairShare = true
	w.expectOrder(t, "other1 other2 team1 other3 team2")
	w.Weights = map[string]int{"team": 4}
	w.expectOrder(t, "other1 team1 team2 other2 other3")

	w.now = w.now.Add(w.MaxDeferral)
	w.submit("newcomer", 0, 1, 8).Namespace = "new"
	w.expectOrder(t, "team1 team2 other1 other2 other3 newcomer")
}
