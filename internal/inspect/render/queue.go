package render

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/screen"
)

// Queue draws what inspect.Queue gives: a table of the gangs that wait, and one of those that hold room.
func Queue(s *screen.Screen, gangs []*inspect.Gang, now time.Time, layout Layout) error {
	shared := []string{"NAME", "TEAM", "PRIORITY", "PODS", "GPUS", "LIMIT"}
	if layout.Namespaces {
		shared = slices.Insert(shared, 0, "NAMESPACE")
	}
	var waiting, running [][]screen.Text
	for _, g := range gangs {
		row := []screen.Text{cell(g.Metadata.Name), cell(g.Team), number(int(g.Priority)), cell(size(g)), number(g.GPUs), cell("")}
		if g.MaxRuntime.Duration > 0 {
			row[len(row)-1] = cell(duration.HumanDuration(g.MaxRuntime.Duration))
		}
		if layout.Namespaces {
			row = slices.Insert(row, 0, cell(g.Metadata.Namespace))
		}
		if g.HoldsRoom() {
			running = append(running, append(row, cell(age(g.Started, now)), cell(timeLeft(g, now)), phaseStyle(g.Phase).Of(string(g.Phase)), cell(string(g.Standing))))
			continue
		}
		position := cell("")
		if g.Position > 0 {
			position = number(g.Position)
		}
		waiting = append(waiting, slices.Concat([]screen.Text{position}, row,
			[]screen.Text{cell(age(g.Queued, now)), cell(estimate(g, now)), cell(sentence(": ", string(g.Reason), g.Message))}))
	}
	section := func(title string, header []string, rows [][]screen.Text) {
		table := screen.Table{Overflow: screen.Cut}
		if layout.Wide {
			table.Overflow = screen.Spill
		}
		if !layout.NoHeaders {
			table.Header = header
			s.Line(screen.Bold.Of(fmt.Sprintf("%s: %d", title, len(rows))))
		}
		if len(rows) > 0 {
			table.Print(s, rows...)
		}
	}
	section("Waiting", slices.Concat([]string{"#"}, shared, []string{"WAITED", "START", "REASON"}), waiting)
	s.Line()
	section("Running", slices.Concat(shared, []string{"RAN", "LEFT", "PHASE", "STANDING"}), running)
	return s.Err()
}

func timeLeft(g *inspect.Gang, now time.Time) string {
	if g.MaxRuntime.Duration == 0 {
		return ""
	}
	return duration.HumanDuration(max(g.Started.Add(g.MaxRuntime.Duration).Sub(now), 0))
}

func estimate(g *inspect.Gang, now time.Time) string {
	switch {
	case g.NextStart.IsZero():
		return ""
	case g.Guessed:
		return until(g.NextStart, now) + " (guess)"
	}
	return until(g.NextStart, now)
}
