package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/screen"
	"github.com/muster/muster/internal/place"
)

const (
	indent = 2
	// mostRanks and mostEvents keep a description near one screen.
	mostRanks  = 32
	mostEvents = 20
)

// Describe prints all that is known of a gang. Unless whole is set, it leaves
// out the ranks of a large gang that are like the rest, and the oldest events.
func Describe(s *screen.Screen, g *inspect.Gang, now time.Time, whole bool) {
	field := func(name string, style screen.Style, value string) {
		if value != "" {
			s.Paragraph(screen.Bold.Of(fmt.Sprintf("%-14s", name+":")), style, value)
		}
	}
	field("Name", screen.Plain, g.Metadata.Name)
	field("Namespace", screen.Plain, g.Metadata.Namespace)
	field("Owner", screen.Plain, strings.Join(owners(g), ", "))
	field("Created", screen.Plain, moment(g.Metadata.Created, now))
	field("Framework", screen.Plain, sentence(", addressed by ", string(g.Framework), string(g.Address)))
	field("Demand", screen.Plain, place.ResourcesOf(g.Demand).String())
	s.Line()
	field("Phase", phaseStyle(g.Phase), sentence(" for ", string(g.Phase), age(g.Since, now)))
	field("Reason", screen.Plain, sentence(": ", string(g.Reason), g.Message))
	field("Ready", screen.Plain, readiness(g))
	if g.Position > 0 {
		field("Position", screen.Plain, fmt.Sprintf("%d in the queue", g.Position))
	}
	field("Next start", screen.Plain, nextStart(g, now))
	field("Must end by", screen.Plain, moment(g.Deadline, now))
	field("Progress", screen.Plain, progress(g, now))
	field("Attempt", screen.Plain, attempt(g))
	field("Standing", screen.Plain, standings[g.Standing])
	field("GPU-hours", screen.Plain, gpuHours(g.Ledger.Until(now)))
	field("Failed first", screen.Red, failure(g))
	field("What to do", screen.Cyan, advise(g, now))
	describeMembers(s, g, whole)
	describeEvents(s, g.Events, now, whole)
}

var standings = map[gang.Standing]string{
	gang.Guaranteed: "guaranteed: no other team can evict it",
	gang.Borrowing:  "borrowing: a team may reclaim its room for a guarantee",
}

func gpuHours(l gang.Ledger) string {
	hours := func(seconds int64) string {
		return strconv.FormatFloat(float64(seconds)/time.Hour.Seconds(), 'f', 2, 64)
	}
	names := map[gang.Activity]string{gang.ActivityPreempted: "stopping after preemption", gang.ActivityReserved: "kept idle for it"}
	var parts []string
	for _, activity := range gang.Activities() {
		if l.Seconds[activity] > 0 {
			parts = append(parts, hours(l.Seconds[activity])+" "+cmp.Or(names[activity], string(activity)))
		}
	}
	if l.Lost > 0 {
		return strings.Join(parts, ", ") + "; " + hours(l.Lost) + " of these in attempts that were preempted"
	}
	return strings.Join(parts, ", ")
}

func readiness(g *inspect.Gang) string {
	if g.MinSize > 0 {
		return fmt.Sprintf("%d of %s (elastic, at least %d)", g.Ready, size(g), g.MinSize)
	}
	return fmt.Sprintf("%d of %s", g.Ready, size(g))
}

func nextStart(g *inspect.Gang, now time.Time) string {
	switch {
	case g.Reason == gang.ReasonOutsideWindow && !g.NextStart.IsZero():
		return moment(g.NextStart, now) + ", when its window opens"
	case !g.NextStart.IsZero() && g.Guessed:
		return moment(g.NextStart, now) + ", a guess from earlier runs"
	case !g.NextStart.IsZero():
		return moment(g.NextStart, now) + ", going by declared runtimes"
	case g.RetryAt.After(now) && !g.Phase.Ended():
		return moment(g.RetryAt, now) + ", after the restart delay"
	}
	return ""
}

func progress(g *inspect.Gang, now time.Time) string {
	if g.Progress == "" || g.Moved.IsZero() || g.Phase != gang.Running {
		return g.Progress
	}
	return fmt.Sprintf("%s (moved %s ago)", g.Progress, age(g.Moved, now))
}

func attempt(g *inspect.Gang) string {
	switch {
	case g.OnFailure == "":
		return ""
	case g.OnFailure == gang.Fail:
		return fmt.Sprintf("%d (on failure: fail)", g.Attempt)
	case g.OnFailure == gang.LeftToOwner:
		return fmt.Sprintf("%d (on failure: its owner decides)", g.Attempt)
	case g.MaxRestarts != nil:
		return fmt.Sprintf("%d (on failure: %s; %d of %d spent)", g.Attempt, g.OnFailure, g.Restarts, *g.MaxRestarts)
	}
	return fmt.Sprintf("%d (on failure: %s; %d spent, no limit)", g.Attempt, g.OnFailure, g.Restarts)
}

func failure(g *inspect.Gang) string {
	f := g.Failure
	if f == nil {
		return ""
	}
	who, what := "the gang as a whole", string(f.Reason)
	if f.Rank != gang.NoIndex {
		who = sentence(" on ", sentence(", pod ", fmt.Sprintf("rank %d", f.Rank), f.Pod), f.Node)
	}
	if f.ExitCode != 0 {
		what = sentence(" ", f.Container, fmt.Sprintf("exited with code %d", f.ExitCode))
	} else if !strings.Contains(g.Message, f.Message) {
		what = f.Message
	}
	return fmt.Sprintf("%s, in attempt %d: %s", who, f.Attempt, what)
}

func describeMembers(s *screen.Screen, g *inspect.Gang, whole bool) {
	if len(g.Members) == 0 {
		return
	}
	shown, usual := g.Members, ""
	if !whole && len(shown) > mostRanks {
		shown, usual = remarkable(g.Members)
	}
	roles := slices.ContainsFunc(g.Members, func(m inspect.Member) bool { return m.Role != "" })
	table := screen.Table{Header: []string{"RANK", "POD", "HOST", "ADDRESS", "PORTS", "STATE"}, Indent: indent}
	if roles {
		table.Header = slices.Insert(table.Header, 1, "ROLE")
	}
	var rows [][]screen.Text
	for _, m := range shown {
		row := []screen.Text{cell(""), cell(m.Pod), cell(m.Node), cell(m.Address), cell(ranges(m.Ports)), memberState(m)}
		if m.Rank != gang.NoIndex {
			row[0] = cell(strconv.Itoa(m.Rank))
		}
		if roles {
			row = slices.Insert(row, 1, cell(m.Role))
		}
		rows = append(rows, row)
	}
	if !whole {
		table.Overflow = screen.Cut
	}
	s.Line()
	s.Line(screen.Bold.Of("Ranks:"))
	table.Print(s, rows...)
	if hidden := len(g.Members) - len(shown); hidden > 0 {
		s.Line(screen.Dim.Of(fmt.Sprintf("%*s… and %d more, mostly %s; --all shows them", indent, "", hidden, usual)))
	}
}

func memberState(m inspect.Member) screen.Text {
	text := healthStyle(m.Health).Of(m.State)
	if m.Earlier {
		text = append(text, screen.Dim.Of(fmt.Sprintf(" in attempt %d", m.Attempt))...)
	}
	if m.Detail != "" {
		text = append(text, screen.Plain.Of(": "+m.Detail)...)
	}
	return text
}

// remarkable picks the first few members, and those whose state is not the usual one.
func remarkable(members []inspect.Member) (picked []inspect.Member, usual string) {
	const first = 8
	counts := map[string]int{}
	for _, m := range members {
		if counts[m.State]++; counts[m.State] > counts[usual] {
			usual = m.State
		}
	}
	for i, m := range members {
		if (i < first || m.State != usual) && len(picked) < mostRanks {
			picked = append(picked, m)
		}
	}
	return picked, usual
}

func describeEvents(s *screen.Screen, events []inspect.Event, now time.Time, whole bool) {
	if len(events) == 0 {
		return
	}
	s.Line()
	s.Line(screen.Bold.Of("Events:"))
	if older := len(events) - mostEvents; older > 0 && !whole {
		s.Line(screen.Dim.Of(fmt.Sprintf("%*s… %d older; --all shows them", indent, "", older)))
		events = events[older:]
	}
	var rows [][]screen.Text
	for _, e := range events {
		when, style := age(e.Time, now), screen.Plain
		if e.Count > 1 {
			when += fmt.Sprintf(" (x%d)", e.Count)
		}
		if e.Type == corev1.EventTypeWarning {
			style = screen.Yellow
		}
		rows = append(rows, []screen.Text{cell(when), style.Of(e.Reason), cell(e.From), cell(e.Message)})
	}
	table := screen.Table{Header: []string{"AGE", "REASON", "FROM", "MESSAGE"}, Indent: indent, Overflow: screen.Wrap}
	table.Print(s, rows...)
}
