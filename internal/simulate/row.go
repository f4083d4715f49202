package simulate

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster/muster/internal/gang"
)

// row is the cells of one job, still as text.
type row struct {
	line  int
	cells [columns]string
}

// rows reads the text after the header, without empty rows or a last one of totals.
func (h header) rows(text string) (rows []row, err error) {
	for reader := newReader(text, h.separator); ; {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: %w", h.line+syntax.StartLine, syntax.Err)
		}
		if !slices.ContainsFunc(record, filled) {
			continue
		}
		line, _ := reader.FieldPos(0)
		r := row{line: h.line + line}
		if len(record) > h.width && slices.ContainsFunc(record[h.width:], filled) {
			return nil, fmt.Errorf("line %d, column %d: more values than the header has columns; quote any value that contains %q", r.line, h.width+1, h.separator)
		}
		for c, i := range h.index {
			if 0 <= i && i < len(record) {
				r.cells[c] = strings.TrimSpace(record[i])
			}
		}
		rows = append(rows, r)
	}
	if last := len(rows) - 1; last > 0 && slices.Contains([]string{"total", "totals", "grandtotal", "sum"}, plainHeading(rows[last].cells[nameColumn])) {
		rows = rows[:last]
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("no jobs after the header on line %d", h.line)
	}
	return rows, nil
}

// styleOf finds the decimal mark. Where commas separate the cells it is a point, unless a number shows otherwise.
func (h header) styleOf(rows []row) (style numberStyle) {
	for _, r := range rows {
		for _, cell := range r.cells[submittedColumn:] {
			style.learn(cell)
		}
	}
	if style.decimal == 0 && h.separator == ',' {
		style.decimal = '.'
	}
	return style
}

func (r row) job(h header, style numberStyle) (job Job, err error) {
	bad := func(c column, cause error) error {
		return fmt.Errorf("line %d, column %d (%s): %q: %w", r.line, h.index[c]+1, headings[c][0], gang.PlainText(r.cells[c], 40), cause)
	}
	if job.Submitted, err = style.instant(r.cells[submittedColumn]); err != nil {
		return job, bad(submittedColumn, err)
	}
	if job.Duration, err = style.seconds(r.cells[durationColumn], maxDuration); err != nil {
		return job, bad(durationColumn, err)
	}
	if job.GPUs, err = style.count(r.cells[gpusColumn]); err != nil {
		return job, bad(gpusColumn, err)
	}
	job.Name = cmp.Or(gang.PlainText(r.cells[nameColumn], maxNameLength), fmt.Sprintf("line %d", r.line))
	return job, nil
}
