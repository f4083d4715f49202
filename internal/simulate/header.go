package simulate

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/gang"
)

type column int

// The columns from submittedColumn to gpusColumn are required.
const (
	nameColumn column = iota
	userColumn
	workloadColumn
	submittedColumn
	durationColumn
	gpusColumn
	limitColumn
	priorityColumn
	columns
)

// headings has the documented name of each column, then others that mean the same.
var headings = [columns][]string{
	nameColumn:      {"job_id", "job_id_raw", "job_name", "name", "job", "id"},
	userColumn:      {"user", "namespace", "user_id", "user_name"},
	workloadColumn:  {"job_name", "name"},
	submittedColumn: {"submission_time", "submit_time", "submitted", "submit"},
	durationColumn:  {"duration", "run_time", "elapsed", "elapsed_raw"},
	gpusColumn:      {"num_gpu", "num_gpus", "gpu_num", "gpus", "alloc_tres", "req_tres"},
	limitColumn:     {"time_limit", "max_runtime"},
	priorityColumn:  {"priority"},
}

// header is where a table keeps its columns.
type header struct {
	separator rune
	line      int
	names     []string
	index     [columns]int // -1 if missing
	// slurm reports that it has sacct's columns, and quoted that a spreadsheet has saved it since.
	slurm, quoted bool
}

func (h header) ignored() (names []string) {
	for i, name := range h.names {
		if filled(name) && !slices.Contains(h.index[:], i) {
			names = append(names, gang.PlainText(name, 40))
		}
	}
	return names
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
			h.separator, h.line, h.quoted = separator, line, strings.Contains(first, `"`)
			switch found := int(gpusColumn-submittedColumn) + 1 - len(h.missing()); {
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
		return h, "", errors.New("no header: expected a line with the columns job_id, submission_time, duration and num_gpu, or sacct's JobID, Submit, Elapsed and AllocTRES")
	}
	return h, "", fmt.Errorf("line %d: the header has no column %s", closest.line, strings.Join(closest.missing(), " or "))
}

func headerOf(cells []string) (h header, twice string) {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = plainHeading(cell)
	}
	h.names = slices.Clone(cells)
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
	// Slurm's priority is a place in its queue, and no right to preempt.
	if h.slurm = h.index[gpusColumn] >= 0 && strings.HasSuffix(names[h.index[gpusColumn]], "tres"); h.slurm {
		h.index[priorityColumn] = -1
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
	for c := submittedColumn; c <= gpusColumn; c++ {
		if h.index[c] < 0 {
			names = append(names, headings[c][0])
		}
	}
	return names
}
