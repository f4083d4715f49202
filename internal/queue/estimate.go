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

// estimate plays the queue forward by limits and guesses. A gang with a
// reservation starts when that says; the others follow in order.
func (p *pass) estimate() {
	if len(p.reservations) == 0 {
		return
	}
	future, steps, now := p.Cluster.Clone(), slices.Clone(p.look().declared), p.Now
	book := func(w waiting, assignments []place.Assignment, starts time.Time, guessed bool) {
		occupy(future, assignments)
		if ends := after(starts, w.runtime()); !ends.IsZero() {
			steps = steps.with(step{at: ends, guessed: guessed || w.runtime() != w.MaxRuntime, assignments: assignments})
		}
	}
	for _, w := range p.waits {
		if h := w.reservation; h != nil {
			book(w, h.Assignments, h.At, h.guessed)
		}
	}
	budget, guessed := estimateBudget*min(len(steps), 1), false
	for i, w := range p.waits {
		wait := &p.result.Waits[i]
		if w.reservation != nil {
			wait.Estimate = p.ahead(w.reservation.At)
			wait.Guessed = w.reservation.guessed && p.before(wait.Estimate)
			continue
		}
		if budget <= 0 || w.Grows || wait.Reason == gang.ReasonNeverFits || w.reason != "" {
			continue
		}
		budget -= p.Cluster.Len()
		trial := future.Clone()
		r := p.open(w.entry, w.request, now)
		used, ok := firstFit(trial, r, steps)
		for ok && closedTo(p.open(w.entry, r, p.timeAfter(steps[:used]))) > closedTo(r) {
			r, trial = p.open(w.entry, r, p.timeAfter(steps[:used])), future.Clone()
			used, ok = firstFit(trial, r, steps)
		}
		if !ok {
			budget -= len(steps)
			continue
		}
		if used > 0 {
			now, guessed = later(now, steps[used-1].at), guessed || steps[:used].guessed()
		}
		future, steps = trial, steps[used:]
		placement, _ := future.Plan(r)
		book(w, assignmentsOf(r, placement), now, guessed)
		wait.Estimate = p.ahead(now)
		wait.Guessed = guessed && p.before(wait.Estimate)
	}
}

// ahead drops an estimate that has come already: it would change with every pass.
func (p *pass) ahead(t time.Time) time.Time {
	if t.After(p.Now) {
		return t
	}
	return time.Time{}
}
