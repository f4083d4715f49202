package ledger

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// want is a gang's wish for nodes, with the request that says it to the planner. It never changes.
type want struct {
	*lifecycle.Want
	Seats         []wanted
	request       place.Request
	neverPreempts bool
}

// wanted is a member with its rank, and the node that it has or prefers.
type wanted struct {
	*member.Member
	Rank int
	Node string
}

func wantOf(w *lifecycle.Want, members []*member.Member, volumes Volumes) *want {
	if w == nil {
		return nil
	}
	out := &want{Want: w, request: place.Request{
		Members: make([]place.Member, len(w.Assignments)), Min: w.Min,
		Topology: w.Spec.Topology, PreferTopology: w.Spec.PreferTopology, Avoid: w.Avoid,
	}}
	byUID := map[types.UID]*member.Member{}
	for _, m := range members {
		byUID[m.UID] = m
	}
	for i, a := range w.Assignments {
		s := wanted{byUID[a.Pod], a.Rank, a.Node}
		out.Seats = append(out.Seats, s)
		m := place.Member{Shape: s.Shape, Demand: s.Demand}
		if s.Bound() {
			m.At = s.Node
		} else {
			m.Volumes = volumes(s.Member)
			if !slices.Contains(w.Avoid, s.Node) {
				m.Prefer = s.Node
			}
		}
		if s.Rank < len(w.Spec.Hosts) {
			m.Host = w.Spec.Hosts[s.Rank]
		}
		out.request.Members[i] = m
		out.neverPreempts = out.neverPreempts || s.NeverPreempts
	}
	return out
}

// sameAs reports whether two wants are for the same pods in the same ranks.
func (w *want) sameAs(other *want) bool {
	return w != nil && other != nil && w.Min == other.Min && slices.EqualFunc(w.Seats, other.Seats, func(a, b wanted) bool {
		return a.UID == b.UID && a.Rank == b.Rank && a.Bound() == b.Bound()
	})
}

// covers reports whether every pod of a plan is still wanted in its rank.
func (w *want) covers(p *plan) bool {
	return w != nil && !slices.ContainsFunc(p.seats, func(s *seat) bool {
		i, found := slices.BinarySearchFunc(w.Seats, s.rank, func(seat wanted, rank int) int { return seat.Rank - rank })
		return !found || w.Seats[i].UID != s.uid
	})
}

func (l *Ledger) setWant(e *entry, next *want) {
	old := e.want
	e.want = next
	switch p := e.plan; {
	case p == nil:
	case p.stage == lifecycle.Open && e.claim.Binding:
	case p.stage == lifecycle.Open || !next.covers(p):
		l.dropPlan(e, errWithdrawn)
	}
	if next == nil {
		e.wait, e.turn, e.dispute = nil, nil, dispute{}
	}
	// A new version of a waiting pod may tolerate more, so any change is worth a pass.
	unchanged := old == next || (old.sameAs(next) && slices.EqualFunc(old.request.Members, next.request.Members, func(a, b place.Member) bool {
		return a.Shape == b.Shape && len(a.Volumes) == len(b.Volumes)
	}))
	if !unchanged && e.plan == nil {
		l.roomChanged()
	}
}

// waiter presents a gang to the queue.
func (l *Ledger) waiter(e *entry) *queue.Waiter {
	w := &queue.Waiter{
		ID: idOf(e.key), Namespace: e.key.Namespace, Priority: e.claim.Priority, NeverPreempts: e.want.neverPreempts,
		Since: e.want.Since, MaxRuntime: e.want.Spec.MaxRuntime, Request: e.dispute.inform(e.want),
		Grows: e.want.Grows, BackingOff: time.Now().Before(e.probation.until),
	}
	if len(w.Request.PreferTopology) == 0 {
		w.Request.PreferTopology = l.config.PreferTopology
	}
	if !e.claim.Ends.IsZero() {
		w.MaxRuntime = max(e.claim.Ends.Sub(l.config.Now()), 1)
	}
	for _, rank := range e.lent() {
		w.Retained = append(w.Retained, e.kept[rank])
	}
	return w
}

// lent lists the kept ranks whose room the next plan may use.
func (e *entry) lent() []int {
	if len(e.kept) == 0 {
		return nil
	}
	if !e.want.Grows {
		return slices.Sorted(maps.Keys(e.kept))
	}
	var ranks []int
	for _, s := range e.want.Seats {
		if _, ok := e.kept[s.Rank]; ok && !s.Bound() {
			ranks = append(ranks, s.Rank)
		}
	}
	return ranks
}
