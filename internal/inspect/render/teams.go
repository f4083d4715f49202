package render

import (
	"fmt"
	"strings"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/screen"
	"github.com/muster/muster/internal/teams"
)

// The marks of a team's bar. What it leaves of its guarantee has markFree.
const (
	markGuaranteed = "#"
	markBorrowed   = "+"
)

// Teams draws a row for each team and kind of GPU. All bars have one scale.
func Teams(s *screen.Screen, all []*inspect.Team, layout Layout) error {
	table := screen.Table{Header: []string{"TEAM", "KIND", "GUARANTEE", "CAP", "USED", "BORROWED", "WAITING", "GPU-HOURS", "WEIGHT", "GPUS"}}
	if layout.NoHeaders {
		table.Header = nil
	}
	perMark := int64(1)
	for _, t := range all {
		for _, k := range t.Kinds {
			perMark = max(perMark, (max(k.Used-k.Borrowed, k.Guarantee)+k.Borrowed+widestBar-1)/widestBar)
		}
	}
	var rows [][]screen.Text
	for _, t := range all {
		kinds := t.Kinds
		if len(kinds) == 0 {
			kinds = []teams.KindStatus{{}}
		}
		for i, k := range kinds {
			row := []screen.Text{cell(t.Name), cell(string(k.Kind)), number(k.Guarantee), cell(""), number(k.Used), number(k.Borrowed), cell(""), cell(""), cell(""), teamBar(k, perMark)}
			if k.Cap != nil {
				row[3] = number(*k.Cap)
			}
			if i == 0 {
				row[6], row[7], row[8] = cell(fmt.Sprintf("%d/%d", t.WaitingGangs, t.WaitingGPUs)), cell(fmt.Sprintf("%.1f", t.GPUHours)), number(t.Weight)
			}
			rows = append(rows, row)
		}
	}
	table.Print(s, rows...)
	if !layout.NoHeaders {
		s.Line()
		s.Paragraph(nil, screen.Dim, fmt.Sprintf("%s guaranteed, %s guarantee not in use, %s borrowed; %s a mark. WAITING is gangs/GPUs. GPU-HOURS are recent ones.",
			markGuaranteed, markFree, markBorrowed, gang.Plural(perMark, "GPU")))
	}
	return s.Err()
}

func teamBar(k teams.KindStatus, perMark int64) (bar screen.Text) {
	draw := func(mark string, style screen.Style, gpus int64) {
		if gpus > 0 {
			bar = append(bar, screen.Span{Text: strings.Repeat(mark, int(min((gpus+perMark-1)/perMark, widestBar))), Style: style})
		}
	}
	draw(markGuaranteed, screen.Green, k.Used-k.Borrowed)
	draw(markFree, screen.Dim, k.Guarantee-(k.Used-k.Borrowed))
	if draw(markBorrowed, screen.Yellow, k.Borrowed); bar == nil {
		return cell("")
	}
	return bar
}
