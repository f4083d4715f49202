package ledger

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
)

// PodRef identifies a pod.
type PodRef struct {
	Namespace, Name string
	UID             types.UID
}

func refOf(p *Pod) PodRef { return PodRef{p.Namespace, p.Name, p.UID} }

// PodsOf lists the pods that an eviction would remove.
func (l *Ledger) PodsOf(eviction queue.Eviction) []PodRef {
	l.mu.Lock()
	defer l.mu.Unlock()
	var pods []PodRef
	for _, s := range eviction.Assignments {
		if p := l.pods[s.Pod]; p != nil {
			pods = append(pods, refOf(p))
		}
	}
	return pods
}

// Condemn marks a victim as leaving, so that the next pass looks for no more. A
// gang then takes itself down. For any other pod the result is true, and the caller evicts it.
func (l *Ledger) Condemn(eviction queue.Eviction) (evict bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.strangers[types.UID(eviction.Victim)]; h != nil {
		leaving := *h
		leaving.Leaving = true
		l.strangers[types.UID(eviction.Victim)] = &leaving
		return true
	}
	namespace, name, _ := strings.Cut(string(eviction.Victim), "/")
	e := l.gangs[gang.Key{Namespace: namespace, Name: name}]
	if e == nil || e.claim == nil || !e.claim.Holds {
		return false
	}
	preemption := &lifecycle.Preemption{}
	if !eviction.Whole {
		staying, _, _ := l.seatsOf(e)
		if e.preemption != nil || len(eviction.Assignments) >= len(staying) {
			return false
		}
		for _, s := range staying[len(staying)-len(eviction.Assignments):] {
			preemption.Ranks = append(preemption.Ranks, s.rank)
		}
	}
	e.preemption = preemption
	l.gangChanged(e)
	return false
}

// Spare keeps a holder from being chosen as a victim for a while.
func (l *Ledger) Spare(victim queue.ID, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener == nil {
		return
	}
	if p := l.pods[types.UID(victim)]; p != nil && p.holder != nil {
		l.strangers[p.UID] = p.holder
	}
	l.spared[victim] = until
	l.roomChanged()
}

// spare applies Spare to the holders of a round, which are shared and so replaced by copies.
func (l *Ledger) spare(r *Round) {
	maps.DeleteFunc(l.spared, func(_ queue.ID, until time.Time) bool { return !r.Now.Before(until) })
	if len(l.spared) == 0 {
		return
	}
	r.Again = slices.MinFunc(slices.Collect(maps.Values(l.spared)), time.Time.Compare)
	for i, h := range r.Holders {
		if _, ok := l.spared[h.ID]; ok {
			protected := *h
			protected.Protected, protected.Spare = true, 0
			r.Holders[i] = &protected
		}
	}
}
