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

// waiting is a gang that did not start. Its reason is set here only if it may not start, whatever room there is.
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
			} else if w.guaranteed {
				wait.Message = "pods are being evicted to make room"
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
		wait.Message += p.prospects(w, wait.Reason)
		wait.ID, wait.Position = w.ID, i+1
		p.result.Waits[i] = wait
	}
	p.reportShortages()
	p.estimate()
}

// prospects ends a message with the gang's standing in its team, and with what keeps it from preempting.
func (p *pass) prospects(w waiting, reason gang.Reason) (text string) {
	switch {
	case reason == gang.ReasonNeverFits || reason == gang.ReasonCannotBorrow:
	case w.guaranteed:
		text = "; it would be guaranteed by " + w.team.title
	case p.lends:
		text = "; it would borrow"
	}
	switch {
	case reason != gang.ReasonNoRoom:
	case w.reservation != nil && !w.reservation.Matures.IsZero():
		text += "; it evicts others once they have had their minimum run time of " + p.Teams.MinRuntime.String()
	case w.budget != nil:
		text += "; " + w.budget.obstacleFor(w.entry)
	case w.thwarted:
		text += "; the room is held by pods that it may not evict: unlabelled pods, guaranteed gangs, or its own team's"
	}
	return text
}

func (p *pass) explain(r place.Request) Wait {
	if short := p.emptyCluster().Lacks(r); short != nil {
		return Wait{Reason: gang.ReasonNeverFits, Message: short.String() + ", even in an empty cluster" + p.closedRemark(r)}
	}
	if short := p.Cluster.Lacks(r); short != nil {
		return Wait{Reason: gang.ReasonNoRoom, Message: short.String() + p.closedRemark(r)}
	}
	return Wait{Reason: gang.ReasonBehindOthers, Message: "the room that it needs is kept for a gang ahead of it"}
}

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
