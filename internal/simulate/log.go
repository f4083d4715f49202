package simulate

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
)

const attemptMark = `"msg":"` + gang.AttemptEnded + `"`

func isLog(text string) bool {
	return strings.Contains(text, attemptMark) || strings.HasPrefix(strings.TrimSpace(text), `{"level":`)
}

// readLog makes one job of all the attempts of a run. Logs that overlap may be joined, and a line may have kubectl's prefix.
func readLog(t *Trace, text string) error {
	type attempt struct {
		run     string
		started time.Time
	}
	jobs, seen, number := map[string]int{}, map[attempt]bool{}, 0
	for line := range strings.Lines(text) {
		if number++; !strings.Contains(line, attemptMark) {
			continue
		}
		var entry struct {
			Attempt gang.AttemptLine `json:"attempt"`
		}
		a := &entry.Attempt
		if err := json.Unmarshal([]byte(line[max(strings.IndexByte(line, '{'), 0):]), &entry); err != nil {
			return fmt.Errorf("line %d: %s", number, gang.PlainText(err.Error(), 200))
		}
		if a.Submitted.Before(epoch) || a.Submitted.After(epoch.Add(maxInstant)) || min(a.Seconds, a.LimitSeconds) < 0 || max(a.Seconds, a.LimitSeconds) > maxDuration.Seconds() || a.GPUs < 0 || a.GPUs > maxGPUs {
			return fmt.Errorf("line %d: its times or its GPUs are missing or out of range", number)
		}
		name := gang.PlainText(a.Namespace+"/"+a.Gang, maxNameLength)
		run := name + "/" + a.Run
		if _, known := jobs[run]; !known {
			jobs[run], t.Jobs = len(t.Jobs), append(t.Jobs, Job{
				Name: name, User: gang.PlainText(a.Namespace, maxNameLength), Workload: a.Gang, Priority: a.Priority,
				Submitted: a.Submitted.Sub(epoch), Limit: time.Duration(a.LimitSeconds * float64(time.Second)),
			})
		}
		if job := &t.Jobs[jobs[run]]; !seen[attempt{run, a.Started}] {
			job.Duration, job.GPUs = min(job.Duration+time.Duration(a.Seconds*float64(time.Second)).Round(time.Millisecond), maxDuration), max(job.GPUs, int(a.GPUs))
		}
		seen[attempt{run, a.Started}] = true
	}
	if len(t.Jobs) == 0 {
		return errors.New(`the log has no line "` + gang.AttemptEnded + `": take that of the leader`)
	}
	return nil
}
