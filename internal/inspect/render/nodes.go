package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/screen"
)

// The marks of the GPUs that no gang holds.
const (
	markOther    = "#"
	markFree     = "·"
	markHidden   = "?"
	markReserved = "~"
	markClosed   = "x"
)

// widestBar is the most marks in a row. Time-slicing gives a node hundreds of GPUs.
const widestBar = 32

// Nodes draws each node as one mark a GPU. A gang has a letter as well as a
// colour, so the picture survives a pipe. Gangs outside the reader's namespace are named with theirs.
func Nodes(s *screen.Screen, nodes []*inspect.Node, namespace string, layout Layout) error {
	p := picture{namespace: namespace, layout: layout, letters: assignLetters(nodes), marks: map[string]bool{}}
	table := screen.Table{Header: []string{"NODE", "STATUS", "GPUS", "FREE", "HELD BY"}, Overflow: screen.Cut}
	if layout.Wide {
		table.Header, table.Overflow = slices.Insert(table.Header, 1, "HOSTNAME"), screen.Spill
	}
	noted := slices.ContainsFunc(nodes, func(n *inspect.Node) bool { return remarks(n) != "" })
	if noted {
		table.Header = slices.Insert(table.Header, len(table.Header)-1, "NOTES")
	}
	if layout.NoHeaders {
		table.Header = nil
	}
	var rows [][]screen.Text
	for _, n := range nodes {
		status := cell(n.Status)
		if n.Status != "Ready" && n.Status != "" {
			status = screen.Red.Of(n.Status)
		}
		row := []screen.Text{cell(n.Metadata.Name), status, p.bar(n), cell(known(n.Free) + "/" + known(n.GPUs)), p.holders(n)}
		if layout.Wide {
			row = slices.Insert(row, 1, cell(n.Hostname))
		}
		if noted {
			row = slices.Insert(row, len(row)-1, cell(remarks(n)))
		}
		rows = append(rows, row)
	}
	table.Print(s, rows...)
	if !layout.NoHeaders {
		s.Line()
		s.Paragraph(nil, screen.Plain, totals(nodes))
		s.Line(screen.Dim.Of(p.legend()))
	}
	return s.Err()
}

func remarks(n *inspect.Node) string {
	var parts []string
	for _, taint := range n.Taints {
		parts = append(parts, "taint "+taint)
	}
	if r := n.Report; r.Health != "" {
		parts = append(parts, r.Health+": "+r.Signal)
	}
	if blame := n.Report.Blame; blame >= health.Blamed {
		parts = append(parts, fmt.Sprintf("avoided: blame %.1f", blame))
	} else if blame > 0 {
		parts = append(parts, fmt.Sprintf("blame %.1f", blame))
	}
	if !n.Maintenance.IsZero() {
		parts = append(parts, "maintenance "+n.Maintenance.Format(time.RFC3339))
	}
	if n.Report.Reserved > 0 {
		parts = append(parts, fmt.Sprint(n.Report.Reserved, " reserved"))
	}
	return strings.Join(parts, "; ")
}

type picture struct {
	namespace string
	layout    Layout
	letters   map[gang.Key]int
	// marks are the kinds that were drawn, for the legend.
	marks map[string]bool
}

func keyOf(h inspect.Holder) gang.Key { return gang.Key{Namespace: h.Namespace, Name: h.Gang} }

// assignLetters goes round the alphabet. After Z letters repeat, but not on a gang's first node.
func assignLetters(nodes []*inspect.Node) map[gang.Key]int {
	const alphabet = 26
	letters, next := map[gang.Key]int{}, 0
	for _, n := range nodes {
		inUse := func(h inspect.Holder) bool {
			letter, ok := letters[keyOf(h)]
			return ok && letter == next%alphabet
		}
		for _, h := range n.Holders {
			if _, ok := letters[keyOf(h)]; ok || h.Gang == "" {
				continue
			}
			for tries := 0; tries < alphabet && slices.ContainsFunc(n.Holders, inUse); tries++ {
				next++
			}
			letters[keyOf(h)] = next % alphabet
			next++
		}
	}
	return letters
}

func (p *picture) mark(h inspect.Holder) screen.Span {
	if h.Gang == "" {
		return screen.Span{Text: markOther}
	}
	letter := p.letters[keyOf(h)]
	return screen.Span{Text: string(rune('A' + letter)), Style: screen.Hue(letter)}
}

func (p *picture) bar(n *inspect.Node) (bar screen.Text) {
	total := n.Held()
	if n.GPUs != nil {
		total = max(total, *n.GPUs)
	}
	perMark := max((total+widestBar-1)/widestBar, 1)
	draw := func(kind string, mark screen.Span, gpus int64) {
		if gpus > 0 {
			p.marks[kind] = true
			bar = append(bar, screen.Span{Text: strings.Repeat(mark.Text, int((gpus+perMark-1)/perMark)), Style: mark.Style})
		}
	}
	for _, h := range n.Holders {
		mark, kind := p.mark(h), "A"
		if h.Gang == "" {
			kind = markOther
		}
		draw(kind, mark, h.GPUs)
		draw("a", screen.Span{Text: strings.ToLower(mark.Text), Style: mark.Style}, h.Retained)
	}
	rest := markFree
	if n.Free == nil {
		rest = markHidden
	}
	idle := markReserved
	if n.Closed {
		idle = markClosed
	}
	draw(idle, screen.Span{Text: idle, Style: screen.Dim}, n.Idle())
	draw(rest, screen.Span{Text: rest, Style: screen.Dim}, total-n.Held()-n.Idle())
	if bar == nil {
		return cell("")
	}
	return bar
}

func (p *picture) holders(n *inspect.Node) (text screen.Text) {
	for i, h := range n.Holders {
		name := h.Gang
		switch {
		case h.Pods == 0 && h.Gang == "":
			name = "shared claims"
		case h.Gang == "":
			name = gang.Plural(h.Pods, "other pod")
		case h.Namespace != p.namespace:
			name = keyOf(h).String()
		}
		if p.layout.Wide && len(h.Ranks) > 0 {
			name += "[" + ranges(h.Ranks) + "]"
		}
		if i > 0 {
			text = append(text, screen.Span{Text: "  "})
		}
		text = append(text, p.mark(h), screen.Span{Text: " " + name})
	}
	return text
}

func (p *picture) legend() string {
	var parts []string
	for _, entry := range [][2]string{
		{"A", "a gang's"}, {"a", "kept for it"}, {markOther, "in no gang"}, {markReserved, "reserved"}, {markClosed, "takes no gang"},
		{markFree, "free"}, {markHidden, "free, or another namespace's"},
	} {
		if p.marks[entry[0]] {
			parts = append(parts, entry[0]+" "+entry[1])
		}
	}
	return strings.Join(parts, "   ")
}

// totals counts as free only what a gang could be given now.
func totals(nodes []*inspect.Node) string {
	var all, held, free, unusable, reserved int64
	wholeNodes := 0
	for _, n := range nodes {
		held += n.Held()
		if n.Free == nil {
			continue
		}
		all += *n.GPUs
		if n.Closed {
			unusable += n.Idle()
			continue
		}
		reserved += n.Idle()
		if free += *n.Free; *n.Free == *n.GPUs && *n.GPUs > 0 {
			wholeNodes++
		}
	}
	if len(nodes) > 0 && nodes[0].Free == nil {
		return gang.Plural(held, "GPU") + " held."
	}
	text := fmt.Sprintf("%d of %s free, with %s.", free, gang.Plural(all, "GPU"), gang.Plural(wholeNodes, "whole node"))
	if reserved > 0 {
		text += fmt.Sprintf(" %d more are reserved for the queue.", reserved)
	}
	if unusable > 0 {
		text += fmt.Sprintf(" %d more are on nodes that take no gang.", unusable)
	}
	return text
}

func known(n *int64) string {
	if n == nil {
		return markHidden
	}
	return fmt.Sprint(*n)
}
