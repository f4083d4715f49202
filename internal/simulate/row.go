package simulate

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
)

// row is the cells of one job, still as text.
type row struct {
	line  int
	cells [columns]string
}

// readTable reads CSV as spreadsheets save it, and the output of sacct -P.
func readTable(t *Trace, text string) error {
	h, rest, err := findHeader(text)
	if err != nil {
		return err
	}
	rows, err := h.rows(rest)
	if err != nil {
		return err
	}
	if ignored := h.ignored(); len(ignored) > 0 {
		t.Notes = append(t.Notes, "Ignored columns: "+strings.Join(ignored, ", ")+".")
	}
	if h.slurm {
		rows = slurmJobs(t, rows)
	}
	style, rounded := h.styleOf(rows), 0
	for _, row := range rows {
		job, gpus, err := row.job(h, style)
		if err != nil {
			return err
		}
		if job.GPUs = int(math.Ceil(gpus)); float64(job.GPUs) != gpus {
			rounded++
		}
		t.Jobs = append(t.Jobs, job)
	}
	t.note(rounded, "job", "Rounded up to whole GPUs: %s.")
	if looksLikeDays(t.Jobs) {
		return fmt.Errorf("column %d (%s): these look like a spreadsheet's dates, which count days: save them as 2024-03-01 14:30:00, or as seconds from 0", h.index[submittedColumn]+1, headings[submittedColumn][0])
	}
	return nil
}

// looksLikeDays reports whether all submissions, as days from 1900, are in this century, and some are not whole.
// As seconds they would all lie within hours of each other, with nothing in the first ten.
func looksLikeDays(jobs []Job) bool {
	const year2000, year2100 = 36526 * time.Second, 73051 * time.Second
	return slices.ContainsFunc(jobs, func(j Job) bool { return j.Submitted%time.Second != 0 }) &&
		!slices.ContainsFunc(jobs, func(j Job) bool { return j.Submitted < year2000 || j.Submitted > year2100 })
}

// rows reads the text after the header, without empty rows or a last one of totals.
func (h header) rows(text string) (rows []row, err error) {
	if h.slurm && h.separator == '|' && !h.quoted {
		// sacct quotes nothing, so a quote in a job's name is only text.
		text = strings.ReplaceAll(text, `"`, "'")
	}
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
		if width := len(h.names); len(record) > width && slices.ContainsFunc(record[width:], filled) {
			return nil, fmt.Errorf("line %d, column %d: more values than the header has columns; quote any value that contains %q", r.line, width+1, h.separator)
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
	if h.slurm {
		return numberStyle{decimal: '.', slurm: true}
	}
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

func (r row) job(h header, style numberStyle) (job Job, gpus float64, err error) {
	bad := func(c column, cause error) error {
		return fmt.Errorf("line %d, column %d (%s): %q: %w", r.line, h.index[c]+1, headings[c][0], gang.PlainText(r.cells[c], 40), cause)
	}
	if job.Submitted, err = style.instant(r.cells[submittedColumn]); err != nil {
		return job, 0, bad(submittedColumn, err)
	}
	if job.Duration, err = style.length(r.cells[durationColumn]); err != nil {
		return job, 0, bad(durationColumn, err)
	}
	if gpus, err = style.count(r.cells[gpusColumn]); err != nil {
		return job, 0, bad(gpusColumn, err)
	}
	if limit := r.cells[limitColumn]; !slices.Contains([]string{"", "unlimited", "partition_limit", "invalid", "none"}, strings.ToLower(limit)) {
		if job.Limit, err = style.length(limit); err != nil {
			return job, 0, bad(limitColumn, err)
		}
	}
	if job.Priority, err = style.priority(r.cells[priorityColumn]); err != nil {
		return job, 0, bad(priorityColumn, err)
	}
	job.User, job.Workload = gang.PlainText(r.cells[userColumn], maxNameLength), gang.PlainText(r.cells[workloadColumn], maxNameLength)
	job.Name = cmp.Or(gang.PlainText(r.cells[nameColumn], maxNameLength), fmt.Sprintf("line %d", r.line))
	return job, gpus, nil
}
