// Package render draws what package inspect gathered. It calls no API and reads no clock.
package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/screen"
)

// none fills an empty cell, so that awk and cut count columns right.
const none = "-"

func cell(text string) screen.Text {
	if text == "" {
		return screen.Dim.Of(none)
	}
	return screen.Plain.Of(text)
}

func number[N int | int64](n N) screen.Text { return screen.Plain.Of(strconv.FormatInt(int64(n), 10)) }

func phaseStyle(phase gang.Phase) screen.Style {
	return cmp.Or(map[gang.Phase]screen.Style{
		gang.Assembling: screen.Yellow, gang.Queued: screen.Yellow, gang.Starting: screen.Cyan, gang.Running: screen.Green,
		gang.Restarting: screen.Magenta, gang.Succeeded: screen.Blue, gang.Failed: screen.Red, gang.Invalid: screen.Red,
	}[phase], screen.Dim)
}

func healthStyle(health inspect.Health) screen.Style {
	return map[inspect.Health]screen.Style{
		inspect.Waiting: screen.Yellow, inspect.Working: screen.Green, inspect.Done: screen.Blue, inspect.Broken: screen.Red,
	}[health]
}

// age is empty for a time that is not known. Clocks differ, so it is never negative.
func age(then, now time.Time) string {
	if then.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(now.Sub(then), 0))
}

func until(then, now time.Time) string {
	if then.Sub(now) < time.Second {
		return "now"
	}
	return "in " + duration.HumanDuration(then.Sub(now))
}

// moment is a time in the reader's zone, and how far off it is.
func moment(then, now time.Time) string {
	if then.IsZero() {
		return ""
	}
	text := then.In(now.Location()).Format("Mon 2 Jan 15:04 MST")
	if then.After(now) {
		return text + " (" + until(then, now) + ")"
	}
	return text + " (" + age(then, now) + " ago)"
}

func size(g *inspect.Gang) string {
	if g.Size == 0 {
		return "?"
	}
	return strconv.Itoa(g.Size)
}

func ranges(numbers []int) string { return gang.Ranges(numbers, ",", len(numbers)) }

// few names the first of a list that may have thousands.
func few(names []string) string {
	const most = 3
	if len(names) > most+1 {
		return fmt.Sprintf("%s,+%d", strings.Join(names[:most], ","), len(names)-most)
	}
	return strings.Join(names, ",")
}

func owners(g *inspect.Gang) (names []string) {
	for _, owner := range g.Owners {
		names = append(names, strings.ToLower(owner.Kind)+"/"+owner.Name)
	}
	return names
}

// sentence joins the parts that are not empty.
func sentence(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
