package ledger

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/place"
)

// Why a bind call is refused. kube-scheduler copies the text into the pod's
// status, and tries again whenever that changes, so none has a varying part.
var (
	// ErrNotLeading asks for the call to be made to the leader.
	ErrNotLeading = errors.New("this replica of Muster does not lead")

	errNoPlan     = errors.New("the pod is not in a plan of Muster's")
	errWrongNode  = errors.New("the pod is planned by Muster for another node")
	errWithdrawn  = errors.New("the gang is no longer ready to start, so Muster released it")
	errMemberGone = errors.New("a member of the gang was deleted, so Muster released it")
	errHostTaken  = errors.New("a planned host was taken, so Muster plans the gang again")
	errRefused    = errors.New("a member cannot run on its planned host, so Muster plans the gang again")
	errTimedOut   = errors.New("not all members reached Muster's barrier in time")
	errSuperseded = errors.New("a later call to Muster took over this binding")
)

// plan is room reserved for waiting members, and their barrier.
//
//	Reserved  -> Assembled  when every member's bind call is waiting
//	Assembled -> Open       when the record has the shared values
//	Open      -> (ended)    when every pod is seen bound
//
// From any stage it can be dropped, which fails the waiting calls and deletes nothing.
type plan struct {
	id    uint64
	entry *entry
	want  *want
	// request and placement are parallel, and include the anchors.
	request   place.Request
	placement place.Placement
	// seats is in rank order.
	seats []*seat
	stage lifecycle.Stage
	// final reports that no member may change its node any more.
	final bool
	// granted is on the queue's clock.
	granted time.Time

	// waiting counts the bind calls at the barrier, and unconfirmed the pods not yet seen bound.
	waiting, unconfirmed int
	// noticed reports that a scheduler has asked about a member.
	noticed bool
	moved   time.Time
	timer   *time.Timer

	// opened, led and dropped are closed when the barrier opens, when the first rank is bound, and with err set.
	opened, led, dropped chan struct{}
	err                  error
}

// seat is one member's place in a plan.
type seat struct {
	plan   *plan
	uid    types.UID
	index  int
	rank   int
	node   string
	demand place.Demand

	// due and nominate are the errand that the controller has yet to run.
	due, nominate bool
	// misses counts the times that the node was not in kube-scheduler's sample.
	misses int
	// doubted is when kube-scheduler first refused the node.
	doubted time.Time
	// asked and arrived report that a filter call and a bind call have come. passed is the filter's last answer.
	asked, passed, arrived bool
	ticket                 *Ticket
	annotations            map[string]string
}

// reserve turns a placement into a plan, unless its room has been taken since the snapshot.
func (l *Ledger) reserve(e *entry, request place.Request, placement place.Placement) bool {
	lent := map[int]place.Assignment{}
	for _, rank := range e.lent() {
		lent[rank] = e.kept[rank]
		l.unkeep(e, rank)
	}
	l.lastPlan++
	p := &plan{
		id: l.lastPlan, entry: e, want: e.want, request: request, placement: placement, granted: l.config.Now(), moved: time.Now(),
		opened: make(chan struct{}), led: make(chan struct{}), dropped: make(chan struct{}),
	}
	// kube-scheduler offers a large cluster's nodes only by sample, so a host that matters is nominated.
	var interchangeable []bool
	if l.cluster.Len() > sampleSize {
		interchangeable = l.cluster.Interchangeable(request, placement)
	}
	for i, node := range placement {
		m := e.want.Seats[i]
		if node == "" || m.Bound() {
			continue
		}
		if !l.cluster.HasRoom(node, m.Demand) {
			l.withdrawPlan(p)
			for rank, s := range lent {
				l.keep(e, rank, s)
			}
			return false
		}
		s := &seat{plan: p, uid: m.UID, index: i, rank: m.Rank, node: node, demand: m.Demand, due: true}
		// Members with a spread constraint count each other's nominations, and would refuse each other.
		s.nominate = (interchangeable != nil && !interchangeable[i] && !m.Shape.Spreads()) || m.Nominated != ""
		p.seats, l.seats[s.uid] = append(p.seats, s), s
		l.promise(e, node, s.demand)
	}
	if p.unconfirmed = len(p.seats); p.unconfirmed == 0 {
		return true
	}
	p.timer = time.AfterFunc(l.config.BarrierTimeout, func() { l.expire(p) })
	e.plan, e.wait = p, nil
	l.gangChanged(e)
	return true
}

func (l *Ledger) withdrawPlan(p *plan) {
	for _, s := range p.seats {
		if l.seats[s.uid] == s {
			delete(l.seats, s.uid)
			l.withdraw(p.entry, s.node, s.demand)
		}
	}
}

// confirm hands a seat over to its pod, which is now seen bound.
func (l *Ledger) confirm(s *seat, node string) {
	p := s.plan
	if p.stage != lifecycle.Open || node != s.node {
		l.dropPlan(p.entry, errWithdrawn)
		return
	}
	delete(l.seats, s.uid)
	l.withdraw(p.entry, s.node, s.demand)
	p.bound(s)
	if p.unconfirmed--; p.unconfirmed == 0 {
		p.timer.Stop()
		e := p.entry
		e.plan, e.want, e.turn = nil, nil, nil
		e.dispute, e.probation, e.failures = dispute{}, probation{}, 0
		metrics.Plans.WithLabelValues("bound").Inc()
		l.roomChanged()
	}
}

// bound lets the other ranks follow the first.
func (p *plan) bound(s *seat) {
	p.moved = time.Now()
	select {
	case <-p.led:
	default:
		if s == p.seats[0] {
			close(p.led)
		}
	}
}

// schedulerBackoff is the longest that kube-scheduler leaves a pod alone after an error, by default.
const schedulerBackoff = 10 * time.Second

func (l *Ledger) dropPlan(e *entry, why error) {
	p := e.plan
	if p == nil {
		return
	}
	p.timer.Stop()
	l.withdrawPlan(p)
	e.plan, p.err = nil, why
	if p.waiting > 0 {
		e.retryAt = time.Now().Add(min(time.Second<<min(e.failures, 4), schedulerBackoff))
		e.failures++
	}
	close(p.dropped)
	metrics.Plans.WithLabelValues(resultOf(why)).Inc()
	l.gangChanged(e)
	l.roomChanged()
}

func resultOf(why error) string {
	switch {
	case errors.Is(why, errHostTaken):
		return "host_taken"
	case errors.Is(why, errRefused):
		return "refused"
	case errors.Is(why, errTimedOut):
		return "timed_out"
	}
	return "withdrawn"
}

// recheck gives up the plans that a change on a node has made impossible: in the
// node itself, or by a pod of a second scheduler, for which the kubelet would reject
// the member. A plan whose Bindings have begun is seen through.
func (l *Ledger) recheck(node string) {
	for e := range l.promises[node] {
		if e.plan == nil || e.plan.stage == lifecycle.Open {
			continue
		}
		if slices.ContainsFunc(e.plan.seats, func(s *seat) bool { return s.node == node && !l.fits(s) }) {
			l.dropPlan(e, errHostTaken)
		}
	}
}

func (l *Ledger) fits(s *seat) bool {
	l.cluster.Remove(s.node, s.demand)
	defer l.cluster.Add(s.node, s.demand)
	alone := s.plan.request.Members[s.index]
	alone.Only, alone.Refused = []string{s.node}, nil
	return l.cluster.HasRoom(s.node, s.demand) && l.cluster.Fits(place.Request{Members: []place.Member{alone}})
}

func (p *plan) view() *lifecycle.Plan {
	v := &lifecycle.Plan{ID: p.id, Stage: p.stage}
	if p.stage == lifecycle.Assembled {
		for _, s := range p.seats {
			v.Assignments = append(v.Assignments, place.Assignment{Rank: s.rank, Node: s.node, Demand: s.demand, Pod: s.uid})
		}
	}
	return v
}
