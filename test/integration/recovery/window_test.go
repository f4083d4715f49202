package recovery

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The zones below must not depend on the machine.

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
)

const day = 24 * time.Hour

// Real time passes too, so a window's edges are kept far from where the clock stops.
var windows = scenarios{
	"a gang runs only in its window and spends no restart on it": func(s *scene) {
		// Its offset is neither whole hours nor ever changed.
		now := s.Muster.Now().In(s.zone("Asia/Kathmandu")).Truncate(time.Minute)
		start, stop := now.Add(70*time.Minute), now.Add(150*time.Minute)
		s.nodes("n", 2)
		s.Create(daily(s.members(train), start, stop).Set("max-restarts", "0").Job(2))
		s.nextStart(0, start)
		s.advance(40 * time.Minute)
		s.stays(train, 0, gang.Queued)
		s.advance(40 * time.Minute)
		s.running(train, 0, 2)

		s.advance(80 * time.Minute)
		s.reached(train, 1, gang.Restarting, gang.ReasonWindowClosed)
		s.nextStart(1, start.Add(day))
		s.released(train)
		s.advance(day - 80*time.Minute)
		s.running(train, 1, 2)
		s.spent(0)
	},

	"a gang that is created in its window starts at once and gives up its room at the stop": func(s *scene) {
		now := s.Muster.Now().UTC()
		s.nodes("n", 2)
		s.Create(daily(s.members(train), now.Add(-3*time.Hour), now.Add(70*time.Minute)).StatefulSet(2))
		s.running(train, 0, 2)
		s.queueRival(2)
		s.advance(80 * time.Minute)
		s.reached(train, 1, gang.Queued, gang.ReasonOutsideWindow)
		s.running(rival, 0, 2)
	},

	"a window follows the clocks when they change": func(s *scene) {
		now := s.Muster.Now().In(s.zone("Europe/Berlin"))
		// Far enough off that the other scenarios are over.
		_, change := now.Add(3 * day).ZoneBounds()
		at := func(days, hour int) time.Time {
			return time.Date(change.Year(), change.Month(), change.Day()+days, hour, 0, 0, 0, now.Location())
		}
		s.advance(at(-1, 15).Sub(now))
		s.nodes("n", 2)
		s.Create(daily(s.members(train), at(-1, 12), at(-1, 14)).StatefulSet(2))
		s.nextStart(0, at(0, 12))
		s.advance(at(0, 12).Sub(s.Muster.Now()) - 30*time.Minute)
		s.stays(train, 0, gang.Queued)
		s.advance(time.Hour)
		s.running(train, 0, 2)
	},

	"what cannot work is refused by name": func(s *scene) {
		night := s.members(train).Set("start", "0 22 * * *").Set("stop", "0 6 * * *")
		for _, c := range []struct {
			object     client.Object
			key, value string
		}{
			{night.Set("start", "0 25 * * *").Job(2), "start", "25"},
			{night.Set("stop", "CRON_TZ=Mars/Olympus 0 6 * * *").StatefulSet(2), "stop", "Mars/Olympus"},
			{s.members(train).Set("progress", "8080/").Set("stall-timeout", "soon").Job(2), "stall-timeout", "soon"},
			{s.members(train).Set("on-failure", "restart").Pods(2)[0], "on-failure", "restart"},
			{night.Pods(2)[0], "start", ""},
		} {
			err := s.Objects.Create(s.T.Context(), c.object)
			if err == nil || !strings.Contains(err.Error(), gang.Prefix+c.key) || !strings.Contains(err.Error(), c.value) {
				s.T.Errorf("got %v, want a refusal that names %s and %q", err, c.key, c.value)
			}
		}
	},
}

// daily gives a window from one time of day to another, in their zone.
func daily(b cluster.PodBuilder, start, stop time.Time) cluster.PodBuilder {
	cron := func(t time.Time) string {
		return fmt.Sprintf("CRON_TZ=%s %d %d * * *", t.Location(), t.Minute(), t.Hour())
	}
	return b.Set("start", cron(start)).Set("stop", cron(stop))
}

func (s *scene) zone(name string) *time.Location {
	s.T.Helper()
	zone, err := time.LoadLocation(name)
	s.Must(err)
	return zone
}

func (s *scene) nextStart(attempt int, want time.Time) {
	s.T.Helper()
	s.Equal("the next start", s.reached(train, attempt, gang.Queued, gang.ReasonOutsideWindow).NextStart, want)
}
