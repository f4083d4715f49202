package simulate

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/runtimes"
	"github.com/muster/muster/internal/teams"
)

// GPU is the resource that the simulated nodes have.
const GPU corev1.ResourceName = "nvidia.com/gpu"

const (
	podsPerNode    = 110
	maxNodes       = 100_000
	maxGPUsPerNode = 1024
	maxDeclare     = 20
)

var epoch = time.Unix(0, 0).UTC()

// replay is the state of the simulated cluster. The queue learns a job's duration only when the job has ended.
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
	now     time.Time
	// likenesses is in step with runs.
	likenesses []runtimes.Likeness
	history    runtimes.History
	usage      teams.Usage
	// arrived and settled count the jobs that have been submitted, and that no longer wait.
	arrived, settled int
}

// Replay runs jobs, which are in order of submission, until no more can start.
func Replay(ctx context.Context, jobs []Job, o Options) ([]Run, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	r := newReplay(jobs, o)
	for r.settled < len(jobs) && !r.next().IsZero() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r.advance(r.next())
		r.finish()
		r.submit()
		for r.schedule() {
		}
		if o.Progress != nil {
			o.Progress(r.settled, len(jobs))
		}
	}
	return r.runs, nil
}

func newReplay(jobs []Job, o Options) *replay {
	o.Queue.GPUs = []corev1.ResourceName{GPU}
	r := &replay{Options: o, runs: make([]Run, len(jobs)), cluster: o.Cluster(), requests: map[int]place.Request{}}
	for i, job := range jobs {
		r.runs[i].Job, r.likenesses = job, append(r.likenesses, runtimes.Like(job.User, job.Workload, "", 1, job.GPUs))
	}
	return r
}

// Cluster has the simulated nodes, which are in the pool if there is one.
func (o Options) Cluster() *place.Cluster {
	cluster := place.NewCluster([]corev1.ResourceName{GPU})
	node := place.Node{Allocatable: place.ResourcesOf(corev1.ResourceList{GPU: quantity(o.GPUsPerNode), corev1.ResourcePods: quantity(max(podsPerNode, o.GPUsPerNode))})}
	for _, pool := range o.Queue.Teams.Pools {
		node.Labels = pool.Selector
	}
	for i := range o.Nodes {
		node.Name = fmt.Sprintf("%06d", i)
		cluster.SetNode(new(node))
	}
	return cluster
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

func (r *replay) advance(now time.Time) {
	if config := r.Queue.Teams; len(config.Teams) > 0 {
		held := map[string]int64{}
		for _, h := range r.running {
			held[config.NameOf(h.Namespace)] += int64(r.runOf(h.ID).GPUs)
		}
		r.usage.Advance(now, held, config.UsageHalfLife)
	}
	r.now = now
}

func (r *replay) runOf(id queue.ID) *Run { return &r.runs[index(string(id))] }

// guess is zero for a job that has neither a user nor a workload's name: nothing then says which others are like it.
func (r *replay) guess(id queue.ID) queue.Guess {
	if run := r.runOf(id); run.User == "" && run.Workload == "" {
		return queue.Guess{}
	}
	return r.history.Guess(r.likenesses[index(string(id))])
}

func (r *replay) finish() {
	for len(r.ends) > 0 && !r.ends[0].After(r.now) {
		like := r.likenesses[index(string(r.running[0].ID))]
		run := r.stop(0)
		r.history.Add(like, run.Duration, r.limitOf(&run.Job))
		for _, w := range r.waiting {
			if w.Namespace == run.User {
				w.Guess = r.guess(w.ID)
			}
		}
	}
}

// stop ends the turn of the nth running job.
func (r *replay) stop(n int) *Run {
	h := r.running[n]
	for _, s := range h.Assignments {
		r.cluster.Remove(s.Node, s.Demand)
	}
	r.running, r.ends = slices.Delete(r.running, n, n+1), slices.Delete(r.ends, n, n+1)
	r.runOf(h.ID).lastTurn().End = r.now
	return r.runOf(h.ID)
}

func (r *replay) submit() {
	for ; r.arrived < len(r.runs) && !r.runs[r.arrived].submitted().After(r.now); r.arrived++ {
		if r.runs[r.arrived].GPUs > r.mostGPUs(r.runs[r.arrived].User) {
			r.settled++
		} else {
			r.enqueue(queue.ID(fmt.Sprintf("%09d", r.arrived)))
		}
	}
}

// mostGPUs is the largest job that the cluster and a user's cap allow.
func (r *replay) mostGPUs(user string) int {
	most, caps := min(r.Nodes, gang.MaxSize)*r.GPUsPerNode, r.Queue.TeamOf(user).Cap
	for _, kind := range caps.Kinds {
		if kind == GPU || r.Queue.Teams.Pool(kind) != nil {
			most = min(most, int(caps.Amounts.Get(kind)))
		}
	}
	return most
}

func (r *replay) enqueue(id queue.ID) {
	run := r.runOf(id)
	r.waiting = append(r.waiting, &queue.Waiter{
		ID: id, Namespace: run.User, Priority: run.Priority, Since: run.submitted(), WasEvicted: run.ran(),
		MaxRuntime: r.limitOf(&run.Job), Guess: r.guess(id), Request: r.request(run.GPUs),
	})
}

// request splits a job into pods of a whole node each, and one for the rest.
func (r *replay) request(gpus int) place.Request {
	request, known := r.requests[gpus]
	if !known {
		for left := gpus; left > 0 || len(request.Members) == 0; left -= r.GPUsPerNode {
			demand := place.ResourcesOf(corev1.ResourceList{GPU: quantity(min(left, r.GPUsPerNode))})
			request.Members = append(request.Members, place.Member{Demand: place.Demand{Resources: demand}})
		}
		r.requests[gpus] = request
	}
	return request
}

// schedule makes one pass, and reports whether that has evicted. Victims leave at once.
func (r *replay) schedule() (evicted bool) {
	r.last = queue.Pass(r.Queue, queue.Snapshot{
		Now: r.now, Cluster: r.cluster.Clone(), Waiting: r.waiting, Holders: r.running,
		Previous: r.last.Reservations, Guaranteed: r.last.Guaranteed, Usage: r.usage.Means(r.Queue.Teams.UsageHalfLife), Terse: true,
	})
	for _, start := range r.last.Starts {
		i := slices.IndexFunc(r.waiting, func(w *queue.Waiter) bool { return w.ID == start.ID })
		r.start(r.waiting[i], start.Placement)
		r.waiting = slices.Delete(r.waiting, i, i+1)
	}
	for _, e := range r.last.Evictions {
		r.stop(slices.IndexFunc(r.running, func(h *queue.Holder) bool { return h.ID == e.Victim }))
		r.enqueue(e.Victim)
		r.settled--
	}
	return len(r.last.Evictions) > 0
}

func (r *replay) start(w *queue.Waiter, placement place.Placement) {
	run := r.runOf(w.ID)
	turn := Turn{Start: r.now, End: r.now.Add(run.Duration)}
	for _, earlier := range run.Turns {
		turn.End = turn.End.Add(-earlier.End.Sub(earlier.Start))
	}
	h := &queue.Holder{ID: w.ID, Namespace: w.Namespace, Priority: w.Priority, Started: r.now, Guess: w.Guess, Gang: true}
	if w.MaxRuntime > 0 {
		h.Ends = r.now.Add(w.MaxRuntime)
	}
	for i, node := range placement {
		demand := w.Request.Members[i].Demand
		r.cluster.Add(node, demand)
		h.Assignments = append(h.Assignments, place.Assignment{Node: node, Demand: demand})
		turn.Pods = append(turn.Pods, Pod{Node: index(node), GPUs: int(demand.Resources.Get(GPU))})
	}
	run.Turns = append(run.Turns, turn)
	i, _ := slices.BinarySearchFunc(r.ends, turn.End, time.Time.Compare)
	r.running, r.ends = slices.Insert(r.running, i, h), slices.Insert(r.ends, i, turn.End)
	r.settled++
}

// index reads back the number that a job or a node was named after.
func index(name string) int {
	n, _ := strconv.Atoi(name)
	return n
}
