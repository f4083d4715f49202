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
	// previous is its reservation in the last pass, and previousIndex the index of that.
	previous      *Reservation
	previousIndex int
	tier          tier
	// rank is the priority, raised by ageing.
	rank float64
	// share is what its namespace would hold, for its weight, when its turn comes.
	share float64
	due   time.Time
	// related reports that affinity, anti-affinity or spread could bear on it.
	related bool
	// overCap reports that it cannot start until its earlier revisions have gone, whatever room there is.
	overCap bool
	// budget is one that stands between it and its victims, or nil.
	budget *Budget
}

// tier is the part of the order that no priority overrides.
type tier int

const (
	ownsRoom tier = iota
	queued
	growing
)

func (p *pass) order() []*entry {
	all := make([]entry, len(p.Waiting))
	entries := make([]*entry, len(all))
	for i, w := range p.Waiting {
		e := &all[i]
		*e = entry{Waiter: w, tier: queued, rank: p.rank(w), due: w.Since.Add(p.deferral(w))}
		if n := slices.IndexFunc(p.Previous, func(r Reservation) bool { return r.ID == w.ID }); n >= 0 {
			e.previous, e.previousIndex = &p.Previous[n], n
		}
		switch {
		case len(w.Retained) > 0:
			e.tier = ownsRoom
		case w.Grows:
			e.tier = growing
		}
		entries[i] = e
	}
	p.shieldPreemptors(entries)
	slices.SortFunc(entries, compareEntries)
	if p.FairShare || len(p.Weights) > 0 {
		p.assignShares(entries)
		slices.SortFunc(entries, compareEntries)
	}
	return entries
}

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
	// assumedRuntime stands in for a limit that is not declared.
	assumedRuntime = 24 * time.Hour
	// A gang that needs several nodes is deferred by this much less for the same
	// work, and at most by this much less. It has to gather its nodes one by one,
	// and its waits would otherwise be many times those of the rest.
	multiNodeDiscount    = 64
	multiNodeMaxDiscount = 16
)

// deferral is how much later than its arrival a gang counts as having come:
// half an hour for each GPU-hour that it declares. Little work thus goes first,
// and yet nobody is passed by those who come more than MaxDeferral later.
func (p *pass) deferral(w *Waiter) time.Duration {
	var gpus int64
	for i := range w.Request.Members {
		gpus += w.Request.Members[i].Demand.Resources.Sum(p.GPUs)
	}
	deferral, limit := float64(cmp.Or(w.MaxRuntime, assumedRuntime))*float64(max(gpus, 1))/2, float64(p.MaxDeferral)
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

// assignShares deals each namespace's waiters out in turn, as if each one started.
// A gang that has waited for MaxDeferral goes first, or a namespace with a large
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
	ahead := map[string]place.Resources{}
	for _, e := range entries {
		if overdue := e.Since.Add(p.MaxDeferral); e.tier != queued || p.MaxDeferral > 0 && !p.before(overdue) {
			e.share = -1
			continue
		}
		e.share = dominant(p.usage()[e.Namespace].Add(ahead[e.Namespace])) / float64(max(p.Weights[e.Namespace], 1))
		if p.emptyCluster().Fits(e.Request) {
			ahead[e.Namespace] = ahead[e.Namespace].Add(demandOf(e.Request.Members))
		}
	}
}
