package queue_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

const (
	gpu  corev1.ResourceName = "nvidia.com/gpu"
	hour                     = time.Hour
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func resources(gpus, cpus, pods int) place.Resources {
	number := func(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }
	return place.ResourcesOf(corev1.ResourceList{gpu: number(gpus), corev1.ResourceCPU: number(cpus), corev1.ResourcePods: number(pods)})
}

func gpus(n int) place.Demand { return place.Demand{Resources: resources(n, 0, 0)} }

// world applies the results of passes as the scheduler would.
type world struct {
	queue.Config
	now        time.Time
	nodes      *place.Cluster
	waiting    []*queue.Waiter
	holders    []*queue.Holder
	previous   []queue.Reservation
	terse      bool
	budgets    queue.Budgets
	guaranteed sets.Set[queue.ID]
	usage      map[string]float64
	closures   queue.Closures
}

// newWorld has nodes of 8 GPUs, each in the pool that its name starts with.
func newWorld(nodes ...string) *world {
	w := &world{Config: queue.DefaultConfig(), now: noon}
	w.GPUs = []corev1.ResourceName{gpu}
	w.nodes = place.NewCluster(w.GPUs)
	for _, name := range nodes {
		w.nodes.SetNode(&place.Node{Name: name, Labels: map[string]string{"pool": name[:1], corev1.LabelHostname: name}, Allocatable: resources(8, 64, 110)})
	}
	return w
}

// run adds a gang with a pod on each of some nodes, and no limit if left is 0.
func (w *world) run(id queue.ID, left time.Duration, each int, nodes ...string) *queue.Holder {
	h := &queue.Holder{ID: id, Namespace: "team", Started: w.now, Gang: true}
	if left != 0 {
		h.Ends = w.now.Add(left)
	}
	for _, node := range nodes {
		h.Assignments = append(h.Assignments, place.Assignment{Node: node, Demand: gpus(each)})
	}
	w.holders = append(w.holders, h)
	return h
}

// submit adds a waiter, a second after the last.
func (w *world) submit(id queue.ID, limit time.Duration, pods, each int) *queue.Waiter {
	w.now = w.now.Add(time.Second)
	waiter := &queue.Waiter{ID: id, Namespace: "team", Since: w.now, MaxRuntime: limit}
	waiter.Request.Members = slices.Repeat([]place.Member{{Demand: gpus(each)}}, pods)
	w.waiting = append(w.waiting, waiter)
	return waiter
}

func inPool(waiter *queue.Waiter, pool string) {
	for i := range waiter.Request.Members {
		waiter.Request.Members[i].Shape = place.ShapeOf(&corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"pool": pool}}})
	}
}

func (w *world) end(ids ...queue.ID) {
	w.holders = slices.DeleteFunc(w.holders, func(h *queue.Holder) bool { return slices.Contains(ids, h.ID) })
}

func (w *world) snapshot() queue.Snapshot {
	c := w.nodes.Clone()
	for _, h := range w.holders {
		for _, s := range h.Assignments {
			c.Add(s.Node, s.Demand)
		}
	}
	return queue.Snapshot{Now: w.now, Cluster: c, Waiting: w.waiting, Holders: w.holders, Previous: w.previous, Terse: w.terse, Budgets: w.budgets, Guaranteed: w.guaranteed, Usage: w.usage, Closures: w.closures}
}

func (w *world) pass() queue.Result {
	result := queue.Pass(w.Config, w.snapshot())
	w.previous, w.guaranteed = result.Reservations, result.Guaranteed
	for _, start := range result.Starts {
		i := slices.IndexFunc(w.waiting, func(waiter *queue.Waiter) bool { return waiter.ID == start.ID })
		waiter := w.waiting[i]
		w.waiting = slices.Delete(w.waiting, i, i+1)
		w.end(waiter.ID)
		h := w.run(waiter.ID, waiter.MaxRuntime, 0)
		h.Namespace, h.Priority, h.Guess, h.Preemptible = waiter.Namespace, waiter.Priority, waiter.Guess, waiter.Preemptible
		for member, node := range start.Placement {
			if node != "" {
				h.Assignments = append(h.Assignments, place.Assignment{Node: node, Demand: waiter.Request.Members[member].Demand})
			}
		}
	}
	return result
}

func nodesOf(assignments []place.Assignment) string {
	names := make([]string, len(assignments))
	for i, s := range assignments {
		names[i] = s.Node
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// expect runs a pass and compares its starts, evictions, and waits with their reserved nodes.
func (w *world) expect(t *testing.T, want ...string) queue.Result {
	t.Helper()
	result := w.pass()
	var got []string
	for _, s := range result.Starts {
		got = append(got, fmt.Sprintf("%s starts on %s", s.ID, strings.TrimSpace(strings.Join(s.Placement, " "))))
	}
	var evictions []string
	for _, e := range result.Evictions {
		verb := map[bool]string{true: "is evicted from", false: "shrinks by"}[e.Whole]
		evictions = append(evictions, fmt.Sprintf("%s %s %s for %s", e.Victim, verb, nodesOf(e.Assignments), e.For))
	}
	got = append(got, slices.Sorted(slices.Values(evictions))...)
	for _, wait := range result.Waits {
		line := fmt.Sprint(wait.ID, ": ", wait.Reason)
		for _, r := range result.Reservations {
			if r.ID == wait.ID && r.Head {
				line += ", keeps " + nodesOf(r.Assignments)
			}
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
	return result
}

// expectOrder compares the positions after a pass that is not applied.
func (w *world) expectOrder(t *testing.T, want string) {
	t.Helper()
	waits := queue.Pass(w.Config, w.snapshot()).Waits
	got := make([]string, len(waits))
	for _, wait := range waits {
		got[wait.Position-1] = string(wait.ID)
	}
	if got := strings.Join(got, " "); got != want {
		t.Fatalf("the order is %s, want %s", got, want)
	}
}
