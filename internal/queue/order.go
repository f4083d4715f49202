package queue

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/place"
)

// entry is a waiter with its place in the order.
type entry struct {
	*Waiter
	team *account
	// guaranteed reports that it fits its team's guarantee, on the nodes that all of within select.
	guaranteed bool
	within     []*corev1.NodeSelector
	// previous is its reservation in the last pass, and previousIndex the index of that.
	previous      *Reservation
	previousIndex int
	tier          tier
	// rank is the priority, raised by ageing.
	rank float64
	// share is what its team has used and would hold, for its weight, when its turn comes.
	share float64
	due   time.Time
	// related reports that affinity, anti-affinity or spread could bear on it.
	related bool
	// overCap reports that it cannot start until its earlier revisions have gone, whatever room there is.
	overCap bool
	// budget is one that stands between it and its victims, or nil.
	budget *Budget
	// thwarted reports that it is guaranteed, and that no set of victims would make it fit.
	thwarted bool
}

// tier is the part of the order that no priority overrides.
type tier int

const (
	ownsRoom tier = iota
	reclaiming
	queued
	filling
	growing
)

func (p *pass) order() []*entry {
	all := make([]entry, len(p.Waiting))
	entries := make([]*entry, len(all))
	for i, w := range p.Waiting {
		e := &all[i]
		*e = entry{Waiter: w, team: p.accountOf(w.Namespace), tier: queued, rank: p.rank(w), due: w.Since.Add(p.deferral(w))}
		if len(p.Closures.Nodes) > 0 {
			e.Waiter = new(*w)
			e.Request = p.open(e, w.Request, p.Now)
		}
		if n := slices.IndexFunc(p.Previous, func(r Reservation) bool { return r.ID == w.ID }); n >= 0 {
			e.previous, e.previousIndex = &p.Previous[n], n
		}
		switch {
		case len(w.Retained) > 0:
			e.tier = ownsRoom
		case w.Grows:
			e.tier = growing
		case w.Preemptible:
			e.tier = filling
		}
		entries[i] = e
	}
	p.welcome(entries)
	p.relate(entries)
	p.shieldPreemptors(entries)
	slices.SortFunc(entries, compareEntries)
	if p.lends {
		p.divide(entries)
		for _, e := range entries {
			if e.guaranteed && e.tier == queued {
				e.tier = reclaiming
			}
		}
		slices.SortFunc(entries, compareEntries)
	}
	if p.sharesFairly() {
		p.assignShares(entries)
		slices.SortFunc(entries, compareEntries)
	}
	return entries
}

func (c *Config) sharesFairly() bool {
	return c.FairShare || len(c.Weights) > 0 || len(c.Teams.Teams) > 0
}

// mayReserve is false for a gang that only takes room that is free.
func (e *entry) mayReserve() bool { return !e.Grows && !e.BackingOff && !e.Preemptible }

func compareEntries(a, b *entry) int {
	switch {
	case a.tier != b.tier:
		return cmp.Compare(a.tier, b.tier)
	case a.rank != b.rank:
		return cmp.Compare(b.rank, a.rank)
	case a.preempting() != b.preempting():
		return firstIf(a.preempting())
	case a.share != b.share:
		return cmp.Compare(a.share, b.share)
	case a.wasHead() != b.wasHead():
		return firstIf(a.wasHead())
	case a.wasHead():
		return cmp.Compare(a.previousIndex, b.previousIndex)
	case !a.due.Equal(b.due):
		return a.due.Compare(b.due)
	}
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID))
}

func firstIf(first bool) int {
	if first {
		return -1
	}
	return 1
}

func (e *entry) wasHead() bool    { return e.previous != nil && e.previous.Head }
func (e *entry) preempting() bool { return e.previous != nil && e.previous.Preempting }

// rank lets all waiters gain their points at the same instants. Their order
// then depends on when they came and not on the time, so positions stay put.
func (p *pass) rank(w *Waiter) float64 {
	points := func(t time.Time) float64 {
		return math.Floor(float64(t.UnixMilli()) / float64(time.Hour.Milliseconds()) * p.Ageing)
	}
	return float64(w.Priority) + points(p.Now) - points(w.Since)
}

// shieldPreemptors keeps a gang that has evicted ahead of all lower priorities,
// however aged. Otherwise its victim could return first and be evicted again.
func (p *pass) shieldPreemptors(entries []*entry) {
	for _, e := range entries {
		if e.preempting() {
			for _, other := range entries {
				if other.Priority < e.Priority {
					e.rank = max(e.rank, other.rank)
				}
			}
		}
	}
}

const (
	// assumedRuntime is for a gang that has neither a limit nor a guess.
	assumedRuntime = 24 * time.Hour
	// A gang that needs several nodes is deferred by this much less for the same
	// work, and at most by this much less. It has to gather its nodes one by one,
	// and its waits would otherwise be many times those of the rest.
	multiNodeDiscount    = 64
	multiNodeMaxDiscount = 16
)

// deferral is how much later than its arrival a gang counts as having come:
// half an hour for each GPU-hour that it is expected to take. Little work thus goes first,
// and yet nobody is passed by those who come more than MaxDeferral later.
func (p *pass) deferral(w *Waiter) time.Duration {
	var gpus int64
	for i := range w.Request.Members {
		gpus += w.Request.Members[i].Demand.Resources.Sum(p.GPUs)
	}
	runtime := cmp.Or(w.runtime(), assumedRuntime)
	if w.Guess.Runtime > 0 {
		// Among gangs with one guess, the one that promises to end first goes first.
		runtime += min(cmp.Or(w.MaxRuntime, assumedRuntime), assumedRuntime) / 100
	}
	deferral, limit := float64(runtime)*float64(max(gpus, 1))/2, float64(p.MaxDeferral)
	if len(w.Request.Members) > 1 && (gpus == 0 || gpus > p.gpusPerNode()) {
		deferral, limit = deferral/multiNodeDiscount, limit/multiNodeMaxDiscount
	}
	return time.Duration(min(deferral, limit))
}

func (p *pass) gpusPerNode() int64 {
	if p.mostGPUs == 0 {
		for _, name := range p.GPUs {
			p.mostGPUs = max(p.mostGPUs, p.Cluster.Largest(name))
		}
	}
	return p.mostGPUs
}

// assignShares deals each team's waiters out in turn, as if each one started.
// A gang that has waited for MaxDeferral goes first, or a team with a large
// service would never get a turn.
func (p *pass) assignShares(entries []*entry) {
	capacity := map[corev1.ResourceName]int64{}
	dominant := func(r place.Resources) (share float64) {
		for name, value := range r.All() {
			if _, known := capacity[name]; !known {
				capacity[name] = p.Cluster.Capacity(name)
			}
			if capacity[name] > 0 && name != corev1.ResourcePods {
				share = max(share, float64(value)/float64(capacity[name]))
			}
		}
		return share
	}
	ahead, gpus := map[*account]place.Resources{}, int64(0)
	for _, name := range p.GPUs {
		gpus += p.Cluster.Capacity(name)
	}
	for _, e := range entries {
		if overdue := e.Since.Add(p.MaxDeferral); e.tier == ownsRoom || e.tier == growing || p.MaxDeferral > 0 && !p.before(overdue) {
			e.share = -1
			continue
		}
		past := p.Usage[e.team.Name] / float64(max(gpus, 1))
		e.share = (past + dominant(e.team.used.Add(ahead[e.team]))) / float64(e.team.Weight)
		if p.emptyCluster().Fits(e.Request) {
			ahead[e.team] = ahead[e.team].Add(p.demandOf(e.Request))
		}
	}
}
