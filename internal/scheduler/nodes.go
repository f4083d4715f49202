package scheduler

import (
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
)

// NoteFault marks the node on which a gang has failed first.
func (s *Scheduler) NoteFault(key gang.Key, run, node string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work := gang.Digest(key.String())
	if g := s.gangs[key]; g != nil && g.turn.like != nil {
		work = g.turn.like[0]
	}
	s.blame.Failed(node, work, run, s.config.Clock.Now())
	s.judgeNodes()
}

// NoteSuccess takes the nodes on which a run has done well.
func (s *Scheduler) NoteSuccess(run string, nodes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.blame) > 0 {
		s.blame.RanWell(run, sets.New(nodes...))
		s.judgeNodes()
	}
}

// judgeNodes brings the blamed nodes up to date, and gives all scores.
func (s *Scheduler) judgeNodes() map[string]float64 {
	scores, blamed := s.blame.Scores(s.config.Clock.Now()), sets.New[string]()
	for node, score := range scores {
		if score >= health.Blamed {
			blamed.Insert(node)
		}
	}
	if !blamed.Equal(s.blamed) {
		s.blamed = blamed
		for key, g := range s.gangs {
			if g.charged {
				s.controller.GangChanged(key)
			}
		}
	}
	return scores
}

// addNotices closes nodes, and lists those to avoid.
func (s *Scheduler) addNotices(in *snapshot, notices map[string]health.Notice) (avoid []string) {
	for _, node := range slices.Sorted(maps.Keys(notices)) {
		switch n := notices[node]; {
		case n.Action >= health.PlaceNothing:
			in.Closures.Add(node, time.Time{})
			continue
		case !n.Maintenance.IsZero():
			in.Closures.Add(node, n.Maintenance)
		}
		if notices[node].Action == health.Avoid {
			avoid = append(avoid, node)
		}
	}
	return append(avoid, sets.List(s.blamed)...)
}

func (s *Scheduler) nodeReport(notices map[string]health.Notice) health.Report {
	r := health.Report{Nodes: map[string]health.Status{}}
	edit := func(node string, change func(*health.Status)) {
		status := r.Nodes[node]
		if change(&status); status != (health.Status{}) {
			r.Nodes[node] = status
		}
	}
	for node, score := range s.judgeNodes() {
		edit(node, func(s *health.Status) { s.Blame = math.Floor(10*score+0.05) / 10 })
	}
	for node, n := range notices {
		if n.Action != health.Ignore {
			edit(node, func(s *health.Status) { s.Health, s.Signal = n.Action.String(), n.Signal })
		}
	}
	for _, reserved := range *s.reservations.Load() {
		for node, demand := range reserved.byNode {
			if gpus := demand.Resources.Sum(s.config.Queue.GPUs); reserved.Head {
				edit(node, func(s *health.Status) { s.Reserved += gpus })
			}
		}
	}
	r.Blame = s.blame.Clone()
	return r
}
