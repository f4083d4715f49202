package simulate

import (
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/queue"
)

// Options describe the cluster and its policy.
type Options struct {
	Nodes, GPUsPerNode int
	// Declare is each job's limit as a multiple of its duration; with 0 each has that of the trace.
	Declare float64
	// IgnoreLimits leaves out those of the trace.
	IgnoreLimits bool
	Queue        queue.Config
	// Progress, if set, is called after each event with the number of jobs that have started.
	Progress func(started, total int)
}

// Validate names the flag of every value that is out of range.
func (o Options) Validate() error {
	errs := []error{o.Queue.Validate()}
	if o.Nodes < 1 || o.Nodes > maxNodes {
		errs = append(errs, fmt.Errorf("--nodes is %d: expected 1 to %d", o.Nodes, maxNodes))
	}
	if o.GPUsPerNode < 1 || o.GPUsPerNode > maxGPUsPerNode {
		errs = append(errs, fmt.Errorf("--gpus-per-node is %d: expected 1 to %d", o.GPUsPerNode, maxGPUsPerNode))
	}
	if inRange := o.Declare >= 1 && o.Declare <= maxDeclare; o.Declare != 0 && !inRange {
		errs = append(errs, fmt.Errorf("--declare is %v: expected 1 to %d, or 0 for the trace's own limits", o.Declare, maxDeclare))
	}
	if o.Declare != 0 && o.IgnoreLimits {
		errs = append(errs, errors.New("--declare and --ignore-limits contradict each other"))
	}
	if pools := o.Queue.Teams.Pools; len(pools) > 1 {
		errs = append(errs, fmt.Errorf("--teams has %d pools, but the simulated nodes are all of one kind: keep the pool that the trace ran on", len(pools)))
	}
	return errors.Join(errs...)
}

// limitOf is 0 for a job that declares none.
func (o Options) limitOf(job *Job) time.Duration {
	switch {
	case o.Declare > 0:
		return max(time.Duration(o.Declare*float64(job.Duration)), time.Millisecond)
	case o.IgnoreLimits || job.Limit == 0:
		return 0
	}
	// The trace shows that the job was let run this long.
	return max(job.Limit, job.Duration)
}
