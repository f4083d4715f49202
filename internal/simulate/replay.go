package simulate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

const gpu corev1.ResourceName = "nvidia.com/gpu"

const (
	podsPerNode    = 110
	maxNodes       = 100_000
	maxGPUsPerNode = 1024
	maxDeclare     = 20
)

var epoch = time.Unix(0, 0).UTC()

// Options describe the cluster and its policy.
type Options struct {
	Nodes, GPUsPerNode int
	// Declare is each job's limit as a multiple of its duration; with 0 no job declares one.
	Declare float64
	Queue   queue.Config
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
		errs = append(errs, fmt.Errorf("--declare is %v: expected 1 to %d, or 0 for no limits", o.Declare, maxDeclare))
	}
	return errors.Join(errs...)
}

// Run is what became of one job.
type Run struct {
	Job
	Start time.Time
	// Pods is empty for a job that is larger than the cluster.
	Pods []Pod
}

// Pod is the part of a job on one node.
type Pod struct{ Node, GPUs int }

func (r *Run) submitted() time.Time { return epoch.Add(r.Submitted) }
func (r *Run) end() time.Time       { return r.Start.Add(r.Duration) }

// WaitHours is the time from submission to start.
func (r *Run) WaitHours() float64 { return hoursBetween(r.submitted(), r.Start) }

// hoursBetween does not saturate after 292 years, as Time.Sub does.
func hoursBetween(from, to time.Time) float64 {
	return float64(to.UnixMilli()-from.UnixMilli()) / float64(time.Hour.Milliseconds())
}

// replay is the state of the simulated cluster. The queue sees limits, never durations.
type replay struct {
	Options
	runs     []Run
	cluster  *place.Cluster
	requests map[int]place.Request // by GPUs
	waiting  []*queue.Waiter
	// running and ends are in step, by end.
	running []*queue.Holder
	ends    []time.Time
	last    queue.Result
	// arrived and settled count the jobs that have been submitted, and that no longer wait.
	arrived, settled int
}

// Replay runs jobs, which are in order of submission, until all have started.
func Replay(ctx context.Context, jobs []Job, o Options) ([]Run, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	o.Queue.GPUs = []corev1.ResourceName{gpu}
	r := &replay{Options: o, runs: make([]Run, len(jobs)), cluster: place.NewCluster(o.Queue.GPUs), requests: map[int]place.Request{}}
	for i, job := range jobs {
		r.runs[i].Job = job
	}
	allocatable := place.ResourcesOf(corev1.ResourceList{gpu: quantity(o.GPUsPerNode), corev1.ResourcePods: quantity(max(podsPerNode, o.GPUsPerNode))})
	for i := range o.Nodes {
		r.cluster.SetNode(&place.Node{Name: fmt.Sprintf("%06d", i), Allocatable: allocatable})
	}
	for r.settled < len(jobs) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		now := r.next()
		if now.IsZero() {
			return nil, fmt.Errorf("%d jobs wait in an empty cluster", len(r.waiting))
		}
		r.finish(now)
		r.submit(now)
		r.schedule(now)
		if o.Progress != nil {
			o.Progress(r.settled, len(jobs))
		}
	}
	return r.runs, nil
}

func quantity(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

// next is the time of the next event, or zero if there is none.
func (r *replay) next() (next time.Time) {
	consider := func(t time.Time) {
		if !t.IsZero() && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	if r.arrived < len(r.runs) {
		consider(r.runs[r.arrived].submitted())
	}
	if len(r.ends) > 0 {
		consider(r.ends[0])
	}
	consider(r.last.Again)
	return next
}

func (r *replay) finish(now time.Time) {
	for len(r.ends) > 0 && !r.ends[0].After(now) {
		for _, s := range r.running[0].Assignments {
			r.cluster.Remove(s.Node, s.Demand)
		}
		r.running, r.ends = r.running[1:], r.ends[1:]
	}
}

func (r *replay) submit(now time.Time) {
	for ; r.arrived < len(r.runs) && !r.runs[r.arrived].submitted().After(now); r.arrived++ {
		job := r.runs[r.arrived].Job
		if job.GPUs > min(r.Nodes, gang.MaxSize)*r.GPUsPerNode {
			r.settled++
			continue
		}
		w := &queue.Waiter{ID: queue.ID(fmt.Sprintf("%09d", r.arrived)), Since: now, Request: r.request(job.GPUs)}
		if r.Declare > 0 {
			w.MaxRuntime = max(time.Duration(r.Declare*float64(job.Duration)), time.Millisecond)
		}
		r.waiting = append(r.waiting, w)
	}
}

// request splits a job into pods of a whole node each, and one for the rest.
func (r *replay) request(gpus int) place.Request {
	request, known := r.requests[gpus]
	if !known {
		for left := gpus; left > 0 || len(request.Members) == 0; left -= r.GPUsPerNode {
			demand := place.ResourcesOf(corev1.ResourceList{gpu: quantity(min(left, r.GPUsPerNode))})
			request.Members = append(request.Members, place.Member{Demand: place.Demand{Resources: demand}})
		}
		r.requests[gpus] = request
	}
	return request
}

func (r *replay) schedule(now time.Time) {
	r.last = queue.Pass(r.Queue, queue.Snapshot{
		Now: now, Cluster: r.cluster.Clone(), Waiting: r.waiting, Holders: r.running, Previous: r.last.Reservations, Terse: true,
	})
	for _, start := range r.last.Starts {
		i := slices.IndexFunc(r.waiting, func(w *queue.Waiter) bool { return w.ID == start.ID })
		r.start(r.waiting[i], start.Placement, now)
		r.waiting = slices.Delete(r.waiting, i, i+1)
	}
}

func (r *replay) start(w *queue.Waiter, placement place.Placement, now time.Time) {
	run := &r.runs[index(string(w.ID))]
	run.Start = now
	h := &queue.Holder{ID: w.ID, Started: now, Gang: true}
	if w.MaxRuntime > 0 {
		h.Ends = now.Add(w.MaxRuntime)
	}
	for i, node := range placement {
		demand := w.Request.Members[i].Demand
		r.cluster.Add(node, demand)
		h.Assignments = append(h.Assignments, place.Assignment{Node: node, Demand: demand})
		run.Pods = append(run.Pods, Pod{Node: index(node), GPUs: int(demand.Resources.Get(gpu))})
	}
	i, _ := slices.BinarySearchFunc(r.ends, run.end(), time.Time.Compare)
	r.running, r.ends = slices.Insert(r.running, i, h), slices.Insert(r.ends, i, run.end())
	r.settled++
}

// index reads back the number that a job or a node was named after.
func index(name string) int {
	n, _ := strconv.Atoi(name)
	return n
}
