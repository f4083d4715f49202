package ledger

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/place"
)

const (
	// sampleSize is the fewest nodes that kube-scheduler looks for. If it offers fewer, there are no more.
	sampleSize = 100
	// maxMisses bounds the nominations of one seat. kube-scheduler may clear one that races with its own status write.
	maxMisses = 3
	// A refusal is believed after this part of the barrier's time-out, by when kube-scheduler should have caught up.
	lagShare = 5
)

// Steer picks the one node on which a member passes the filter, or none.
// Nominated is the pod's nominated node as kube-scheduler sees it.
func (l *Ledger) Steer(pod types.UID, nominated string, offered []string) (node string, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener == nil {
		return "", false
	}
	// A nominated node is offered alone, before the search.
	complete := len(offered) < sampleSize && (len(offered) != 1 || offered[0] != nominated)
	l.lastCall = time.Now()
	s := l.seats[pod]
	if s == nil {
		l.overhear(pod, offered, complete)
		return "", false
	}
	p := s.plan
	p.noticed, s.asked = true, true
	s.dismiss()
	s.passed = slices.Contains(offered, s.node) || (!p.final && (l.move(s, offered, l.cluster.Twin) || l.trade(s, offered)))
	if !s.passed && !complete && nominated != s.node && s.misses < maxMisses {
		// The node may only be missing from the sample.
		s.misses++
		s.due, s.nominate = true, true
		l.listener.GangChanged(p.entry.key)
		return "", false
	}
	if s.passed = s.passed || (!p.final && l.move(s, offered, l.cluster.Move)); s.passed {
		return s.node, true
	}
	if p.stage != lifecycle.Open && !l.persists(s) {
		l.concede(s, offered, complete)
	}
	return "", false
}

// persists gives a seat's first refusal a second chance. kube-scheduler may only
// be behind on the node or on a pod's end, and a new plan would let others pass the gang.
func (l *Ledger) persists(s *seat) bool {
	allowance := l.config.BarrierTimeout / lagShare
	if s.doubted.IsZero() {
		s.doubted = time.Now()
		time.AfterFunc(allowance, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.seats[s.uid] == s && !s.passed {
				s.due = true
				l.listener.GangChanged(s.plan.entry.key)
			}
		})
	}
	return time.Since(s.doubted) < allowance
}

// mover is Cluster.Twin or Cluster.Move.
type mover func(r place.Request, p place.Placement, member int, among []string) (string, bool)

// move gives a seat one of the offered nodes, which saves the gang a new plan.
func (l *Ledger) move(s *seat, offered []string, choose mover) bool {
	p := s.plan
	if len(l.reservations) > 0 {
		offered = slices.DeleteFunc(slices.Clone(offered), l.isReserved)
	}
	node, ok := choose(p.request, p.placement, s.index, offered)
	if ok {
		l.reseat(s, node)
	}
	return ok
}

// trade swaps nodes with a sibling that has yet to come. kube-scheduler checks
// a spread pod by pod, so it accepts a good plan only in some orders.
func (l *Ledger) trade(s *seat, offered []string) bool {
	p := s.plan
	if !p.request.Members[s.index].Shape.Spreads() {
		return false
	}
	seatAt := func(index int) *seat { return l.seats[p.want.Seats[index].UID] }
	index, ok := l.cluster.Trade(p.request, p.placement, s.index, offered, func(sibling int) bool {
		other := seatAt(sibling)
		return other != nil && !other.passed
	})
	if ok {
		other, node := seatAt(index), s.node
		l.reseat(s, other.node)
		l.reseat(other, node)
	}
	return ok
}

func (l *Ledger) reseat(s *seat, node string) {
	l.withdraw(s.plan.entry, s.node, s.demand)
	s.node, s.plan.placement[s.index] = node, node
	l.promise(s.plan.entry, s.node, s.demand)
}

// concede drops a plan that kube-scheduler will not carry out, and notes why for the next.
func (l *Ledger) concede(s *seat, offered []string, complete bool) {
	p, d := s.plan, &s.plan.entry.dispute
	d.refuse(s.uid, s.node)
	d.last = fmt.Sprintf("kube-scheduler refused node %s for pod %s", s.node, p.entry.members[s.uid].Name)
	if complete {
		// The nodes of its siblings may be missing only because they are there.
		only := slices.Clone(offered)
		for _, sibling := range p.seats {
			if sibling.node != s.node {
				only = append(only, sibling.node)
			}
		}
		d.confine(s.uid, only)
	}
	l.dropPlan(p.entry, errRefused)
	if d.rounds++; d.rounds >= maxRounds {
		l.setBack(p.entry, gang.ReasonSchedulerRefused, d.last)
	}
}

// overhear learns from a filter call for a member that has no plan.
func (l *Ledger) overhear(pod types.UID, offered []string, complete bool) {
	p := l.pods[pod]
	if p == nil || p.Member == nil {
		return
	}
	switch d := &l.gangs[p.Member.Gang].dispute; {
	case d.setback != nil && d.setback.Reason == gang.ReasonNoScheduler:
		d.until = time.Time{}
		l.roomChanged()
	case d.listening && complete:
		// A member that found no node while its siblings held theirs says here which it could have used.
		d.confine(pod, slices.Clone(offered))
	}
}
