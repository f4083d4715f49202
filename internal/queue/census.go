package queue

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/teams"
)

// Holding is what one team holds, in GPUs by kind. A GPU counts as its pool if the team's guarantee or cap names that.
type Holding struct {
	*teams.Team
	Used, Guaranteed place.Resources
}

// Census deals out the guarantees as a pass would in which nobody waits. It has the teams that are named, or hold GPUs.
func Census(c Config, s Snapshot) (holdings map[string]*Holding, guaranteed sets.Set[ID]) {
	p := &pass{Config: c, Snapshot: s}
	p.divide(nil)
	holdings = map[string]*Holding{}
	for _, t := range c.Teams.Teams {
		holdings[t.Name] = &Holding{Team: t}
	}
	for _, h := range s.Holders {
		if h.Resident || !slices.ContainsFunc(h.Assignments, func(a place.Assignment) bool { return a.Demand.Resources.Sum(c.GPUs) > 0 }) {
			continue
		}
		a := p.accountOf(h.Namespace)
		if holdings[a.Name] == nil {
			holdings[a.Name] = &Holding{Team: a.Team}
		}
		holding, shown := holdings[a.Name], &account{Team: &teams.Team{Guarantee: teams.Limits{Kinds: slices.Concat(a.Guarantee.Kinds, a.Cap.Kinds)}}}
		if holding.Used = holding.Used.Add(p.claimOf(shown, h.Assignments)); p.guaranteed.Has(h) {
			holding.Guaranteed = holding.Guaranteed.Add(p.claimOf(shown, h.core()))
		}
	}
	return holdings, p.result.Guaranteed
}
