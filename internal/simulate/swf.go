package simulate

import (
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
)

// The fields of the Standard Workload Format that are read. In each, -1 is unknown.
const (
	swfSubmitted           = 1
	swfDuration            = 3
	swfProcessors          = 4
	swfRequestedProcessors = 7
	swfLimit               = 8
	swfUser                = 11
	swfExecutable          = 13
	swfFields              = 18
)

// swfRecords yields the fields of each line that is no comment, with its number.
func swfRecords(text string) iter.Seq2[int, []string] {
	return func(yield func(int, []string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			if fields := strings.Fields(line); len(fields) > 0 && !strings.HasPrefix(fields[0], ";") && !yield(number, fields) {
				return
			}
		}
	}
}

func isSWF(text string) bool {
	for _, fields := range swfRecords(text) {
		_, err := strconv.Atoi(fields[0])
		return err == nil && len(fields) == swfFields
	}
	return false
}

// readSWF takes each processor for a GPU.
func readSWF(t *Trace, text string) error {
	unstarted := 0
	for line, fields := range swfRecords(text) {
		if len(fields) != swfFields {
			return fmt.Errorf("line %d: %d fields, where the Standard Workload Format has %d", line, len(fields), swfFields)
		}
		var values [swfFields]float64
		for i, most := range []float64{swfSubmitted: maxInstant.Seconds(), swfDuration: maxDuration.Seconds(), swfProcessors: maxGPUs, swfRequestedProcessors: maxGPUs, swfLimit: maxInstant.Seconds()} {
			if most == 0 {
				continue
			}
			var err error
			if values[i], err = strconv.ParseFloat(fields[i], 64); err != nil || math.IsNaN(values[i]) || values[i] < -1 || values[i] > most {
				return fmt.Errorf("line %d, field %d: %q: expected -1, or a number from 0 to %.0f", line, i+1, gang.PlainText(fields[i], 40), most)
			}
		}
		if values[swfProcessors] <= 0 {
			values[swfProcessors] = values[swfRequestedProcessors]
		}
		if values[swfSubmitted] < 0 || values[swfDuration] < 0 || values[swfProcessors] <= 0 {
			unstarted++
			continue
		}
		seconds := func(field int) time.Duration { return time.Duration(max(values[field], 0) * float64(time.Second)) }
		name := func(prefix string, field int) string {
			if fields[field] == "-1" && field != 0 {
				return ""
			}
			return prefix + gang.PlainText(fields[field], maxNameLength)
		}
		t.Jobs = append(t.Jobs, Job{
			Name: name("job ", 0), User: name("u", swfUser), Workload: name("", swfExecutable),
			Submitted: seconds(swfSubmitted), Duration: seconds(swfDuration), Limit: seconds(swfLimit), GPUs: int(values[swfProcessors]),
		})
	}
	t.Notes = append(t.Notes, "Each processor counts as a GPU. Ignored fields: wait, CPU time, memory, status, group, queue, partition, preceding job, think time.")
	t.note(unstarted, "job", "Left out: %s that never ran.")
	return nil
}
