package ledger

import (
	"cmp"

	"github.com/muster/muster/internal/member"
)

// SetPod records a new or changed pod.
func (l *Ledger) SetPod(p *Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.pods[p.UID]
	if old != nil && old.Member != nil && (p.Member == nil || p.Member.Gang != old.Member.Gang) {
		l.forget(old, old)
		old = nil
	}
	l.pods[p.UID] = p
	planned := l.seats[p.UID] != nil
	l.recount(old, p)
	if p.Member != nil {
		l.setMember(p.Member)
	} else {
		l.setStranger(p)
	}
	_, was := old.seat()
	if now, is := p.seat(); is && !was && !planned {
		l.recheck(now.Node)
	}
}

// RemovePod records that a pod is gone. The argument is its last version.
func (l *Ledger) RemovePod(last *Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.pods[last.UID]; old != nil {
		l.forget(old, last)
	}
}

func (l *Ledger) forget(old, last *Pod) {
	l.recount(old, nil)
	delete(l.pods, old.UID)
	delete(l.strangers, old.UID)
	delete(l.turnedAway, old.UID)
	if old.Member != nil {
		l.removeMember(l.entry(old.Member.Gang), cmp.Or(last.Member, old.Member))
	}
}

// recount moves the cluster's account from one version of a pod to the next.
func (l *Ledger) recount(old, next *Pod) {
	before, was := old.seat()
	after, is := next.seat()
	if was == is && before.Node == after.Node && before.Demand.Equal(after.Demand) {
		return
	}
	if was {
		l.cluster.Remove(before.Node, before.Demand)
	}
	if is {
		l.cluster.Add(after.Node, after.Demand)
	}
	l.roomChanged()
}

func (l *Ledger) setStranger(p *Pod) {
	old := l.strangers[p.UID]
	if p.holder == nil {
		delete(l.strangers, p.UID)
		return
	}
	delete(l.turnedAway, p.UID)
	l.strangers[p.UID] = p.holder
	if old != nil && (old.Leaving != p.holder.Leaving || !old.Ends.Equal(p.holder.Ends)) {
		l.roomChanged()
	}
}

func (l *Ledger) setMember(m *member.Member) {
	e := l.entry(m.Gang)
	old := e.members[m.UID]
	m = m.After(old)
	e.members[m.UID] = m
	if s := l.seats[m.UID]; s != nil {
		if m.Bound() {
			l.confirm(s, m.Node)
		}
		// A decision costs as much as the gang is large, and these steps of a plan call for none.
		if e.plan != nil && m.Fault == nil {
			return
		}
	}
	if old != nil && old.Occupies() && !m.Occupies() {
		l.vacate(e, m)
	} else if old != nil && m.Occupies() && old.Deleted != m.Deleted {
		l.roomChanged()
	}
	l.gangChanged(e)
}

func (l *Ledger) removeMember(e *entry, last *member.Member) {
	old := e.members[last.UID]
	delete(e.members, last.UID)
	if last.Bound() && l.listener != nil {
		e.gone = append(e.gone, last.After(old).Departed(l.config.Now()))
	}
	if old != nil && old.Occupies() {
		l.vacate(e, old)
	}
	if l.seats[last.UID] != nil {
		l.dropPlan(e, errMemberGone)
	}
	l.gangChanged(e)
	l.prune(e)
}
