package queue

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/place"
)

// fewest chooses victims and frees their room in c. Spare assignments cost nothing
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
	for _, arrange := range []func([]*victim) []*victim{slices.Clone[[]*victim], largestFirst, byNode} {
		if len(best) == 1 {
			break
		}
		order := arrange(gangs)
		steps := make([]step, len(order))
		for i, v := range order {
			steps[i].assignments = v.assignments
		}
		trial := c.Clone()
		n, ok := firstFit(trial, r, steps)
		if !ok {
			return nil
		}
		if set := reprieve(trial, r, inTheWay(trial, r, order[:n])); best == nil || len(set) < len(best) {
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

func largestFirst(gangs []*victim) []*victim {
	return slices.SortedStableFunc(slices.Values(gangs), func(a, b *victim) int { return cmp.Compare(b.size, a.size) })
}

// byNode puts first the victims on the nodes that have the fewest.
func byNode(gangs []*victim) []*victim {
	count := map[string]int{}
	for _, v := range gangs {
		for _, s := range v.assignments {
			count[s.Node]++
		}
	}
	return slices.SortedStableFunc(slices.Values(gangs), func(a, b *victim) int {
		x, y := a.assignments[0].Node, b.assignments[0].Node
		return cmp.Or(cmp.Compare(count[x], count[y]), cmp.Compare(x, y))
	})
}

func anyOfSize(c *place.Cluster, r place.Request, gangs []*victim, size int, tries *int) []*victim {
	for i, v := range gangs {
		if *tries--; *tries < 0 {
			return nil
		}
		vacate(c, v.assignments)
		var rest []*victim
		found := size == 1 && c.Fits(r)
		if size > 1 {
			rest = anyOfSize(c, r, gangs[i+1:], size-1, tries)
			found = rest != nil
		}
		occupy(c, v.assignments)
		if found {
			return append(rest, v)
		}
	}
	return nil
}

// inTheWay keeps the freed victims on the nodes of one plan, and gives the others their room back.
func inTheWay(c *place.Cluster, r place.Request, victims []*victim) (kept []*victim) {
	placement, _ := c.Plan(r)
	planned := sets.New(placement...)
	for _, v := range victims {
		if slices.ContainsFunc(v.assignments, func(s place.Assignment) bool { return planned.Has(s.Node) }) {
			kept = append(kept, v)
		} else {
			occupy(c, v.assignments)
		}
	}
	return kept
}

// reprieve gives their room back to all the freed victims that the request can
// do without, the last first. It halves, since most often most can be spared.
func reprieve(c *place.Cluster, r place.Request, victims []*victim) []*victim {
	for _, v := range victims {
		occupy(c, v.assignments)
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
		vacate(c, v.assignments)
	}
}
