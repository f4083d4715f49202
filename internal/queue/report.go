package queue

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// estimateBudget bounds the nodes that the estimates of one pass look at: it
// covers 1,000 gangs on 100 nodes, and the first 20 on 5,000.
const estimateBudget = 100_000

// waiting is a gang that did not start. Its reason is set here only if it is its cap.
type waiting struct {
	*entry
	request     place.Request
	reservation *reservation
	reason      gang.Reason
	message     string
}

func (p *pass) wait(w waiting) {
	if !p.Terse {
		p.waits = append(p.waits, w)
	}
}

// report explains every wait by the cluster as the pass leaves it, so that the next pass says the same.
func (p *pass) report() {
	if len(p.waits) == 0 {
		return
	}
	p.Cluster.Measure()
	explained := map[string]Wait{}
	p.result.Waits = make([]Wait, len(p.waits))
	for i, w := range p.waits {
		var wait Wait
		switch {
		case w.reason != "":
			wait = Wait{Reason: w.reason, Message: w.message}
		case w.reservation != nil && w.reservation.Preempting:
			wait = Wait{Reason: gang.ReasonPreempting, Message: "pods of lower priority are being evicted to make room"}
			if len(w.Replaces) > 0 {
				wait.Message = "an earlier revision, or pods of lower priority, are making room"
			}
		case len(w.Retained) > 0:
			vacate(p.Cluster, w.Retained)
			wait = p.explain(w.request)
			occupy(p.Cluster, w.Retained)
			p.Cluster.Measure()
		default:
			key := w.request.Key()
			if wait = explained[key]; wait.Reason == "" {
				wait = p.explain(w.request)
				explained[key] = wait
			}
		}
		if w.budget != nil && wait.Reason == gang.ReasonNoRoom {
			wait.Message += "; " + w.budget.obstacleFor(w.Namespace)
		}
		wait.ID, wait.Position = w.ID, i+1
		p.result.Waits[i] = wait
	}
	p.estimate()
}

func (p *pass) explain(r place.Request) Wait {
	if short := p.emptyCluster().Lacks(r); short != nil {
		return Wait{Reason: gang.ReasonNeverFits, Message: short.String() + ", even in an empty cluster"}
	}
	if short := p.Cluster.Lacks(r); short != nil {
		return Wait{Reason: gang.ReasonNoRoom, Message: short.String()}
	}
	return Wait{Reason: gang.ReasonBehindOthers, Message: "the room that it needs is kept for a gang ahead of it"}
}

// estimate plays the queue forward by declared limits. A gang with a
// reservation starts when that says; the others follow in order.
func (p *pass) estimate() {
	if len(p.reservations) == 0 || len(p.look().declared) == 0 {
		return
	}
	future, steps, now := p.Cluster.Clone(), slices.Clone(p.look().declared), p.Now
	book := func(assignments []place.Assignment, ends time.Time) {
		if occupy(future, assignments); !ends.IsZero() {
			steps = steps.with(step{at: ends, assignments: assignments})
		}
	}
	for _, h := range p.reservations {
		book(h.Assignments, h.ends)
	}
	budget := estimateBudget
	for i, w := range p.waits {
		wait := &p.result.Waits[i]
		if w.reservation != nil {
			wait.Estimate = p.ahead(w.reservation.At)
			continue
		}
		if budget <= 0 || w.Grows || wait.Reason == gang.ReasonNeverFits || wait.Reason == gang.ReasonNamespaceCap {
			continue
		}
		budget -= p.Cluster.Len()
		trial := future.Clone()
		used, ok := firstFit(trial, w.request, steps)
		if !ok {
			budget -= len(steps)
			continue
		}
		if used > 0 {
			now = later(now, steps[used-1].at)
		}
		future, steps = trial, steps[used:]
		placement, _ := future.Plan(w.request)
		book(assignmentsOf(w.request, placement), w.endIfStarted(now))
		wait.Estimate = p.ahead(now)
	}
}

// ahead drops an estimate that has come already: it would change with every pass.
func (p *pass) ahead(t time.Time) time.Time {
	if t.After(p.Now) {
		return t
	}
	return time.Time{}
}
