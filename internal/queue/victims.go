package queue

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/place"
)

// exactTries bounds the sets of victims that are tried in search of a cheaper one. It covers all sets of eight candidates.
const exactTries = 256

// victim is a holder, or one spare assignment of an elastic one.
type victim struct {
	*Holder
	// assignments are shared with no other victim: those of a whole holder leave out its spare ones.
	assignments []place.Assignment
	// from is the index of the first of them.
	from int
	// useful counts its holder's GPUs, or pods that have none, on the nodes that the preemptor can use.
	useful  int64
	bearing place.Bearing
	// loss and disrupts are for all that is evicted with it.
	loss     loss
	disrupts disruptions
}

// evicted is what goes if the victim does. An elastic gang can only lose its last ranks.
func (v *victim) evicted() []place.Assignment { return v.Assignments[v.from:] }

// broadest keeps, of the victims of each holder, the one that takes the others with it.
func broadest(victims []*victim) []*victim {
	from := map[*Holder]int{}
	for _, v := range victims {
		if v.Spare == 0 {
			continue
		}
		if lowest, seen := from[v.Holder]; !seen || v.from < lowest {
			from[v.Holder] = v.from
		}
	}
	return slices.DeleteFunc(slices.Clone(victims), func(v *victim) bool { return v.from > from[v.Holder] })
}

// choice is the search for the victims of one request, in a cluster where it does not fit.
type choice struct {
	cluster *place.Cluster
	request place.Request
	allowed disruptions
}

// victims finds a set of candidates with which the request fits and that the budgets allow, as cheap as it
// can, and frees their room. It is nil if there is none. The candidates come cheapest first.
func (c choice) victims(candidates []*victim) []*victim {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(v *victim) bool { return !c.allowed.covers(v.disrupts) })
	best, hopeless := c.greedy(candidates)
	if hopeless {
		return nil
	}
	if best = c.improve(best, candidates); best == nil {
		return nil
	}
	// What goes with the chosen may make some of them needless.
	chosen := broadest(best)
	for _, v := range chosen {
		vacate(c.cluster, v.evicted())
	}
	slices.SortFunc(chosen, cheapestFirst)
	if needed := c.reprieve(chosen, (*victim).evicted); len(needed) > 0 {
		return needed
	}
	return nil
}

// greedy takes the best of a few orders. It is hopeless if it is sure that no set will do.
func (c choice) greedy(candidates []*victim) (best []*victim, hopeless bool) {
	for _, arrange := range []func([]*victim) []*victim{slices.Clone[[]*victim], byYield, byNode, sparingAttractors} {
		order := arrange(candidates)
		if len(order) == 0 {
			continue
		}
		set := c.leading(order)
		if set == nil && c.request.Unrelated {
			// Without rules between pods, freeing more never hurts.
			return nil, true
		}
		if !c.allows(set) {
			set = c.leading(c.withinBudgets(order))
		}
		if set != nil && (best == nil || costOf(set).compare(costOf(best)) < 0) {
			best = set
		}
		if len(best) == 1 && best[0] == candidates[0] {
			break
		}
	}
	return best, false
}

// sparingAttractors leaves out the victims that meet the request's affinity. It is nil if there are none.
func sparingAttractors(victims []*victim) []*victim {
	attracts := func(v *victim) bool { return v.bearing&place.Attracts != 0 }
	if !slices.ContainsFunc(victims, attracts) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(victims), attracts)
}

// leading frees victims in order until the request fits, and returns those that it turns out to need.
func (c choice) leading(order []*victim) []*victim {
	steps := make([]step, len(order))
	for i, v := range order {
		steps[i].assignments = v.assignments
	}
	c.cluster = c.cluster.Clone()
	n, ok := firstFit(c.cluster, c.request, steps)
	if !ok {
		return nil
	}
	freed := c.inTheWay(order[:n])
	slices.SortFunc(freed, cheapestFirst)
	return c.reprieve(freed, func(v *victim) []place.Assignment { return v.assignments })
}

// inTheWay keeps the freed victims that are on the nodes of one plan or bear on it from elsewhere, and gives the others their room back.
func (c choice) inTheWay(victims []*victim) (kept []*victim) {
	placement, _ := c.cluster.Plan(c.request)
	planned := sets.New(placement...)
	for _, v := range victims {
		if v.bearing != 0 || slices.ContainsFunc(v.assignments, func(s place.Assignment) bool { return planned.Has(s.Node) }) {
			kept = append(kept, v)
		} else {
			occupy(c.cluster, v.assignments)
		}
	}
	return kept
}

// reprieve gives their room back to all the freed victims that the request can
// do without, the last first. It halves, since most often most can be spared.
func (c choice) reprieve(victims []*victim, room func(*victim) []place.Assignment) []*victim {
	for _, v := range victims {
		occupy(c.cluster, room(v))
	}
	if len(victims) == 0 || c.cluster.Fits(c.request) {
		return nil
	}
	for _, v := range victims {
		vacate(c.cluster, room(v))
	}
	if len(victims) == 1 {
		return []*victim{victims[0]}
	}
	half := len(victims) / 2
	late := c.reprieve(victims[half:], room)
	return append(c.reprieve(victims[:half], room), late...)
}

// improve tries the sets that cost less than the best so far, which may be nil, the smallest sets first.
func (c choice) improve(best, candidates []*victim) []*victim {
	tries, least := exactTries, costOf(best)
	var extend func(set, rest []*victim, more int)
	extend = func(set, rest []*victim, more int) {
		for i, v := range rest {
			// The rest cost no less by themselves.
			if tries == 0 || best != nil && (cost{v.loss}).compare(least) >= 0 {
				return
			}
			next := append(slices.Clip(set), v)
			if v.Spare > 0 && slices.ContainsFunc(set, func(other *victim) bool { return other.Holder == v.Holder }) {
				continue
			}
			if best != nil && costOf(next).compare(least) >= 0 {
				return
			}
			if !c.allows(next) {
				continue
			}
			vacate(c.cluster, v.evicted())
			if more > 1 {
				extend(next, rest[i+1:], more-1)
			} else if tries--; c.cluster.Fits(c.request) {
				best, least = next, costOf(next)
			}
			occupy(c.cluster, v.evicted())
		}
	}
	// If no set of some size was worth a try, no larger one is.
	for size, before := 1, 0; tries != before && tries > 0; size++ {
		before = tries
		extend(nil, candidates, size)
	}
	return best
}

// allows reports whether the budgets let all of a set go.
func (c choice) allows(victims []*victim) bool {
	if len(c.allowed) == 0 {
		return true
	}
	return c.allowed.covers(disruptionsOfAll(victims))
}

// withinBudgets drops each victim that a budget would not let go with those before it.
func (c choice) withinBudgets(order []*victim) (kept []*victim) {
	left, charged := maps.Clone(c.allowed), map[*Holder]disruptions{}
	for _, v := range order {
		// Another victim of the same holder has paid for some of its pods.
		more := disruptions{}
		for budget, pods := range v.disrupts {
			more[budget] = max(pods-charged[v.Holder][budget], 0)
		}
		if !left.covers(more) {
			continue
		}
		for budget, pods := range more {
			if left[budget] -= pods; pods > 0 {
				charged[v.Holder] = v.disrupts
			}
		}
		kept = append(kept, v)
	}
	return kept
}
