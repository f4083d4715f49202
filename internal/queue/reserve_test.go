package queue_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

func TestSmallJobsLeaveWholeNodes(t *testing.T) {
	w := newWorld("a", "b", "c", "d")
	for i := range 4 {
		w.submit(queue.ID(fmt.Sprint(i)), 0, 1, 1)
		w.expect(t, fmt.Sprint(i, " starts on a"))
	}
	w.submit("large", 0, 3, 8)
	w.expect(t, "large starts on b c d")
}

func TestAStreamOfSmallJobsDoesNotPass(t *testing.T) {
	w := newWorld("a", "b")
	w.run("first", 0, 1, "a")
	w.submit("large", 0, 2, 8)
	w.submit("second", 0, 1, 1)
	w.submit("brief", time.Second, 1, 1)
	w.submit("no-gpu", 0, 1, 0)
	w.expect(t, "brief starts on a", "no-gpu starts on a", "large: NoRoom, keeps a b", "second: BehindOthers")
	w.submit("brief2", time.Second, 1, 1)
	w.expect(t, "large: NoRoom, keeps a b", "brief2: BehindOthers", "second: BehindOthers")
	w.end("first", "brief")
	w.expect(t, "large starts on a b", "brief2: NoRoom, keeps b", "second: NoRoom")
}

func TestBackfill(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.run("soon", 2*hour, 8, "a")
	w.run("late", 9*hour, 6, "b")
	w.submit("head", hour, 2, 8)
	w.expect(t, "head: NoRoom, keeps a c")
	w.submit("too-long", 3*hour, 1, 4)
	w.submit("in-time", hour, 1, 4)
	w.submit("other-room", 0, 1, 2)
	w.expect(t, "in-time starts on c", "other-room starts on b", "head: NoRoom, keeps a c", "too-long: BehindOthers")
}

func TestBackfillMayUseWhatTheHeadLeavesOfANode(t *testing.T) {
	w := newWorld("a")
	w.run("soon", hour, 4, "a")
	w.submit("head", 0, 1, 6)
	w.pass()
	w.submit("beside", 0, 1, 2)
	w.submit("one-more", 0, 1, 2)
	w.expect(t, "beside starts on a", "head: NoRoom, keeps a", "one-more: BehindOthers")
}

func TestBackfillUpToTheEarliestThatTheHeadCouldStart(t *testing.T) {
	w := newWorld("a", "b")
	w.run("unknown", 0, 1, "a")
	w.run("known", 2*hour, 1, "b")
	w.submit("head", 0, 2, 8)
	w.pass()
	w.submit("in-time", hour, 1, 1)
	w.submit("too-long", 3*hour, 1, 1)
	if wait := w.expect(t, "in-time starts on b", "head: NoRoom, keeps a b", "too-long: BehindOthers").Waits[0]; !wait.Estimate.IsZero() {
		t.Errorf("estimated %v behind a pod with no limit", wait.Estimate)
	}
}

func TestAGangThatNeverFitsKeepsNothing(t *testing.T) {
	w := newWorld("a", "b")
	w.run("busy", 0, 1, "a")
	w.submit("huge", 0, 17, 1).Priority = 1
	w.submit("small", 0, 1, 1)
	wait := w.expect(t, "small starts on a", "huge: NeverFits").Waits[0]
	if want := "16 of 17 pods fit: short of 1 nvidia.com/gpu, even in an empty cluster"; wait.Message != want {
		t.Errorf("got %q, want %q", wait.Message, want)
	}
}

func TestNobodyWaitsForAService(t *testing.T) {
	for name, mark := range map[string]func(*queue.Holder){
		"known":    func(h *queue.Holder) { h.Service = true },
		"resident": func(h *queue.Holder) { h.Resident = true },
		"old":      func(h *queue.Holder) { h.Started = noon.Add(-queue.DefaultConfig().Patience) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a", "b")
			mark(w.run("service", 0, 1, "a"))
			w.submit("large", 0, 2, 8)
			w.submit("small", 0, 1, 8)
			w.expect(t, "small starts on b", "large: NoRoom")
			w.end("service")
			w.expect(t, "large: NoRoom, keeps a b")
		})
	}
}

func TestPatienceRunsOutByItself(t *testing.T) {
	w := newWorld("a", "b")
	w.HoldTimeout = 0
	w.run("service", 0, 1, "a")
	w.submit("large", 0, 2, 8)
	w.submit("small", 0, 1, 8)
	again := w.expect(t, "large: NoRoom, keeps a b", "small: BehindOthers").Again
	if want := noon.Add(w.Patience); !again.Equal(want) {
		t.Fatalf("the next pass is at %v, want %v", again, want)
	}
	w.now = again
	w.now = w.expect(t, "large: NoRoom, keeps a b", "small: BehindOthers").Again
	if want := again.Add(queue.Grace); !w.now.Equal(want) {
		t.Fatalf("the reservation lapses at %v, want %v", w.now, want)
	}
	w.expect(t, "small starts on b", "large: NoRoom")
}

func TestLongJobsWithoutLimitsDoNotStarveTheHead(t *testing.T) {
	w := newWorld("a", "b", "c")
	length := 5 * w.Patience
	for i := range 200 {
		w.now = noon.Add(time.Duration(i) * length / 12)
		w.holders = slices.DeleteFunc(w.holders, func(h *queue.Holder) bool { return w.now.Sub(h.Started) >= length })
		if w.submit(queue.ID(fmt.Sprint(i)), 0, 1, 2); i == 12 {
			w.submit("large", 0, 3, 8)
		}
		if slices.ContainsFunc(w.pass().Starts, func(s queue.Start) bool { return s.ID == "large" }) {
			return
		}
	}
	t.Error("the large gang never started")
}

func TestEachPoolHasItsHead(t *testing.T) {
	w := newWorld("a1", "a2", "b1", "b2")
	w.run("busy", 0, 1, "a1", "b1")
	inPool(w.submit("a-first", 0, 2, 8), "a")
	inPool(w.submit("a-second", 0, 2, 8), "a")
	inPool(w.submit("b-first", 0, 2, 8), "b")
	w.submit("small", 0, 1, 1)
	w.expect(t, "a-first: NoRoom, keeps a1 a2", "a-second: NoRoom", "b-first: NoRoom, keeps b1 b2", "small: BehindOthers")
}

func TestAHeadInOnePoolDoesNotStarveAGangThatCanGoAnywhere(t *testing.T) {
	w := newWorld("a1", "b1", "b2")
	w.run("busy", 0, 1, "a1", "b1")
	inPool(w.submit("choosy", 0, 1, 8), "a")
	w.pass()
	w.submit("anywhere", 0, 2, 8)
	w.submit("small", 0, 1, 1)
	for range 2 {
		w.expect(t, "choosy: NoRoom, keeps a1", "anywhere: NoRoom, keeps b1 b2", "small: BehindOthers")
	}
}

func TestKeptRoomIsItsOwnersAndComesFirst(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.submit("urgent", 0, 1, 8).Priority = 1
	kept := w.run("restarting", 0, 8, "b")
	w.run("busy", 0, 8, "a").Priority = 1
	w.submit("restarting", 0, 2, 8).Retained = kept.Assignments
	w.expect(t, "restarting starts on b c", "urgent: NoRoom, keeps a")
}

func TestGrowthComesLastAndKeepsNothing(t *testing.T) {
	w := newWorld("a", "b")
	w.run("elastic", 0, 8, "a")
	grows := w.submit("elastic", 0, 3, 8)
	grows.Grows, grows.Priority, grows.Request.Min, grows.Request.Members[0].At = true, 1, 1, "a"
	w.submit("new", 0, 1, 8)
	w.expect(t, "new starts on b", "elastic: NoRoom")
	w.end("new")
	w.expect(t, "elastic starts on a b")
}

func TestDeclaredJobsJoinTheNodeThatStaysBusyLongest(t *testing.T) {
	w := newWorld("a", "b")
	w.run("brief", hour, 6, "a")
	w.run("long", 50*hour, 1, "b")
	w.submit("new", 10*hour, 1, 1)
	w.expect(t, "new starts on b")
}

func TestEstimatesFollowDeclaredLimitsAndStayPut(t *testing.T) {
	w := newWorld("a")
	w.run("busy", 2*hour, 8, "a")
	var want []time.Time
	for i := range 12 {
		w.submit(queue.ID(fmt.Sprint(i)), hour, 1, 8)
		want = append(want, noon.Add(time.Duration(2+i)*hour))
	}
	w.submit("undeclared", 0, 1, 8)
	w.submit("behind-it", 0, 1, 8)
	want = append(want, noon.Add(14*hour), time.Time{})

	first := w.pass().Waits
	var got []time.Time
	for _, wait := range first {
		got = append(got, wait.Estimate)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	w.now = w.now.Add(hour)
	if diff := cmp.Diff(first, w.pass().Waits); diff != "" {
		t.Errorf("time alone changed the waits:\n%s", diff)
	}
}

func TestBars(t *testing.T) {
	w := fullWorld()
	w.submit("head", 0, 2, 8).Priority = 5
	since := w.now
	w.pass()
	w.now = w.now.Add(time.Minute)
	result := w.pass()
	r, over := &result.Reservations[0], since.Add(w.HoldTimeout)
	got := []bool{w.Bars(r, w.now, 5, gpus(1)), w.Bars(r, w.now, 6, gpus(1)), w.Bars(r, w.now, 0, place.Demand{Resources: resources(0, 8, 0)}), w.Bars(r, over, 0, gpus(1))}
	if diff := cmp.Diff([]bool{true, false, false, false}, got); diff != "" || !result.Again.Equal(over) {
		t.Errorf("the next pass is at %v, want %v\n%s", result.Again, over, diff)
	}
}

func TestALongGangsFailedSearchDoesNotSpeakForAShortOne(t *testing.T) {
	// The head needs both nodes in five hours, and for ever. Until then a has a gap.
	arrange := func(priority int32) *world {
		w := newWorld("a", "b")
		w.MaxDeferral = 0
		w.run("soon", hour, 8, "a")
		w.run("late", 5*hour, 8, "b").Priority = 9
		w.submit("head", 0, 2, 8).Priority = 9
		w.submit("long", 10*hour, 1, 8).Priority = priority
		w.submit("short", hour, 1, 8).Priority = priority
		return w
	}
	t.Run("to reserve", func(t *testing.T) {
		short := arrange(0).expect(t, "head: NoRoom, keeps a b", "long: NoRoom", "short: NoRoom").Waits[2]
		if want := noon.Add(hour); !short.Estimate.Equal(want) {
			t.Errorf("the short gang is to start at %v, want %v", short.Estimate, want)
		}
	})
	t.Run("to preempt", func(t *testing.T) {
		arrange(5).expect(t, "soon is evicted from a for short", "head: NoRoom, keeps a b", "long: NoRoom", "short: Preempting, keeps a")
	})
}

func TestATerminatingPodFreesItsRoomWhenItsGraceEnds(t *testing.T) {
	for name, priority := range map[string]int32{"for any head": 0, "for one that could preempt": 10} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a", "b", "c")
			w.MaxDeferral = 0
			slow := w.run("slow", hour, 8, "a")
			slow.Leaving = true
			w.run("service", 0, 8, "c").Service = true
			w.submit("big", 0, 2, 8).Priority = priority
			w.submit("long", 2*hour, 1, 1)
			w.submit("short", hour/2, 1, 1)
			result := w.expect(t, "short starts on b", "big: NoRoom, keeps a b", "long: BehindOthers")
			if got := result.Waits[0].Estimate; !got.Equal(slow.Ends) {
				t.Errorf("the head expects to start at %v, want %v", got, slow.Ends)
			}
		})
	}
}

func TestNobodyWaitsForAPodThatIsOverdue(t *testing.T) {
	w := newWorld("a", "b")
	w.MaxDeferral = 0
	w.run("stuck", time.Second, 8, "a").Leaving = true
	w.submit("big", 0, 2, 8)
	w.submit("small", 0, 1, 1)
	w.now = w.expect(t, "big: NoRoom, keeps a b", "small: BehindOthers").Again
	if want := noon.Add(time.Second + time.Minute); !w.now.Equal(want) {
		t.Errorf("the next pass is at %v, want %v", w.now, want)
	}
	w.pass()
	w.now = w.now.Add(queue.Grace)
	w.expect(t, "small starts on b", "big: NoRoom")
}
