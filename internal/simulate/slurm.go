package simulate

import (
	"regexp"
	"strconv"
	"strings"
)

// slurmGPUs is one entry of a list of trackable resources, with or without the GPUs' type.
var slurmGPUs = regexp.MustCompile(`(?:^|,)gres/gpu(:[^=,]*)?=(\d+)`)

// slurmJobs leaves out the steps of jobs and the jobs that never ran, and turns the others' resources into a number of GPUs.
func slurmJobs(t *Trace, rows []row) (jobs []row) {
	unstarted, withoutGPUs := 0, 0
	for _, r := range rows {
		switch gpus := gpusIn(r.cells[gpusColumn]); {
		case strings.Contains(r.cells[nameColumn], ".") && r.cells[nameColumn] != r.cells[workloadColumn]:
		case r.cells[gpusColumn] == "" || r.cells[durationColumn] != "" && strings.Trim(r.cells[durationColumn], "0:") == "":
			unstarted++
		case gpus == 0:
			withoutGPUs++
		default:
			r.cells[gpusColumn] = strconv.Itoa(gpus)
			jobs = append(jobs, r)
		}
	}
	t.note(unstarted, "job", "Left out: %s that never ran.")
	t.note(withoutGPUs, "job", "Left out: %s with no gres/gpu.")
	return jobs
}

// gpusIn adds up the types only where Slurm has not given their total.
func gpusIn(resources string) (total int) {
	for _, match := range slurmGPUs.FindAllStringSubmatch(resources, -1) {
		n, _ := strconv.Atoi(match[2]) // One that is out of range is refused as a number of GPUs.
		if match[1] == "" {
			return n
		}
		total += min(n, maxGPUs+1)
	}
	return total
}
