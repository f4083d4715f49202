package gang

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Muster's image has no time zone database.
)

// Window is the time in which a gang may run, between two cron expressions.
//
// It is open when the last start is later than the last stop, so it needs no
// memory of either. A time that daylight saving skips counts as reached when
// the clocks change, and one that it repeats counts the first time only.
type Window struct{ Start, Stop string }

// At reports whether the window is open, and when that next changes. A window
// that Parse would refuse is closed until the zero time.
func (w *Window) At(now time.Time) (open bool, until time.Time) {
	start, badStart := parseSchedule(w.Start)
	stop, badStop := parseSchedule(w.Stop)
	if badStart != nil || badStop != nil {
		return false, time.Time{}
	}
	openAt := func(t time.Time) bool { return start.last(t).after(stop.last(t)) }
	open = openAt(now)
	turning := start
	if open {
		turning = stop
	}
	// The next firing changes nothing only where the other schedule fires with it.
	const ties = 2000
	until = now
	for range ties {
		if until = turning.next(until).at; until.IsZero() || openAt(until) != open {
			return open, until
		}
	}
	return open, time.Time{}
}

// Zones names the time zones of the two expressions.
func (w *Window) Zones() (start, stop string) {
	first, _ := parseSchedule(w.Start)
	second, _ := parseSchedule(w.Stop)
	return first.zone.String(), second.zone.String()
}

func (w *Window) everOpens() bool {
	open, until := w.At(anyDay())
	return open || !until.IsZero()
}

// anyDay stands in for the present where a schedule is only checked, as Parse has no clock.
func anyDay() time.Time { return time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC) }

// schedule is a cron expression. The library sees only wall clock readings
// dressed as UTC, which have no gaps or repeats; the zone is applied here.
type schedule struct {
	wall calendar
	zone *time.Location
}

// firing is one time that a schedule names.
type firing struct {
	at time.Time
	// late is how far a change of the clocks put it off, which keeps the order of skipped times.
	late time.Duration
}

func (f firing) after(other firing) bool {
	return f.at.After(other.at) || f.at.Equal(other.at) && f.late < other.late
}

func parseSchedule(text string) (schedule, error) {
	s := schedule{zone: time.UTC}
	first, rest, _ := strings.Cut(text, " ")
	if key, name, zoned := strings.Cut(first, "="); zoned && (strings.EqualFold(key, "CRON_TZ") || strings.EqualFold(key, "TZ")) {
		zone, err := time.LoadLocation(name)
		if err != nil || name == "" || name == "Local" {
			return s, fmt.Errorf("unknown time zone %s", Quote(name))
		}
		s.zone, text = zone, rest
	}
	if strings.Contains(text, "=") {
		return s, errors.New("only one CRON_TZ may come before the five fields")
	}
	parsed, err := parseCron(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return s, err
	}
	s.wall = parsed
	if s.wall.Next(anyDay()).IsZero() {
		return s, errors.New("no such day ever comes")
	}
	return s, nil
}

// last is the latest firing up to and including t.
func (s schedule) last(t time.Time) firing {
	return s.firing(s.wall.Prev(s.reached(t).Add(time.Second)))
}

// next is the first firing after t.
func (s schedule) next(t time.Time) firing { return s.firing(s.wall.Next(s.reached(t))) }

// reached is the latest reading that the wall clock has shown up to t. It stands still in a repeated hour.
func (s schedule) reached(t time.Time) time.Time {
	t = t.Truncate(time.Second).In(s.zone)
	if changed, _ := t.ZoneBounds(); !changed.IsZero() {
		if before := reading(changed.Add(-time.Second)); before.After(reading(t)) {
			return before
		}
	}
	return reading(t)
}

// firing is the first instant at which the wall clock shows a reading or a later one.
func (s schedule) firing(wall time.Time) firing {
	if wall.IsZero() {
		return firing{}
	}
	// No zone is a day ahead of UTC, so the walk starts before the answer.
	for t := wall.Add(-24 * time.Hour).In(s.zone); ; {
		ahead := wall.Sub(reading(t))
		if ahead <= 0 {
			return firing{at: t.UTC(), late: -ahead}
		}
		if _, change := t.ZoneBounds(); change.After(t) && change.Before(t.Add(ahead)) {
			t = change
		} else {
			t = t.Add(ahead)
		}
	}
}

func reading(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
