// Package simulate replays a trace of jobs through the queue and the planner
// that the server uses, and reports who waited for how long.
package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/textfile"
)

// Job is one row of a trace.
type Job struct {
	Name string
	// Submitted counts from any fixed time. Limit is 0 if the job declared none.
	Submitted, Duration, Limit time.Duration
	GPUs                       int
	// User stands for the namespace. Workload is a name that similar jobs share, or empty.
	User, Workload string
	Priority       int32
}

// Trace is the jobs of a file, in order of submission.
type Trace struct {
	Jobs []Job
	// Notes say what was ignored or changed.
	Notes []string
}

func (t *Trace) note(n int, noun, what string) {
	if n > 0 {
		t.Notes = append(t.Notes, fmt.Sprintf(what, gang.Plural(n, noun)))
	}
}

const (
	// maxTraceBytes is the size of some four million jobs.
	maxTraceBytes = 256 << 20
	// maxTitleLines may come before the header.
	maxTitleLines = 20
	maxNameLength = 200
)

// ReadTrace reads a table as spreadsheets and sacct write it, the Standard Workload Format, or Muster's own log.
func ReadTrace(r io.Reader) (*Trace, error) {
	text, err := textfile.Read(r, maxTraceBytes)
	if err != nil {
		return nil, err
	}
	read := readTable
	if isLog(text) {
		read = readLog
	} else if isSWF(text) {
		read = readSWF
	}
	t := &Trace{}
	if err := read(t, text); err != nil {
		return nil, err
	}
	if len(t.Jobs) == 0 {
		return nil, errors.New("none of its jobs has run")
	}
	slices.SortStableFunc(t.Jobs, func(a, b Job) int { return cmp.Compare(a.Submitted, b.Submitted) })
	return t, nil
}
