package queue

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/muster/muster/internal/place"
)

// step is some room coming free.
type step struct {
	// at is zero where nothing is known of the pods.
	at time.Time
	// guessed reports that no limit stands behind it.
	guessed     bool
	assignments []place.Assignment
	// oldest is when the first of such pods started.
	oldest time.Time
	// leaving marks pods that are on their way out, and may well go sooner.
	leaving bool
}

// timeline is steps by time.
type timeline []step

// until is the steps that have happened by t.
func (steps timeline) until(t time.Time) timeline {
	return steps[:sort.Search(len(steps), func(i int) bool { return steps[i].at.After(t) })]
}

func (steps timeline) guessed() bool {
	return slices.ContainsFunc(steps, func(s step) bool { return s.guessed })
}

func (steps timeline) with(s step) timeline { return slices.Insert(steps, len(steps.until(s.at)), s) }

// outlook is the order in which room is expected to come free.
type outlook struct {
	// declared are the pods that are leaving and those with a limit or a guess, by time.
	declared   timeline
	undeclared []*Holder
	// guesses reports that some holder has one, and so may have been let in on it.
	guesses bool
	// drains caches the steps of drain by patience.
	drains map[time.Duration][]step
}

func (p *pass) look() *outlook {
	if p.outlook != nil {
		return p.outlook
	}
	keeps := map[ID]bool{}
	for _, w := range p.Waiting {
		if len(w.Retained) > 0 {
			keeps[w.ID] = true
		}
	}
	o := &outlook{}
	for _, holders := range [][]*Holder{p.Holders, p.started} {
		for _, h := range holders {
			switch s := p.stepOf(h); {
			case h.Leaving:
				if !p.overdue(h) {
					o.declared = append(o.declared, step{at: later(h.Ends, p.Now), assignments: h.Assignments, leaving: true})
				}
			case h.Resident || h.Service && s.at.IsZero() || keeps[h.ID]:
			case s.at.IsZero():
				o.undeclared = append(o.undeclared, h)
			default:
				// A gang past its limit is about to be stopped, so it counts as leaving.
				s.at, s.leaving = later(s.at, p.Now), !h.Ends.IsZero() && !h.Ends.After(p.Now)
				o.declared = append(o.declared, s)
			}
		}
	}
	slices.SortFunc(o.declared, func(a, b step) int { return a.at.Compare(b.at) })
	o.guesses, p.outlook = slices.ContainsFunc(p.Holders, func(h *Holder) bool { return h.Guess.Runtime > 0 }), o
	return o
}

// lateness is how long after its grace a pod is still expected to go: the kubelet has yet to kill it and to say so.
const lateness = time.Minute

// OverdueAt is when a leaving pod should have gone, or zero for never.
func (h *Holder) OverdueAt() time.Time { return after(h.Ends, lateness) }

// IsOverdue reports that this time has come. Its node may be lost, so nobody waits for its room.
func (h *Holder) IsOverdue(now time.Time) bool { return !h.Ends.IsZero() && !now.Before(h.OverdueAt()) }

// overdue is IsOverdue, and asks for a pass when that changes.
func (p *pass) overdue(h *Holder) bool { return !h.Ends.IsZero() && !p.before(h.OverdueAt()) }

func (o *outlook) add(h *Holder, s step) {
	if s.at.IsZero() {
		o.undeclared, o.drains = append(o.undeclared, h), nil
		return
	}
	o.declared = o.declared.with(s)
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
	for patience < math.MaxInt64/4 && !p.before(e.Since.Add(4*patience)) {
		patience *= 2
	}
	return patience
}

// drain has a step for each node with pods that declare no limit. Those whose
// oldest pod is youngest come first: the longer a job has run, the longer it tends to go on.
func (p *pass) drain(patience time.Duration) []step {
	o := p.look()
	if steps, ok := o.drains[patience]; ok {
		return steps
	}
	index := map[string]int{}
	var steps []step
	for _, h := range o.undeclared {
		if p.Now.Sub(h.Started) >= patience {
			continue
		}
		for _, assignment := range h.Assignments {
			i, seen := index[assignment.Node]
			if !seen {
				i, steps = len(steps), append(steps, step{oldest: h.Started})
				index[assignment.Node] = i
			}
			if steps[i].assignments = append(steps[i].assignments, assignment); h.Started.Before(steps[i].oldest) {
				steps[i].oldest = h.Started
			}
		}
	}
	slices.SortFunc(steps, func(a, b step) int {
		return cmp.Or(b.oldest.Compare(a.oldest), cmp.Compare(a.assignments[0].Node, b.assignments[0].Node))
	})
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
			vacate(c, steps[freed].assignments)
		}
		for ; freed > n; freed-- {
			occupy(c, steps[freed-1].assignments)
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
