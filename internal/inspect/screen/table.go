package screen

// Overflow says what becomes of a last column that is too long for the screen.
type Overflow int

// The kinds of Overflow.
const (
	Spill Overflow = iota
	Cut
	Wrap
)

const gutter = 3

// Table aligns rows in columns. It remembers their widths from one Print to
// the next, so that the rows of a watch line up.
type Table struct {
	// Header is printed once, and not at all if it is nil.
	Header   []string
	Indent   int
	Overflow Overflow
	widths   []int
}

// Reserve makes a column at least this wide, for values that are yet to come.
func (t *Table) Reserve(column, width int) {
	for len(t.widths) <= column {
		t.widths = append(t.widths, 0)
	}
	t.widths[column] = max(t.widths[column], width)
}

// Print prints rows, after the header if that is still due.
func (t *Table) Print(s *Screen, rows ...[]Text) {
	if t.Header != nil {
		header := make([]Text, len(t.Header))
		for i, name := range t.Header {
			header[i] = Bold.Of(name)
		}
		rows, t.Header = append([][]Text{header}, rows...), nil
	}
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			t.Reserve(i, cell.Width())
		}
	}
	for _, row := range rows {
		lead, last := spaces(t.Indent), row[len(row)-1]
		for i, cell := range row[:len(row)-1] {
			lead = append(append(lead, cell...), spaces(t.widths[i]-cell.Width()+gutter)...)
		}
		switch room := s.Width - lead.Width(); {
		case t.Overflow == Wrap && len(last) == 1:
			s.Paragraph(lead, last[0].Style, last[0].Text)
		case t.Overflow == Cut && s.Width > 0:
			s.Line(lead, last.cut(max(room, narrowest/2)))
		default:
			s.Line(lead, last)
		}
	}
}
