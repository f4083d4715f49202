package queue

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/teams"
)

// pass is the state of one walk down the queue. Most of it is built on demand:
// a gang that fits at once must not pay for a look at every pod in the cluster.
type pass struct {
	Config
	Snapshot
	result Result

	// started are the gangs of result.Starts, as holders.
	started []*Holder
	waits   []waiting
	// hopeful is the rest of the queue, from the first gang that may yet start.
	hopeful      []*entry
	reservations []*reservation // by safe
	// views[n] is the cluster less what the first n+1 reservations need.
	views []*place.Cluster
	// searches counts the costly attempts to reserve or preempt, and futile has the shortest runtime with which each failed.
	searches, followers, preemptors int
	futile                          map[attempt]time.Duration
	// thwarted has a budget to blame for each attempt to preempt that would otherwise have worked.
	thwarted map[attempt]*Budget
	// allowed is what is left of each budget, after the evictions so far.
	allowed disruptions
	// fitting and rivalled last until the cluster or the reservations change.
	fitting, rivalled map[identity]bool

	empty    *place.Cluster
	outlook  *outlook
	mostGPUs int64
	// lowest is the lowest priority that could be evicted.
	lowest *int32
	// lastEnd is when the GPUs of each node are all free, by limits and guesses.
	lastEnd map[string]time.Time
	// accounts is by namespace and teams by name. pools has that of each node.
	accounts, teams map[string]*account
	pools           map[string]teams.Kind
	// lends reports that some team has a guarantee, and guaranteed then has the holders that fit theirs.
	lends      bool
	guaranteed sets.Set[*Holder]
}

// Pass walks the queue once, in order. Each gang starts if it fits without
// delaying a reservation, else evicts if that makes it fit, else may reserve.
func Pass(c Config, s Snapshot) Result {
	p := &pass{Config: c, Snapshot: s, lends: c.Teams.Guarantees()}
	if c.sharesFairly() || len(c.Caps) > 0 {
		p.countUse()
	}
	if len(s.Waiting) > 1 {
		s.Cluster.Measure()
	}
	order := p.order()
	p.hopeful = order
	for i, e := range order {
		p.hopeful = order[max(i+1, len(order)-len(p.hopeful)):]
		p.consider(e)
	}
	if !s.Terse {
		p.report()
	}
	return p.result
}

// relate spares the gangs that no rule between pods concerns, and so most passes, the cost of such rules.
func (p *pass) relate(entries []*entry) {
	requests := make([]*place.Request, len(entries))
	for i, e := range entries {
		requests[i] = &e.Request
	}
	related := p.Cluster.Related(requests)
	for i, e := range entries {
		e.related = related[i]
	}
	if !slices.Contains(related, true) {
		p.Cluster.IgnorePods()
	}
}

// futureFor is a copy of the cluster in which to free room for one request.
func (p *pass) futureFor(r place.Request) *place.Cluster {
	future := p.Cluster.Clone()
	if r.Unrelated {
		future.IgnorePods()
	}
	return future
}

func (p *pass) consider(e *entry) {
	charged := e.team.charged
	r, why := p.capped(e, place.Resources{})
	if inherited := p.inherited(e); why != "" && !inherited.IsZero() {
		e.team.charged = charged
		r, why = p.capped(e, inherited)
		e.overCap = true
	}
	if why != "" {
		p.wait(waiting{entry: e, request: r, reason: gang.ReasonNamespaceCap, message: why})
		return
	}
	if len(e.within) > 0 && len(e.team.Cap.Kinds) > 0 && !p.emptyCluster().Fits(r.Within(e.within...)) {
		// Its team's cap keeps it out of the pool that it is guaranteed.
		e.guaranteed, e.within = false, nil
	}
	budget := p.unreclaimable(e)
	if budget != nil && !e.guaranteed {
		p.wait(waiting{entry: e, request: r, reason: gang.ReasonCannotBorrow, message: "it would run on borrowed room, which PodDisruptionBudget " + budget.name + " would keep it from giving back"})
		return
	} else if budget != nil {
		r = e.core(r)
	}
	if len(e.Retained) > 0 {
		p.change(vacate, e.Retained)
	}
	// A gang borrows another kind of GPU that is idle before it evicts for its own.
	own := r.Within(e.within...)
	if !e.Incomplete && !e.overCap && (p.start(e, own, e.guaranteed) || len(e.within) > 0 && budget == nil && p.start(e, r, false)) {
		return
	}
	w := waiting{entry: e, request: own}
	if e.mayReserve() {
		w.reservation = p.makeRoom(e, own)
	}
	if len(e.Retained) > 0 {
		p.change(occupy, e.Retained)
	}
	p.wait(w)
}

func (p *pass) start(e *entry, r place.Request, guaranteed bool) bool {
	view := p.viewFor(e)
	// Where nobody waits the gang most likely fits, and Plan alone is quicker.
	if len(p.Waiting) > 1 && !p.fits(view, r) {
		return false
	}
	r.Cost = p.alignment(e)
	placement, short := view.Plan(r)
	if short != nil {
		return false
	}
	assignments := assignmentsOf(r, placement)
	p.result.Starts = append(p.result.Starts, Start{ID: e.ID, Placement: placement, Members: r.Members})
	h := &Holder{ID: e.ID, Namespace: e.Namespace, Started: p.Now, Ends: after(p.Now, e.MaxRuntime), Guess: e.Guess, Assignments: assignments, Gang: true, Protected: true, Preemptible: e.Preemptible}
	if guaranteed {
		p.result.Guaranteed.Insert(e.ID)
	}
	p.started = append(p.started, h)
	p.noteEnd(h)
	if len(e.team.Cap.Kinds) > 0 {
		e.team.used = e.team.used.Sub(p.charge(e.Retained)).Add(p.charge(assignments))
	}
	p.change(occupy, assignments)
	for _, reservation := range p.reservations {
		reservation.expect(p.stepOf(h))
	}
	if p.outlook != nil {
		p.outlook.add(h, p.stepOf(h))
	}
	return true
}

// after is zero, for never, if either argument is.
func after(start time.Time, runtime time.Duration) time.Time {
	if runtime == 0 || start.IsZero() {
		return time.Time{}
	}
	return start.Add(runtime)
}

func (p *pass) change(apply func(*place.Cluster, []place.Assignment), assignments []place.Assignment) {
	apply(p.Cluster, assignments)
	p.views, p.fitting = nil, nil
}

func (p *pass) emptyCluster() *place.Cluster {
	if p.empty == nil {
		p.empty = p.Cluster.Empty()
	}
	return p.empty
}

// before reports that t has yet to come, and then asks for another pass at that time.
func (p *pass) before(t time.Time) bool {
	if !p.Now.Before(t) {
		return false
	}
	if p.result.Again.IsZero() || t.Before(p.result.Again) {
		p.result.Again = t
	}
	return true
}

func (p *pass) fits(view *place.Cluster, r place.Request) bool {
	return remember(&p.fitting, identityOf(view, r), func() bool { return view.Fits(r) })
}

// identity recognises gangs that share one slice of members, in one view.
type identity struct {
	view               *place.Cluster
	members            *place.Member
	size, min          int
	topology, segments string
}

func identityOf(view *place.Cluster, r place.Request) identity {
	id := identity{view: view, size: len(r.Members), min: r.Min, topology: r.Topology, segments: r.SegmentLabel}
	if id.size > 0 {
		id.members = &r.Members[0]
	}
	return id
}

func remember(answers *map[identity]bool, id identity, ask func() bool) bool {
	answer, known := (*answers)[id]
	if !known {
		if answer = ask(); *answers == nil {
			*answers = map[identity]bool{}
		}
		(*answers)[id] = answer
	}
	return answer
}
