// Package screen lays text out for a terminal: colour, tables and wrapping.
// Everything that it prints is first made plain, so the only control sequences
// that leave it are its own.
package screen

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/muster/muster/internal/gang"
)

// Style is the parameter of an SGR sequence.
type Style string

// The styles, all from the 16 colours that follow the user's theme.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Dim     Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Blue    Style = "34"
	Magenta Style = "35"
	Cyan    Style = "36"
)

// Hue is the i-th of a cycle of colours that tell things apart and mean nothing else.
func Hue(i int) Style {
	hues := [...]Style{Cyan, Magenta, Green, Yellow, Blue, "96", "95", "92", "93", "94"}
	return hues[max(i, 0)%len(hues)]
}

// Span is text in one style.
type Span struct {
	Text  string
	Style Style
}

// Text is a line, or a cell of a table.
type Text []Span

// Of is s in this style.
func (st Style) Of(s string) Text { return Text{{Text: s, Style: st}} }

// Width is the number of columns that the text takes.
func (t Text) Width() (n int) {
	for _, span := range t {
		n += runewidth.StringWidth(span.Text)
	}
	return n
}

// cut shortens the text to at most limit columns, the last of them an ellipsis.
func (t Text) cut(limit int) Text {
	if t.Width() <= limit {
		return t
	}
	for i, span := range t {
		if runewidth.StringWidth(span.Text) >= limit {
			return append(t[:i:i], Span{Text: runewidth.Truncate(span.Text, limit-1, "") + "…", Style: span.Style})
		}
		limit -= runewidth.StringWidth(span.Text)
	}
	return t
}

// Screen is a place to print to. After a write has failed it prints nothing more.
type Screen struct {
	Out    io.Writer
	Colour bool
	// Width is 0 where lines may be of any length.
	Width int
	err   error
}

// New gives a terminal its width, and colour unless NO_COLOR or TERM=dumb forbid it.
func New(out io.Writer) *Screen {
	s := &Screen{Out: out}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		s.Colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if columns, _, err := term.GetSize(int(f.Fd())); err == nil {
			s.Width = columns
		}
	}
	return s
}

// Err is the error of the write that failed, if any.
func (s *Screen) Err() error { return s.err }

// Paint gives the bytes of the text.
func (s *Screen) Paint(t Text) string {
	var b strings.Builder
	for _, span := range t {
		text := strings.Map(func(r rune) rune {
			if !unicode.IsPrint(r) {
				return ' '
			}
			return r
		}, span.Text)
		if s.Colour && span.Style != Plain && text != "" {
			text = "\x1b[" + string(span.Style) + "m" + text + "\x1b[0m"
		}
		b.WriteString(text)
	}
	return b.String()
}

// Line prints the parts as one line.
func (s *Screen) Line(parts ...Text) {
	var b strings.Builder
	for _, part := range parts {
		b.WriteString(s.Paint(part))
	}
	if s.err == nil {
		_, s.err = fmt.Fprintln(s.Out, strings.TrimRight(b.String(), " "))
	}
}

// Paragraph prints a lead and then the body, wrapped so that it stays right of the lead.
func (s *Screen) Paragraph(lead Text, style Style, body string) {
	indent := lead.Width()
	room := math.MaxInt
	if s.Width-indent >= narrowest {
		room = s.Width - indent
	}
	for _, line := range wrap(gang.PlainText(body, math.MaxInt), room) {
		s.Line(lead, style.Of(line))
		lead = spaces(indent)
	}
}

// narrowest is the least room in which cutting or wrapping leaves text readable.
const narrowest = 20

// wrap breaks at spaces, but not inside backquotes: a command stays fit to be copied.
func wrap(text string, room int) []string {
	quoted := false
	words := strings.FieldsFunc(text, func(r rune) bool {
		quoted = quoted != (r == '`')
		return r == ' ' && !quoted
	})
	lines := []string{""}
	for _, word := range words {
		switch last := &lines[len(lines)-1]; {
		case *last == "":
			*last = word
		case Plain.Of(*last).Width()+1+Plain.Of(word).Width() <= room:
			*last += " " + word
		default:
			lines = append(lines, word)
		}
	}
	return lines
}

func spaces(n int) Text { return Plain.Of(strings.Repeat(" ", max(n, 0))) }
