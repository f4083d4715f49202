package queue

import (
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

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
