package ledger

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// View is a gang at one moment.
type View struct {
	lifecycle.Observed
	key        gang.Key
	gone       int
	departures uint64
}

// View gives a gang's standing, with the state of the nodes that it uses and of those named.
func (l *Ledger) View(key gang.Key, nodes []string) *View {
	v := &View{key: key}
	v.Nodes = map[string]lifecycle.Node{}
	defer func() { slices.SortFunc(v.Members, member.ByAge) }()
	l.mu.Lock()
	defer l.mu.Unlock()
	note := func(name string) {
		if n := l.nodes[name]; n != nil {
			v.Nodes[name] = n.state
		}
	}
	for _, name := range nodes {
		note(name)
	}
	e := l.gangs[key]
	if e == nil {
		return v
	}
	v.Members = slices.AppendSeq(slices.Clone(e.gone), maps.Values(e.members))
	v.gone, v.departures = len(e.gone), e.departures
	v.Wait, v.Preemption = e.wait, e.preemption
	if e.dispute.setback != nil {
		v.Backoff = *e.dispute.setback
	}
	for _, m := range v.Members {
		note(m.Node)
	}
	if e.plan != nil {
		v.Plan = e.plan.view()
		for _, s := range v.Plan.Assignments {
			note(s.Node)
		}
	}
	return v
}

// Volumes gives the node affinities of the bound volumes behind a member's claims.
type Volumes func(*member.Member) []*corev1.NodeSelector

// Settle applies the claim that was decided on a view.
func (l *Ledger) Settle(v *View, claim lifecycle.Usage, volumes Volumes) {
	next := wantOf(claim.Want, v.Members, volumes)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener == nil {
		return
	}
	e := l.entry(v.key)
	old := e.claim
	e.claim, e.gone, e.holders = &claim, e.gone[min(v.gone, len(e.gone)):], nil
	if old == nil || old.Holds != claim.Holds || !old.Ends.Equal(claim.Ends) || old.Spare != claim.Spare || old.Protected != claim.Protected {
		l.roomChanged()
	}
	l.setWant(e, next)
	// A pod that left after the view was taken has a seat which the claim knows nothing of.
	if v.departures == e.departures {
		l.keepOnly(e, claim.Retained)
		if e.preemption == v.Preemption && e.obeyed() {
			e.preemption = nil
		}
	}
	l.prune(e)
}

// vacate keeps the room of a member that has stopped, until the gang is decided on again.
func (l *Ledger) vacate(e *entry, m *member.Member) {
	if l.listener == nil {
		return
	}
	e.departures++
	if _, taken := e.kept[m.Rank]; !taken && e.retains(m) {
		l.keep(e, m.Rank, place.Assignment{Node: m.Node, Demand: m.Demand})
	}
}

// retains reports whether a member's room is likely to stay with the gang when its pod goes.
func (e *entry) retains(m *member.Member) bool {
	return m.Rank != gang.NoIndex && !m.Done && !e.surrenders(m.Rank) && (e.claim == nil || (e.claim.Run == m.Run && gang.Assignments(e.claim.Assigned).Node(m.Rank) == m.Node))
}

func (e *entry) surrenders(rank int) bool {
	return e.preemption != nil && (len(e.preemption.Ranks) == 0 || slices.Contains(e.preemption.Ranks, rank))
}

// obeyed reports whether a preemption has had its effect.
func (e *entry) obeyed() bool {
	if e.preemption == nil || !e.claim.Holds {
		return true
	}
	for _, m := range e.members {
		if m.Occupies() && m.Run == e.claim.Run && e.surrenders(m.Rank) {
			return false
		}
	}
	return len(e.preemption.Ranks) > 0
}

func (l *Ledger) keep(e *entry, rank int, s place.Assignment) {
	if e.kept == nil {
		e.kept = map[int]place.Assignment{}
	}
	e.kept[rank] = s
	l.promise(e, s.Node, s.Demand)
}

func (l *Ledger) unkeep(e *entry, rank int) {
	if s, ok := e.kept[rank]; ok {
		delete(e.kept, rank)
		l.withdraw(e, s.Node, s.Demand)
	}
}

// keepOnly makes the kept seats those of a list, but for ranks whose room is counted already.
func (l *Ledger) keepOnly(e *entry, list []place.Assignment) {
	if len(list) == 0 && len(e.kept) == 0 {
		return
	}
	wanted := map[int]place.Assignment{}
	if e.plan == nil || e.plan.want.Grows {
		for _, k := range list {
			wanted[k.Rank] = k
		}
	}
	for _, m := range e.members {
		if s := l.seats[m.UID]; s != nil {
			delete(wanted, s.rank)
		} else if m.Occupies() && e.claim != nil && m.Run == e.claim.Run {
			delete(wanted, m.Rank)
		}
	}
	for rank, s := range e.kept {
		if wanted[rank].Node == s.Node {
			delete(wanted, rank)
		} else {
			l.unkeep(e, rank)
			l.roomChanged()
		}
	}
	for rank, k := range wanted {
		l.keep(e, rank, place.Assignment{Node: k.Node, Demand: k.Demand})
	}
}
