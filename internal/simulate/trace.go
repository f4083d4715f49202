// Package simulate replays a trace of jobs through the queue and the planner
// that the server uses, and reports who waited for how long.
package simulate

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/internal/textfile"
)

// Job is one row of a trace.
type Job struct {
	Name string
	// Submitted counts from any fixed time.
	Submitted, Duration time.Duration
	GPUs                int
}

const (
	// maxTraceBytes is the size of some four million jobs.
	maxTraceBytes = 256 << 20
	// maxTitleLines may come before the header.
	maxTitleLines = 20
	maxNameLength = 200
)

type column int

const (
	nameColumn column = iota
	submittedColumn
	durationColumn
	gpusColumn
	columns
)

// headings has the documented name of each column, then others that mean the same.
var headings = [columns][]string{
	nameColumn:      {"job_id", "job_name", "name", "job", "id"},
	submittedColumn: {"submission_time", "submit_time", "submitted"},
	durationColumn:  {"duration"},
	gpusColumn:      {"num_gpu", "num_gpus", "gpu_num", "gpus"},
}

// header is where a trace keeps its columns.
type header struct {
	separator rune
	line      int
	width     int
	index     [columns]int // -1 if missing
}

// ReadTrace reads CSV as spreadsheets save it. The jobs come back in order of submission.
func ReadTrace(r io.Reader) ([]Job, error) {
	text, err := textfile.Read(r, maxTraceBytes)
	if err != nil {
		return nil, err
	}
	h, rest, err := findHeader(text)
	if err != nil {
		return nil, err
	}
	rows, err := h.rows(rest)
	if err != nil {
		return nil, err
	}
	style := h.styleOf(rows)
	jobs := make([]Job, len(rows))
	for i, row := range rows {
		if jobs[i], err = row.job(h, style); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(jobs, func(a, b Job) int { return cmp.Compare(a.Submitted, b.Submitted) })
	return jobs, nil
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
	r.TrimLeadingSpace = separator != '\t'
	return r
}

// findHeader tries each separator on the first lines. It returns the text after the header.
func findHeader(text string) (h header, rest string, err error) {
	var closest header
	most := 0
	for line, titles := 1, 0; text != "" && titles <= maxTitleLines; line++ {
		var first string
		first, text, _ = strings.Cut(text, "\n")
		if filled(strings.Trim(first, ",;|\t")) {
			titles++
		}
		for _, separator := range ",;\t|" {
			cells, _ := newReader(first, separator).Read()
			h, twice := headerOf(cells)
			h.separator, h.line = separator, line
			switch found := len(headings) - 1 - len(h.missing()); {
			case len(h.missing()) == 0 && twice != "":
				return h, "", fmt.Errorf("line %d: two columns are named %s", line, twice)
			case len(h.missing()) == 0:
				return h, text, nil
			case found > most:
				closest, most = h, found
			}
		}
	}
	if most == 0 {
		return h, "", errors.New("no header: expected a line with the columns job_id, submission_time, duration and num_gpu")
	}
	return h, "", fmt.Errorf("line %d: the header has no column %s", closest.line, strings.Join(closest.missing(), " or "))
}

func headerOf(cells []string) (h header, twice string) {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = plainHeading(cell)
	}
	h.width = len(cells)
	for c, known := range headings {
		h.index[c] = -1
		for _, heading := range known {
			if i := slices.Index(names, plainHeading(heading)); i >= 0 {
				if h.index[c] = i; slices.Contains(names[i+1:], names[i]) {
					twice = heading
				}
				break
			}
		}
	}
	return h, twice
}

// plainHeading makes "Submission Time (s)" equal to "submission_time".
func plainHeading(cell string) string {
	cell = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(cell)), "(s)")
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, cell)
}

func (h header) missing() (names []string) {
	for c := submittedColumn; c < columns; c++ {
		if h.index[c] < 0 {
			names = append(names, headings[c][0])
		}
	}
	return names
}
