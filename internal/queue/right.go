package queue

import (
	"math"
	"time"
)

func (p *pass) evictable(h *Holder) bool {
	return !h.Leaving && !h.Protected && !h.Resident && (h.Gang || p.PreemptUnlabelled)
}

// belowAll is the priority that a preemptible gang has as a victim.
const belowAll = math.MinInt32 + 1

func (h *Holder) priorityAsVictim() int32 {
	if h.Preemptible {
		return belowAll
	}
	return h.Priority
}

// mayPreempt is a quick test, which errs towards yes.
func (p *pass) mayPreempt(e *entry) bool {
	if p.lowest == nil {
		lowest := int32(math.MaxInt32)
		for _, h := range p.Holders {
			if h.priorityAsVictim() < lowest && p.evictable(h) {
				lowest = h.priorityAsVictim()
			}
		}
		p.lowest = &lowest
	}
	return e.preempting() || *p.lowest == belowAll || !e.HasEvicted && (len(e.Replaces) > 0 || !e.NeverPreempts && (*p.lowest < e.Priority || e.guaranteed))
}

func (p *pass) rightTo(e *entry, h *Holder) Right {
	switch {
	case h.Preemptible:
		return OverPreemptible
	case e.guaranteed && p.accountOf(h.Namespace) != e.team:
		return ByGuarantee
	}
	return ByPriority
}

// mayEvict reports whether a gang has the right to a holder's spare members, and to all of it. The minimum run time is not its concern.
func (p *pass) mayEvict(e *entry, h *Holder) (spare, whole bool) {
	if e.Incomplete || !p.evictable(h) || !h.Ends.IsZero() && !h.Ends.After(p.Now) {
		return false, false
	}
	// Ageing would be worth nothing if a gang were evicted by the one that it has just passed.
	passed := p.Ageing > 0 && h.Gang && h.Started.After(e.Since)
	switch right := p.rightTo(e, h); {
	case right == OverPreemptible:
		return true, true
	case e.NeverPreempts || e.HasEvicted || right == ByPriority && (h.Priority >= e.Priority || passed):
		return false, false
	case !p.guaranteed.Has(h):
		return true, true
	case p.accountOf(h.Namespace) != e.team:
		return true, false
	}
	// Its victim will reclaim from another team, whose borrower could then do the same. Each does so only once, or the two teams would never stop.
	return true, e.guaranteed || !e.WasEvicted || p.couldSucceed(e, h)
}

// matures is when a holder has had its minimum run time.
func (p *pass) matures(h *Holder) time.Time {
	if !h.Gang || h.Preemptible || p.Teams.MinRuntime == 0 {
		return p.Now
	}
	return later(h.Started.Add(p.Teams.MinRuntime), p.Now)
}
