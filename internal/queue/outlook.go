package queue

import (
	"cmp"
	"slices"
	"sort"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/place"
)

// step is some room coming free.
type step struct {
	// at is zero where the pods declare no limit.
	at    time.Time
	seats []Seat
	// oldest is when the first of such pods started.
	oldest time.Time
}

// outlook is the order in which room is expected to come free.
type outlook struct {
	// declared are the pods that are leaving and then those with a limit, by time.
	declared   []step
	undeclared []*Holder
	// drains caches the steps of drain by patience.
	drains map[time.Duration][]step
}

func (p *pass) look() *outlook {
	if p.outlook != nil {
		return p.outlook
	}
	keeps := map[ID]bool{}
	for _, w := range p.Waiting {
		if len(w.Kept) > 0 {
			keeps[w.ID] = true
		}
	}
	o := &outlook{}
	for _, holders := range [][]*Holder{p.Holders, p.started} {
		for _, h := range holders {
			switch {
			case h.Leaving:
				o.declared = append(o.declared, step{at: p.Now, seats: h.Seats})
			case h.Resident || keeps[h.ID]:
			case h.Ends.IsZero():
				o.undeclared = append(o.undeclared, h)
			default:
				o.declared = append(o.declared, step{at: later(h.Ends, p.Now), seats: h.Seats})
			}
		}
	}
	slices.SortFunc(o.declared, func(a, b step) int { return a.at.Compare(b.at) })
	p.outlook = o
	return o
}

func (o *outlook) add(h *Holder, now time.Time) {
	if h.Ends.IsZero() {
		o.undeclared, o.drains = append(o.undeclared, h), nil
		return
	}
	o.declared = slices.Insert(o.declared, o.until(h.Ends), step{at: later(h.Ends, now), seats: h.Seats})
}

// until counts the declared steps that have happened by t.
func (o *outlook) until(t time.Time) int {
	return sort.Search(len(o.declared), func(i int) bool { return o.declared[i].at.After(t) })
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// patienceOf is how long a pod without a limit may have run and still be waited
// for. It doubles as the wait does. So a service is given up on in the end,
// as it grows older faster, while jobs of any finite length are all outlasted.
func (p *pass) patienceOf(e *entry) time.Duration {
	patience := p.Patience
	for !p.before(e.Since.Add(patience).Add(patience).Add(patience).Add(patience)) && patience < 1<<60 {
		patience *= 2
	}
	return patience
}

// drain has a step for each node with pods that declare no limit, the least busy first.
// A reserved node only gets less busy, so a reservation moves only to its advantage.
func (p *pass) drain(patience time.Duration) []step {
	o := p.look()
	if steps, ok := o.drains[patience]; ok {
		return steps
	}
	type node struct {
		step
		name      string
		gpus, cpu int64
	}
	byName := map[string]*node{}
	var nodes []*node
	for _, h := range o.undeclared {
		if p.Now.Sub(h.Started) >= patience {
			continue
		}
		for _, s := range h.Seats {
			n := byName[s.Node]
			if n == nil {
				n = &node{name: s.Node, step: step{oldest: h.Started}}
				byName[s.Node], nodes = n, append(nodes, n)
			}
			if n.seats = append(n.seats, s); h.Started.Before(n.oldest) {
				n.oldest = h.Started
			}
			n.gpus += s.Demand.Resources.Sum(p.GPUs)
			n.cpu += s.Demand.Resources.Get(corev1.ResourceCPU)
		}
	}
	slices.SortFunc(nodes, func(a, b *node) int {
		if X("pods", 0) > 0 && len(a.seats) != len(b.seats) {
			return len(a.seats) - len(b.seats)
		}
		return cmp.Or(cmp.Compare(a.gpus, b.gpus), cmp.Compare(a.cpu, b.cpu), cmp.Compare(a.name, b.name))
	})
	steps := make([]step, len(nodes))
	for i, n := range nodes {
		steps[i] = n.step
	}
	if o.drains == nil {
		o.drains = map[time.Duration][]step{}
	}
	o.drains[patience] = steps
	return steps
}

// firstFit frees the fewest leading steps with which a request fits in c, and
// counts them. If it never fits, all are freed. Most searches end early, so it gallops.
func firstFit(c *place.Cluster, r place.Request, steps []step) (n int, ok bool) {
	freed := 0
	fitsAfter := func(n int) bool {
		for ; freed < n; freed++ {
			vacate(c, steps[freed].seats)
		}
		for ; freed > n; freed-- {
			occupy(c, steps[freed-1].seats)
		}
		return c.Fits(r)
	}
	low, high := 0, 0
	for !fitsAfter(high) {
		if high == len(steps) {
			return high, false
		}
		low, high = high+1, min(2*high+1, len(steps))
	}
	n = low + sort.Search(high-low, func(i int) bool { return fitsAfter(low + i) })
	return n, fitsAfter(n)
}
