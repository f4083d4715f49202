package simulate

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
)

//go:embed page.html
var pageSource string

var pageTemplate = template.Must(template.New("page").Parse(pageSource))

const (
	// Charts are drawn in these units and stretched to the page.
	chartWidth  = 10_000.0
	chartHeight = 100.0
	// samples is the number of steps in a chart, and maxBars the bars in the timeline; more would stall a browser.
	samples = 1000
	maxBars = 40_000
)

type page struct {
	Title string
	Summary
	Ticks         []tick
	Busy, Backlog chart
	Bars          []bar
	Omitted       int
	NodeTicks     []tick
	Lanes, Height int
	Longest       []*Run
}

type tick struct {
	Percent string
	Label   string
}

type chart struct {
	Points string
	Top    int
}

// bar is a run of neighbouring GPUs of one job.
type bar struct {
	X, Width   string
	Lane, GPUs int
	Kind       string
	Text       string
}

// WriteHTML writes one page that needs no other file, no network and no script.
func WriteHTML(w io.Writer, title string, runs []Run, s Summary) error {
	levels := loadOf(runs)
	p := page{Title: title, Summary: s, Lanes: s.Nodes * s.GPUsPerNode}
	p.Height = min(max(3*p.Lanes, 160), 960)
	if len(levels) > 0 {
		axis := axis{levels[0].at, max(s.SpanHours, 1.0/3600)}
		p.Ticks = axis.ticks()
		p.Busy = axis.chart(levels, func(l level) int { return l.busy }, p.Lanes)
		p.Backlog = axis.chart(levels, func(l level) int { return l.waiting }, 1)
		p.Bars, p.Omitted = axis.bars(runs, s.GPUsPerNode)
	}
	for node := 0; node < s.Nodes; node += (s.Nodes + 19) / 20 {
		p.NodeTicks = append(p.NodeTicks, tick{fmt.Sprintf("%.2f", 100*float64(node)/float64(s.Nodes)), fmt.Sprint(node + 1)})
	}
	for i := range runs {
		if r := &runs[i]; r.ran() && r.WaitHours() > 0 {
			p.Longest = append(p.Longest, r)
		}
	}
	slices.SortStableFunc(p.Longest, func(a, b *Run) int { return cmp.Compare(b.WaitHours(), a.WaitHours()) })
	p.Longest = p.Longest[:min(len(p.Longest), 10)]
	return pageTemplate.Execute(w, p)
}

// axis maps time onto the width of a chart.
type axis struct {
	from  time.Time
	hours float64
}

func (a axis) x(t time.Time) float64 { return hoursBetween(a.from, t) / a.hours * chartWidth }

func (a axis) ticks() (ticks []tick) {
	span, unit := a.hours, "h"
	switch {
	case a.hours > 96:
		span, unit = a.hours/24, "d"
	case a.hours < 2:
		span, unit = a.hours*60, "min"
	}
	step := math.Pow(10, math.Floor(math.Log10(span)-1))
	for _, factor := range []float64{2, 2.5, 2} {
		if span/step > 12 {
			step *= factor
		}
	}
	for i := 0.0; i*step < 0.97*span; i++ {
		ticks = append(ticks, tick{fmt.Sprintf("%.2f", 100*i*step/span), fmt.Sprintf("%.6g %s", i*step, unit)})
	}
	return ticks
}

// chart draws the peak of a value in each step, so that no burst is averaged away.
func (a axis) chart(levels []level, value func(level) int, top int) chart {
	var peaks [samples]int
	sample := func(t time.Time) int { return min(int(a.x(t)/chartWidth*samples), samples-1) }
	for i, l := range levels[:len(levels)-1] {
		if until := levels[i+1].at; until.After(l.at) {
			for n := sample(l.at); n <= sample(until); n++ {
				peaks[n] = max(peaks[n], value(l))
			}
			top = max(top, value(l))
		}
	}
	var points strings.Builder
	fmt.Fprintf(&points, "0,%.0f", chartHeight)
	for n, peak := range peaks {
		y := chartHeight * (1 - float64(peak)/float64(top))
		fmt.Fprintf(&points, " %.0f,%.1f %.0f,%.1f", float64(n)*chartWidth/samples, y, float64(n+1)*chartWidth/samples, y)
	}
	fmt.Fprintf(&points, " %.0f,%.0f", chartWidth, chartHeight)
	return chart{points.String(), top}
}

// bars gives each pod the lowest GPUs of its node that are free when it starts.
// If there are too many, it keeps those of the jobs that took the most GPU time.
func (a axis) bars(runs []Run, perNode int) (bars []bar, omitted int) {
	type turnOf struct {
		*Run
		Turn
	}
	order := make([]turnOf, 0, len(runs))
	for i := range runs {
		for _, turn := range runs[i].Turns {
			if runs[i].GPUs > 0 {
				order = append(order, turnOf{&runs[i], turn})
			}
		}
	}
	area := func(r turnOf) float64 { return float64(r.GPUs) * hoursBetween(r.Start, r.End) }
	if len(order) > maxBars {
		slices.SortStableFunc(order, func(a, b turnOf) int { return cmp.Compare(area(b), area(a)) })
		order, omitted = order[:maxBars], len(order)-maxBars
	}
	slices.SortStableFunc(order, func(a, b turnOf) int { return cmp.Or(a.Start.Compare(b.Start), a.End.Compare(b.End)) })
	busyUntil := map[int]time.Time{}
	for _, r := range order {
		b := bar{
			X: fmt.Sprintf("%.1f", a.x(r.Start)), Width: fmt.Sprintf("%.1f", max(a.x(r.End)-a.x(r.Start), 1)), Kind: r.kind(perNode),
			Text: fmt.Sprintf("%s\n%s, waited %.2f h, ran %.2f h", r.Name, gang.Plural(r.GPUs, "GPU"), r.WaitHours(), r.Duration.Hours()),
		}
		first := len(bars)
		for _, pod := range r.Pods {
			for lane, left := pod.Node*perNode, pod.GPUs; left > 0; lane++ {
				if busyUntil[lane].After(r.Start) {
					continue
				}
				busyUntil[lane], left = r.End, left-1
				if last := len(bars) - 1; last >= first && bars[last].Lane+bars[last].GPUs == lane {
					bars[last].GPUs++
				} else {
					b.Lane, b.GPUs = lane, 1
					bars = append(bars, b)
				}
			}
		}
	}
	return bars, omitted
}

func (r *Run) kind(perNode int) string {
	switch {
	case r.isMultiNode():
		return "multi"
	case r.GPUs == perNode:
		return "whole"
	}
	return "part"
}
