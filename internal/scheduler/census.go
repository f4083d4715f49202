package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/runtimes"
	"github.com/muster/muster/internal/teams"
)

// Restore takes over what an earlier leader had learned and counted. The time in between is charged to nobody.
func (s *Scheduler) Restore(history runtimes.History, usage teams.Usage, blame health.Blame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	usage.Advance(s.config.Clock.Now(), nil, s.Teams().UsageHalfLife)
	s.history, s.usage, s.blame = history, usage, blame.Clone()
	s.judgeNodes()
}

// Census is who holds the GPUs at one moment.
type Census struct {
	Teams []teams.Status
	Usage teams.Usage
	// Elapsed is the time since the last census, for which each team is charged the GPUs of its Activities.
	Elapsed    time.Duration
	Activities map[string]map[gang.Activity]int64
	Warnings   []string
	Nodes      health.Report
}

// TakeCensus promotes the borrowers that have come to fit, and charges each team for the time since the last call.
func (s *Scheduler) TakeCensus() Census {
	s.dealing.Lock()
	defer s.dealing.Unlock()
	policy, in := s.policy.Load(), &snapshot{}
	s.mu.Lock()
	in.Now = s.config.Clock.Now()
	cached := s.addHolders(in)
	s.mu.Unlock()

	// Of a pod that is in no gang only the GPUs count, and most have none.
	in.Holders = slices.DeleteFunc(in.Holders, func(h *queue.Holder) bool {
		return !h.Gang && h.Assignments[0].Demand.Resources.Sum(policy.GPUs) == 0
	})
	holdings, guaranteed := queue.Census(*policy, in.Snapshot)
	c := Census{Activities: map[string]map[gang.Activity]int64{}}
	if policy.Teams.Guarantees() {
		c.Warnings = policy.Teams.Shortfalls(in.Cluster, policy.GPUs)
	}
	count := func(namespace string, activity gang.Activity, gpus int64) {
		if team := policy.Teams.NameOf(namespace); gpus > 0 {
			if c.Activities[team] == nil {
				c.Activities[team] = map[gang.Activity]int64{}
			}
			c.Activities[team][activity] += gpus
		}
	}
	for _, h := range in.Holders {
		activity := gang.ActivityUnlabelled
		if key, _ := keyOf(h.ID); h.Gang {
			activity = activityOf(h, cached.Gangs[key])
		}
		for i := 0; i < len(h.Assignments) && !h.Resident; i++ {
			count(h.Namespace, activity, h.Assignments[i].Demand.Resources.Sum(policy.GPUs))
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	reserved := *s.reservations.Load()
	// A gang that has evicted comes before any promotion, which only a pass can see to.
	if !slices.ContainsFunc(reserved, func(r reservation) bool { return r.Preempting }) {
		s.setStandings(in, policy.Teams, guaranteed)
	}
	c.Elapsed = max(in.Now.Sub(cmp.Or(s.usage.At, in.Now)), 0)
	for key, gpus := range reserved.idleGPUs(in.Cluster, policy.GPUs) {
		if count(key.Namespace, gang.ActivityReserved, gpus); s.gangs[key] != nil {
			s.gangs[key].keptIdle += float64(gpus) * c.Elapsed.Seconds()
		}
	}
	held := map[string]int64{}
	for name, holding := range holdings {
		for _, gpus := range holding.Used.All() {
			held[name] += gpus
		}
	}
	s.usage.Advance(in.Now, held, policy.Teams.UsageHalfLife)
	c.Usage, c.Teams, c.Nodes = s.usage, s.statuses(policy, holdings), s.nodeReport(cached.Notices)
	return c
}

func activityOf(h *queue.Holder, g *cache.Gang) gang.Activity {
	switch {
	case g.Usage == nil || h.Protected && !g.Usage.Holds:
		return gang.ActivityStarting
	case h.Leaving && g.Usage.Activity == gang.ActivityRunning:
		return gang.ActivityStopping
	}
	return cmp.Or(g.Usage.Activity, gang.ActivityStopping)
}

// statuses has the teams that are named, hold GPUs, wait, or have had some lately.
func (s *Scheduler) statuses(policy *queue.Config, holdings map[string]*queue.Holding) []teams.Status {
	byName := map[string]*teams.Status{}
	add := func(t *teams.Team) *teams.Status {
		if byName[t.Name] == nil {
			byName[t.Name] = new(teams.StatusOf(t, policy.GPUs, policy.Teams))
		}
		return byName[t.Name]
	}
	for _, holding := range holdings {
		add(holding.Team).Hold(holding.Used, holding.Guaranteed)
	}
	for _, g := range s.gangs {
		if g.wait == nil || g.want.Grows {
			continue
		}
		status := add(policy.TeamOf(g.key.Namespace))
		status.WaitingGangs++
		for _, a := range g.want.Assignments {
			status.WaitingGPUs += a.Demand.Resources.Sum(policy.GPUs)
		}
	}
	for name := range s.usage.Hours {
		add(&teams.Team{Name: name, Weight: max(policy.Weights[name], 1)})
	}
	return teams.Sorted(byName)
}
