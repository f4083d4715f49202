package workload

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/muster/muster/internal/gang"
)

// SweepLimit is the backoffLimitPerIndex that a Job must be given at admission, or nil. Only a Job
// with that field can have failed indexes, which is how one gang of a sweep fails and the others go on.
func SweepLimit(job *batchv1.Job) *int32 {
	if w := readJobSpec(&job.ObjectMeta, &job.Spec); !w.OptedIn() || w.Membership == nil || job.Spec.BackoffLimitPerIndex != nil {
		return nil
	}
	return new(int32(outOfTheWay))
}

// checkSweep relies on the Job controller making its lowest indexes first, so that only the last gang can lack pods.
func checkSweep(f *Findings, w *Workload, size int) {
	switch whole := max(w.Pods/size, 1) * size; {
	case w.Pods == 0:
	case w.Pods < size:
		f.Note(WrongCount, "parallelism: %d is below the %s of %d, so no gang's pods all exist at once: write parallelism: %d or a multiple", w.Pods, gang.KeySize, size, whole)
	case w.Pods < w.Total && w.Pods != whole:
		f.Note(Warning, "parallelism: %d leaves part of a gang of %d waiting for the rest: write parallelism: %d", w.Pods, size, whole)
	}
}

// narrowJob makes one gang of a sweep look like a Job of its own.
func narrowJob(o *Owner) {
	first, isGroup := o.groups.narrow(o)
	if !isGroup {
		return
	}
	o.firstIndex, o.Completions, o.success = first, o.Size, nil
	o.SucceededPods, o.Uncounted = int32(len(o.ownIndexes(o.CompletedIndexes))), 0
	switch failed := o.ownIndexes(o.failedIndexes); {
	case int(o.SucceededPods) == o.Size:
		o.Outcome, o.Finished = gang.Succeeded, true
	case len(failed) > 0:
		o.Outcome, o.Why, o.Finished = gang.Failed, fmt.Sprintf("its indexes %s have failed", failed), true
	}
}

func (o *Owner) ownIndexes(text string) gang.Ranks {
	all := parseIndexes(text)
	from, _ := slices.BinarySearch(all, o.firstIndex)
	to, _ := slices.BinarySearch(all, o.firstIndex+o.Size)
	return all[from:to]
}

func parseIndexes(text string) gang.Ranks {
	indexes, _ := gang.ParseRanges(text, gang.MaxSweep) // The API server has checked them.
	return indexes
}

// concludeGroup reports the indexes of one gang of a sweep. The Job controller ends the Job once it has them all.
func (p *jobPatch) concludeGroup(c Conclusion) {
	o := c.Owner
	completed := parseIndexes(o.CompletedIndexes)
	var ended []int
	for i := range o.Size {
		if (c.Outcome != "" || c.Succeeded.Has(i)) && !completed.Has(o.firstIndex+i) {
			ended = append(ended, o.firstIndex+i)
		}
	}
	if c.Outcome == gang.Failed {
		p.Status.FailedIndexes, p.Status.Failed = parseIndexes(o.failedIndexes).With(ended...).String(), o.FailedPods+1
		return
	}
	completed = completed.With(ended...)
	p.Status.CompletedIndexes, p.Status.Succeeded = completed.String(), int32(len(completed))
}

// endsAlone reports whether an outcome is that of one gang of a sweep, and not of the Job.
func (c Conclusion) endsAlone() bool {
	o := c.Owner
	return o.Part != "" && (c.Outcome != gang.Failed || o.perIndex && (c.Failure == nil || o.action(c.Failure) != batchv1.PodFailurePolicyActionFailJob))
}
