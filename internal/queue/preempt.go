package queue

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/place"
)

// exactTries bounds the sets of victims that are tried in search of a smaller one.
const exactTries = 256

// victim is a holder, or one spare seat of an elastic one.
type victim struct {
	*Holder
	seats []Seat
	whole bool
	// size counts GPUs and then pods, on the nodes that the preemptor can use.
	size int64
}

func (p *pass) evictable(h *Holder) bool {
	return !h.Leaving && !h.Protected && !h.Resident && (h.Gang || p.PreemptUnlabelled)
}

func (p *pass) mayPreempt(e *entry) bool {
	if p.lowest == nil {
		lowest := int32(math.MaxInt32)
		for _, h := range p.Holders {
			if h.Priority < lowest && p.evictable(h) {
				lowest = h.Priority
			}
		}
		p.lowest = &lowest
	}
	return e.preempting() || !e.NeverPreempts && *p.lowest < e.Priority
}

// preempt finds room for a gang among the pods that are leaving, or else evicts
// for it. It is nil if no set of victims makes the whole gang fit.
func (p *pass) preempt(e *entry, r place.Request) *hold {
	future := p.Cluster.Clone()
	for _, h := range p.holds[:p.holdsBefore(e.endIfStarted(p.Now))] {
		occupy(future, h.Seats)
	}
	// A gang past its limit is about to be stopped, so it counts as leaving.
	for _, s := range p.look().declared.until(p.Now) {
		vacate(future, s.seats)
	}
	for _, eviction := range p.result.Evictions {
		vacate(future, eviction.Seats)
	}
	var victims []*victim
	if !future.Fits(r) {
		// An elastic gang evicts only for its minimum.
		if victims = fewest(future, r, p.candidates(e, r)); victims == nil {
			return nil
		}
	}
	h := p.holdAfter(r, future, nil)
	if h == nil {
		return nil
	}
	h.Preempting = len(victims) > 0 || e.preempting()
	p.evict(e, victims)
	return h
}

// candidates lists who may be evicted for a gang: spare seats, last first, and then whole holders.
func (p *pass) candidates(e *entry, r place.Request) (candidates []*victim) {
	reaches := p.emptyCluster().Reach(r)
	taken := map[ID]bool{e.ID: true}
	for _, eviction := range p.result.Evictions {
		taken[eviction.Victim] = true
	}
	for _, start := range p.result.Starts {
		taken[start.ID] = true
	}
	for _, h := range p.Holders {
		if h.Priority >= e.Priority || e.NeverPreempts || !p.evictable(h) || taken[h.ID] || !h.Ends.IsZero() && !h.Ends.After(p.Now) {
			continue
		}
		var size int64
		for _, s := range h.Seats {
			if reaches(s.Node) {
				size += s.Demand.Resources.Sum(p.GPUs)<<16 + 1
			}
		}
		if size == 0 {
			continue
		}
		core := max(len(h.Seats)-h.Spare, 1)
		for i := len(h.Seats) - 1; i >= core; i-- {
			candidates = append(candidates, &victim{Holder: h, seats: h.Seats[i : i+1]})
		}
		candidates = append(candidates, &victim{Holder: h, seats: h.Seats[:core], whole: true, size: size})
	}
	slices.SortStableFunc(candidates, func(a, b *victim) int {
		if a.whole != b.whole {
			return firstIf(b.whole)
		}
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID))
	})
	return candidates
}

// fewest chooses victims and frees their seats in c. Spare seats cost nothing
// beside a gang, so all are freed first and those not needed are given back last.
func fewest(c *place.Cluster, r place.Request, candidates []*victim) []*victim {
	split := slices.IndexFunc(candidates, func(v *victim) bool { return v.whole })
	if split < 0 {
		return nil
	}
	spares, gangs := candidates[:split], candidates[split:]
	free(c, spares)
	var chosen []*victim
	if !c.Fits(r) {
		if chosen = fewestGangs(c, r, gangs); chosen == nil {
			return nil
		}
		free(c, chosen)
	}
	stopped := map[*Holder]bool{}
	for _, v := range chosen {
		stopped[v.Holder] = true
	}
	var shrunk []*victim
	for _, v := range spares {
		if stopped[v.Holder] {
			chosen = append(chosen, v)
		} else {
			shrunk = append(shrunk, v)
		}
	}
	return append(chosen, reprieve(c, r, shrunk)...)
}

// fewestGangs takes the best of three greedy orders, and then looks for any smaller set. It leaves c as it was.
func fewestGangs(c *place.Cluster, r place.Request, gangs []*victim) (best []*victim) {
	largest := slices.SortedStableFunc(slices.Values(gangs), func(a, b *victim) int { return cmp.Compare(b.size, a.size) })
	for _, order := range [][]*victim{gangs, largest, byNode(gangs)} {
		steps := make([]step, len(order))
		for i, v := range order {
			steps[i].seats = v.seats
		}
		trial := c.Clone()
		n, ok := firstFit(trial, r, steps)
		if !ok {
			return nil
		}
		if set := reprieve(trial, r, order[:n]); best == nil || len(set) < len(best) {
			best = set
		}
	}
	tries := exactTries
	for size := 1; size < len(best); size++ {
		if set := anyOfSize(c, r, gangs, size, &tries); set != nil {
			return set
		}
	}
	return best
}

// byNode puts first the victims on the nodes that have the fewest.
func byNode(gangs []*victim) []*victim {
	count := map[string]int{}
	for _, v := range gangs {
		for _, s := range v.seats {
			count[s.Node]++
		}
	}
	return slices.SortedStableFunc(slices.Values(gangs), func(a, b *victim) int {
		x, y := a.seats[0].Node, b.seats[0].Node
		return cmp.Or(cmp.Compare(count[x], count[y]), cmp.Compare(x, y))
	})
}

func anyOfSize(c *place.Cluster, r place.Request, gangs []*victim, size int, tries *int) []*victim {
	for i, v := range gangs {
		if *tries--; *tries < 0 {
			return nil
		}
		vacate(c, v.seats)
		var rest []*victim
		found := size == 1 && c.Fits(r)
		if size > 1 {
			rest = anyOfSize(c, r, gangs[i+1:], size-1, tries)
			found = rest != nil
		}
		occupy(c, v.seats)
		if found {
			return append(rest, v)
		}
	}
	return nil
}

// reprieve gives their seats back to all the freed victims that the request can
// do without, the last first. It halves, since most often most can be spared.
func reprieve(c *place.Cluster, r place.Request, victims []*victim) []*victim {
	for _, v := range victims {
		occupy(c, v.seats)
	}
	if len(victims) == 0 || c.Fits(r) {
		return nil
	}
	free(c, victims)
	if len(victims) == 1 {
		return []*victim{victims[0]}
	}
	half := len(victims) / 2
	late := reprieve(c, r, victims[half:])
	return append(reprieve(c, r, victims[:half]), late...)
}

func free(c *place.Cluster, victims []*victim) {
	for _, v := range victims {
		vacate(c, v.seats)
	}
}

func (p *pass) evict(e *entry, victims []*victim) {
	index := map[*Holder]int{}
	for _, v := range victims {
		i, seen := index[v.Holder]
		if !seen {
			i = len(p.result.Evictions)
			index[v.Holder] = i
			p.result.Evictions = append(p.result.Evictions, Eviction{For: e.ID, Victim: v.ID})
		}
		switch eviction := &p.result.Evictions[i]; {
		case v.whole:
			eviction.Whole, eviction.Seats = true, v.Seats
		case !eviction.Whole:
			eviction.Seats = append(eviction.Seats, v.seats...)
		}
	}
}
