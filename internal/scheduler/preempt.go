package scheduler

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/queue"
)

const (
	// spareTime is how long a victim that the API server would not evict is left out of the queue's choice.
	spareTime = 10 * time.Second
	// preemptionLife is how long a gang that goes on running is asked to make way. It ends before
	// the queue takes the pods for overdue, and looks for other victims.
	preemptionLife = 30 * time.Second
)

// Evictor makes the API calls of a preemption.
type Evictor interface {
	// FirstProtected asks the API server, and names the first victim that could not be evicted whole. The error, if any, says why.
	FirstProtected(context.Context, []Victim) (queue.ID, error)
	// Evict removes an unlabelled pod.
	Evict(ctx context.Context, pod cache.PodRef, by lifecycle.Preemption) error
}

// Victim is an eviction with the pods that it would remove through the Eviction API.
type Victim struct {
	queue.Eviction
	Pods []cache.PodRef

	// gang and preemption are nil for an unlabelled pod.
	gang       *gangState
	preemption *preemption
}

// IsGang is false for an unlabelled pod.
func (v Victim) IsGang() bool { return v.gang != nil }

// preemption is the room that the queue has chosen to take from a gang. It counts as leaving
// from then on, so that the next pass looks for no more victims. The gang hears of it once it is announced.
type preemption struct {
	lifecycle.Preemption
	chosen    time.Time
	announced bool
}

// takes reports whether a rank has to go. The preemption may be nil.
func (p *preemption) takes(rank int) bool {
	return p != nil && (len(p.Ranks) == 0 || slices.Contains(p.Ranks, rank))
}

// done reports whether the preemption has had its effect.
func (p *preemption) done(usage *lifecycle.Usage, members []*member.Member) bool {
	return !usage.Holds || len(p.Ranks) > 0 && !slices.ContainsFunc(members, func(m *member.Member) bool {
		return m.Occupies() && m.Run == usage.Run && p.takes(m.Rank)
	})
}

func (g *gangState) setPreemption(p *preemption) { g.preemption, g.holders = p, holders{} }

// expirePreemption takes back a choice that has had no effect, as when a budget has come to protect the
// ranks that an elastic gang should shed. Its preemptor may be long gone by the time that they can be evicted.
func (s *Scheduler) expirePreemption(g *gangState) {
	if g.preemption != nil && s.config.Clock.Since(g.preemption.chosen) >= preemptionLife {
		g.setPreemption(nil)
		s.requestPass()
	}
}

// chooseVictims marks the victims of a pass, and groups them by preemptor.
func (s *Scheduler) chooseVictims(evictions []queue.Eviction) map[queue.ID][]Victim {
	byPreemptor := map[queue.ID][]Victim{}
	for _, eviction := range evictions {
		v := Victim{Eviction: eviction}
		var ranks []int
		for _, a := range eviction.Assignments {
			if pod := s.config.Cache.Pod(a.Pod); pod != nil && !eviction.Replaced {
				v.Pods = append(v.Pods, pod.Ref())
			}
			if !eviction.Whole {
				ranks = append(ranks, a.Rank)
			}
		}
		if key, isGang := keyOf(eviction.Victim); !isGang {
			s.evicting[types.UID(eviction.Victim)] = true
		} else if v.gang = s.gangs[key]; v.gang != nil {
			v.preemption = &preemption{Preemption: lifecycle.Preemption{Priority: eviction.Priority, Ranks: ranks, Replaced: eviction.Replaced}, chosen: s.config.Clock.Now()}
			v.preemption.Right, v.preemption.Grace = eviction.Right, eviction.Grace
			v.gang.setPreemption(v.preemption)
		} else {
			continue
		}
		byPreemptor[eviction.For] = append(byPreemptor[eviction.For], v)
	}
	for id := range byPreemptor {
		s.unconfirmed[id]++
	}
	return byPreemptor
}

// preempt carries out the evictions for one gang: all, or none. It calls the API, so it runs beside the loop.
func (s *Scheduler) preempt(ctx context.Context, victims []Victim) {
	defer s.confirm(victims[0].For)
	if protected, err := s.controller.FirstProtected(ctx, victims); protected != "" {
		s.spare(protected, err, victims...)
		return
	}
	for _, v := range victims {
		s.config.Log.Info("Preempting", "gang", v.For, "victim", v.Victim, "pods", len(v.Assignments))
		if v.gang != nil {
			// A gang takes itself down.
			s.withGang(v.gang.key, func(*gangState) { v.preemption.announced = true })
			s.controller.GangChanged(v.gang.key)
			continue
		}
		for _, pod := range v.Pods {
			if err := s.controller.Evict(ctx, pod, lifecycle.Preemption{Priority: v.Priority, Right: v.Right}); err != nil {
				s.spare(v.Victim, err, v)
			}
		}
	}
}

// confirm lets a preemptor hear from the queue again, now that its victims are announced or spared.
func (s *Scheduler) confirm(preemptor queue.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unconfirmed[preemptor]--; s.unconfirmed[preemptor] == 0 {
		delete(s.unconfirmed, preemptor)
	}
	s.requestPass()
}

// spare keeps a holder from being chosen for a while, and takes back the choice of some victims.
func (s *Scheduler) spare(protected queue.ID, cause error, victims ...Victim) {
	if cause != nil {
		s.config.Log.Error(cause, "Sparing a victim", "victim", protected)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range victims {
		if v.gang == nil {
			delete(s.evicting, types.UID(v.Victim))
		} else if v.gang.preemption == v.preemption {
			v.gang.setPreemption(nil)
		}
	}
	// The round is not complete, so its preemptor may look for another victim.
	if key, _ := keyOf(victims[0].For); s.gangs[key] != nil {
		s.forgetEviction(s.gangs[key])
	}
	s.spared[protected] = s.config.Clock.Now().Add(spareTime)
	s.requestPass()
}

// markVictims shows a pass who is being evicted and who is spared. Holders are shared, so it replaces them with copies.
func (s *Scheduler) markVictims(in *snapshot) {
	in.unconfirmed = maps.Clone(s.unconfirmed)
	maps.DeleteFunc(s.spared, func(_ queue.ID, until time.Time) bool { return !in.Now.Before(until) })
	maps.DeleteFunc(s.evicting, func(uid types.UID, _ bool) bool { return s.config.Cache.Pod(uid) == nil })
	if len(s.spared)+len(s.evicting) == 0 {
		return
	}
	for i, h := range in.Holders {
		if until, spared := s.spared[h.ID]; spared {
			in.wakeAt(until)
			in.Holders[i] = new(*h)
			in.Holders[i].Protected, in.Holders[i].Spare = true, 0
		} else if s.evicting[types.UID(h.ID)] && !h.Leaving {
			in.Holders[i] = new(*h)
			in.Holders[i].Leaving, in.Holders[i].Ends = true, time.Time{}
		}
	}
}
