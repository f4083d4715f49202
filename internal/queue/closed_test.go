package queue_test

import (
	"testing"
	"time"
)

func TestANodeThatIsDueTakesOnlyWhatEndsInTime(t *testing.T) {
	w := newWorld("a", "sick")
	w.closures.Add("a", noon.Add(10*hour))
	w.closures.Add("sick", time.Time{})
	w.submit("guessed", 0, 1, 1).Guess.Runtime = hour
	w.submit("long", 11*hour, 1, 1)
	w.submit("short", 9*hour, 1, 1)
	if result := w.pass(); len(result.Starts) != 1 || result.Starts[0].ID != "short" || result.Starts[0].Placement[0] != "a" || len(result.Reservations) > 0 {
		t.Errorf("got %+v, want only short to start, on a, and nothing reserved", result)
	}
}

func TestAReservationLeavesOutANodeThatIsDueByThen(t *testing.T) {
	w := newWorld("a", "b")
	w.closures.Add("a", noon.Add(10*hour))
	w.run("soon", 5*hour, 8, "a")
	w.run("late", 20*hour, 8, "b")
	w.submit("head", 6*hour, 1, 8)
	w.expect(t, "head: NoRoom, keeps b")
}
