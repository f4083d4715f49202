package scheduler

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/teams"
)

// Teams are those in force.
func (s *Scheduler) Teams() *teams.Config { return s.policy.Load().Teams }

// SetTeams puts others in force.
func (s *Scheduler) SetTeams(config *teams.Config) {
	policy := s.config.Queue
	policy.Teams = config
	s.policy.Store(&policy)
	s.requestPass()
}

// setStandings is for the gangs that hold room in a snapshot. The others keep theirs: it is set when they start.
func (s *Scheduler) setStandings(in *snapshot, config *teams.Config, guaranteed sets.Set[queue.ID]) {
	lends := config.Guarantees()
	for _, h := range in.Holders {
		if key, _ := keyOf(h.ID); h.Gang && !h.Leaving && s.gangs[key] != nil {
			s.setStanding(s.gangs[key], lends, guaranteed.Has(h.ID))
		}
	}
}

func (s *Scheduler) setStanding(g *gangState, lends, guaranteed bool) {
	old := g.standing
	switch {
	case guaranteed:
		g.standing = gang.Guaranteed
	case lends:
		g.standing = gang.Borrowing
	default:
		g.standing = ""
	}
	if g.standing != old {
		s.controller.GangChanged(g.key)
	}
}
