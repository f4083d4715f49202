package render

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/screen"
)

// Layout is how a table of gangs or nodes is drawn.
type Layout struct {
	// Namespaces adds the namespace to each gang.
	Namespaces bool
	Wide       bool
	NoHeaders  bool
	// Watch leaves room in the columns for what later rows may hold.
	Watch bool
}

// GangTable is the table of `get`.
type GangTable struct {
	screen *screen.Screen
	layout Layout
	table  screen.Table
	// shown is the last row of each gang, at a fixed time so that ageing is no change.
	shown map[gang.Key]string
}

// NewGangTable makes a table with no rows yet.
func NewGangTable(s *screen.Screen, layout Layout) *GangTable {
	t := &GangTable{screen: s, layout: layout, table: screen.Table{Overflow: screen.Cut}, shown: map[gang.Key]string{}}
	header := []string{"NAME", "PHASE", "READY", "GPUS", "RESTARTS", "AGE", "REASON", "DETAIL"}
	if layout.Wide {
		header = slices.Insert(header, len(header)-1, "ATTEMPT", "OWNER", "NODES")
		t.table.Overflow = screen.Spill
	}
	if layout.Namespaces {
		header = slices.Insert(header, 0, "NAMESPACE")
	}
	if layout.Watch {
		for name, width := range map[string]int{"PHASE": len(gang.Assembling), "AGE": len("9m59s"), "REASON": len(gang.ReasonMembersMissing)} {
			t.table.Reserve(slices.Index(header, name), width)
		}
	}
	if !layout.NoHeaders {
		t.table.Header = header
	}
	return t
}

// Print adds a row for each gang, unless it would repeat that gang's last.
func (t *GangTable) Print(gangs []*inspect.Gang, now time.Time) error {
	var rows [][]screen.Text
	for _, g := range gangs {
		if row := fmt.Sprint(t.row(g, g.Metadata.Created)); row != t.shown[g.Key()] {
			t.shown[g.Key()] = row
			rows = append(rows, t.row(g, now))
		}
		if g.Phase == inspect.Deleted {
			delete(t.shown, g.Key())
		}
	}
	if len(rows) > 0 {
		t.table.Print(t.screen, rows...)
	}
	return t.screen.Err()
}

func (t *GangTable) row(g *inspect.Gang, now time.Time) (row []screen.Text) {
	if t.layout.Namespaces {
		row = append(row, cell(g.Metadata.Namespace))
	}
	row = append(row,
		cell(g.Metadata.Name), phaseStyle(g.Phase).Of(string(g.Phase)), cell(fmt.Sprintf("%d/%s", g.Ready, size(g))),
		number(g.GPUs), number(g.Restarts), cell(age(g.Metadata.Created, now)), cell(string(g.Reason)))
	if t.layout.Wide {
		row = append(row, number(g.Attempt), cell(few(owners(g))), cell(few(g.Nodes())))
	}
	return append(row, screen.Plain.Of(detail(g, now)))
}

// detail is the one thing most worth knowing, shortest part first, as a narrow terminal cuts its end.
func detail(g *inspect.Gang, now time.Time) string {
	var position, start string
	if g.Position > 0 {
		position = fmt.Sprintf("#%d in queue", g.Position)
	}
	switch {
	case g.Phase == gang.Running && g.Reason == gang.ReasonStarted:
		// The message would only repeat the column READY.
		return g.Progress
	case g.Phase == gang.Running:
		return sentence("; ", g.Progress, g.Message)
	case g.NextStart.IsZero():
	case g.Reason == gang.ReasonOutsideWindow:
		return "starts " + moment(g.NextStart, now)
	case g.Guessed:
		start = "guessed " + until(g.NextStart, now)
	default:
		start = "expected " + until(g.NextStart, now)
	}
	return sentence(": ", sentence(", ", position, start), g.Message)
}
