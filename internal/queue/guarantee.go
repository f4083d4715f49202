package queue

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/teams"
)

// A guarantee is dealt out whole gangs at a time. Those that have it keep it, so no gang is demoted while
// the guarantee stands. A reclaim therefore raises the guaranteed total, and cannot be answered by another.

// core is the assignments that a guarantee has to cover.
func (h *Holder) core() []place.Assignment {
	if h.Spare > 0 {
		return h.Assignments[:max(len(h.Assignments)-h.Spare, 0)]
	}
	return h.Assignments[:min(cmp.Or(h.Minimum, len(h.Assignments)), len(h.Assignments))]
}

// claimOf is what some assignments take of a team's guarantee. Each GPU counts once: as its pool if the guarantee names that, or else as its resource.
func (p *pass) claimOf(a *account, assignments []place.Assignment) place.Resources {
	var total place.Total
	for i := range assignments {
		resources := assignments[i].Demand.Resources
		if pool := p.poolOf(assignments[i].Node); pool != "" && slices.Contains(a.Guarantee.Kinds, pool) {
			total.AddAmount(pool, resources.Sum(p.GPUs))
			continue
		}
		for name, value := range resources.All() {
			if slices.Contains(p.GPUs, name) {
				total.AddAmount(name, value)
			}
		}
	}
	return total.Resources()
}

func covers(left, claim place.Resources) bool { return !claim.IsZero() && claim.Sub(left).IsZero() }

// divide deals out the guarantees: to the gangs that have them, to unlabelled pods, to the gangs
// that have evicted for them, to those that run, and to the rest of the queue in its order.
func (p *pass) divide(entries []*entry) {
	p.guaranteed, p.result.Guaranteed = sets.New[*Holder](), sets.New[ID]()
	var incumbents, unlabelled, borrowers []*Holder
	for _, h := range p.Holders {
		switch t := p.Teams.Of(h.Namespace); {
		case t == nil || len(t.Guarantee.Kinds) == 0 || h.Leaving || h.Resident || h.Preemptible:
		case !h.Gang:
			unlabelled = append(unlabelled, h)
		case p.Guaranteed.Has(h.ID):
			incumbents = append(incumbents, h)
		default:
			borrowers = append(borrowers, h)
		}
	}
	p.dealToHolders(incumbents)
	p.dealToHolders(unlabelled)
	// While a gang preempts, its own team's victims must not come back ahead of it.
	floor := map[*account]int32{}
	for _, e := range entries {
		if _, seen := floor[e.team]; e.preempting() {
			if p.dealToWaiter(e); !seen {
				floor[e.team] = e.Priority
			}
		}
	}
	p.dealToHolders(borrowers)
	for _, e := range entries {
		if least, floored := floor[e.team]; !e.preempting() && (!floored || e.Priority >= least) {
			p.dealToWaiter(e)
		}
	}
}

func (p *pass) dealToHolders(holders []*Holder) {
	slices.SortFunc(holders, func(a, b *Holder) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
	})
	for _, h := range holders {
		a := p.accountOf(h.Namespace)
		claim := p.claimOf(a, h.core())
		fits := covers(a.left, claim)
		// Muster does not evict an unlabelled pod by default, so even one that does not fit uses up the guarantee.
		if fits || !h.Gang {
			a.left = a.left.Sub(claim)
		}
		if fits {
			if p.guaranteed.Insert(h); h.Gang {
				p.result.Guaranteed.Insert(h.ID)
			}
		}
	}
}

// dealToWaiter finds a kind of GPU of which the team has enough left, and that the gang could run on.
func (p *pass) dealToWaiter(e *entry) {
	if len(e.Retained) > 0 {
		e.guaranteed = p.result.Guaranteed.Has(e.ID)
		return
	}
	if e.Preemptible || e.team.left.IsZero() || e.Grows && !p.result.Guaranteed.Has(e.ID) {
		return
	}
	r := e.core(e.request())
	gpus := p.demandOf(r).Only(p.GPUs)
	take := func(claim place.Resources, within []*corev1.NodeSelector) bool {
		if e.guaranteed = covers(e.team.left, claim) && p.emptyCluster().Fits(r.Within(within...)); e.guaranteed {
			e.team.left, e.within = e.team.left.Sub(claim), within
		}
		return e.guaranteed
	}
	var elsewhere []*corev1.NodeSelector
	for _, pool := range p.Teams.Pools {
		if !slices.Contains(e.team.Guarantee.Kinds, pool.Name) {
			continue
		}
		if elsewhere = append(elsewhere, pool.Outside); take(place.Amount(pool.Name, gpus.Sum(p.GPUs)), pool.Inside) {
			return
		}
	}
	take(gpus, elsewhere)
}

// core cuts a request down to what a guarantee has to cover.
func (e *entry) core(r place.Request) place.Request {
	if e.Sheds && !e.Grows && r.Min > 0 {
		return firstOf(r, r.Min)
	}
	return r
}

// couldSucceed reports whether a gang would fit its team's guarantee in place of one that has it.
func (p *pass) couldSucceed(e *entry, h *Holder) bool {
	freed, gpus := p.claimOf(e.team, h.core()), p.demandOf(e.core(e.Request)).Sum(p.GPUs)
	return slices.ContainsFunc(e.team.Guarantee.Kinds, func(kind teams.Kind) bool {
		return gpus > 0 && freed.Get(kind) > 0 && freed.Get(kind)+e.team.left.Get(kind) >= gpus
	})
}

// unreclaimable names a budget that would keep a gang on room that it has to give back, or is nil.
func (p *pass) unreclaimable(e *entry) *Budget {
	if len(p.Budgets[e.Namespace]) == 0 || len(e.Retained) > 0 || !e.Preemptible && (!p.lends || p.demandOf(e.Request).Sum(p.GPUs) == 0) {
		return nil
	}
	for i := range e.Request.Members {
		for _, b := range p.Budgets[e.Namespace] {
			if !b.lenient && b.selector.Selects(e.Request.Members[i].Demand.Traits) {
				return b
			}
		}
	}
	return nil
}
