package queue

import (
	"fmt"
	"slices"
	"sort"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/teams"
)

// demandOf is the charge for those members that do not run yet and are not left out, with their GPUs also counted for some pools.
func (p *pass) demandOf(r place.Request, pools ...teams.Kind) place.Resources {
	var total place.Total
	for i := range r.Members {
		if m := &r.Members[i]; m.At == "" && (m.Only == nil || len(m.Only) > 0) {
			p.CountPod(&total, m.Demand.Resources, true, pools...)
		}
	}
	return total.Resources()
}

// request is what a gang asks of the planner, whatever its team may have.
func (e *entry) request() place.Request {
	r := e.Request
	r.Unrelated = !e.related
	if e.Grows {
		r.Min = 1
		for i := range r.Members {
			if r.Members[i].At != "" {
				r.Min++
			}
		}
		r.Min = max(r.Min, e.Request.Min)
	}
	return r
}

// avoidFullPools keeps a request out of the pools in which it would take its team over a cap, and lists those that it cannot do without.
func (p *pass) avoidFullPools(r place.Request, caps teams.Limits, held place.Resources) (_ place.Request, needed []teams.Kind) {
	for _, pool := range p.Teams.Pools {
		if !slices.Contains(caps.Kinds, pool.Name) || held.Get(pool.Name)+p.demandOf(r).Sum(p.GPUs) <= caps.Amounts.Get(pool.Name) {
			continue
		}
		if elsewhere := r.Within(pool.Outside); p.emptyCluster().Fits(elsewhere) {
			r = elsewhere
		} else {
			needed = append(needed, pool.Name)
		}
	}
	return r, needed
}

// capped cuts a request down to its team's cap, or says why the gang must wait. It leaves some of what the team holds out of account.
func (p *pass) capped(e *entry, without place.Resources) (r place.Request, why string) {
	r, caps := e.request(), e.team.Cap
	if len(caps.Kinds) == 0 {
		return r, ""
	}
	used := e.team.used.Sub(p.charge(e.Retained))
	held := used.Add(e.team.charged).Sub(without)
	r, pools := p.avoidFullPools(r, caps, held)
	if caps.Exceeded(held, p.demandOf(r, pools...)) == "" {
		return r, ""
	}
	least := r
	if r.Min > 0 {
		within := sort.Search(len(r.Members), func(n int) bool { return caps.Exceeded(held, p.demandOf(firstOf(r, n+1), pools...)) != "" })
		if within >= r.Min {
			return firstOf(r, within), ""
		}
		least = firstOf(r, r.Min)
	}
	demand := p.demandOf(least, pools...)
	if name := caps.Exceeded(place.Resources{}, demand); name != "" {
		return r, fmt.Sprintf("its %s %s alone would exceed the cap of %s on %s: it cannot start until the cap is raised",
			place.Quantity(name, demand.Get(name)), name, place.Quantity(name, caps.Amounts.Get(name)), e.team.title)
	}
	name := caps.Exceeded(held, demand)
	// A large gang could wait for ever while small ones keep its team at the
	// cap. So in time its demand is charged ahead of theirs, if waiting can help.
	if e.mayReserve() && !p.before(e.Since.Add(p.Patience)) && caps.Exceeded(p.settledUse(e), demand) == "" && p.emptyCluster().Fits(least) {
		e.team.charged = e.team.charged.Add(demand)
	}
	why = fmt.Sprintf("its %s %s would take %s over its cap of %s",
		place.Quantity(name, demand.Get(name)), name, e.team.title, place.Quantity(name, caps.Amounts.Get(name)))
	if caps.Exceeded(used, demand) == "" {
		why += ", counting the gangs ahead of it"
	}
	return r, why
}

// firstOf cuts a request down to n members: those that run, and the lowest ranks of the rest.
func firstOf(r place.Request, n int) place.Request {
	for i := range r.Members {
		if r.Members[i].At != "" {
			n--
		}
	}
	r.Members = slices.Clone(r.Members)
	for i := range r.Members {
		if r.Members[i].At == "" {
			if n--; n < 0 {
				r.Members[i].Only = []string{}
			}
		}
	}
	return r
}

// settledUse is what a waiter's team holds that the waiter takes for services.
func (p *pass) settledUse(e *entry) place.Resources {
	var total place.Total
	patience := p.patienceOf(e)
	for _, h := range p.Holders {
		if p.accountOf(h.Namespace) == e.team && !h.Leaving && !h.Resident && h.Ends.IsZero() && (h.Service || !p.before(h.Started.Add(patience))) {
			p.count(&total, h.Assignments, h.Gang)
		}
	}
	return total.Resources()
}
