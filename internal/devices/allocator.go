package devices

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/dynamic-resource-allocation/cel"

	"github.com/muster/muster/internal/place"
)

// The planner waits for the allocator, whose search can be exponential. So one question gets questionTime, and all
// together get a tenth of the time, of which they can save up searchBurst. Past either limit, counting has to do.
const (
	questionTime = 250 * time.Millisecond
	searchBurst  = 3 * time.Second
	searchShare  = 0.1
	// maxAnswers bounds what is remembered of one node. A search for victims asks about many sets of its claims.
	maxAnswers = 512
)

// searches is what all runs of the allocator share, from one catalog to the next.
type searches struct {
	programs *cel.Cache
	// budget has a token for each microsecond.
	budget *rate.Limiter
}

func newSearches() *searches {
	return &searches{
		programs: cel.NewCache(4*maxDerived, celFeatures),
		budget:   rate.NewLimiter(rate.Limit(searchShare*float64(time.Second.Microseconds())), int(searchBurst.Microseconds())),
	}
}

// nodeAllocator implements place.Allocator for one version of a host.
type nodeAllocator struct {
	*searches
	host    *host
	classes classes
	layouts []*spec

	mu      sync.Mutex
	answers map[question]int64
}

type question struct {
	layout corev1.ResourceName
	// taken is the sum of the allocations' digests.
	taken uint64
}

func (n *nodeAllocator) Copies(layout corev1.ResourceName, beside []place.Allocation) int64 {
	q := question{layout: layout}
	for _, a := range beside {
		q.taken += a.(*allocation).digest
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if copies, known := n.answers[q]; known {
		return copies
	}
	if n.budget.Tokens() <= 0 {
		return maxCount
	}
	if n.answers == nil || len(n.answers) >= maxAnswers {
		n.answers = map[question]int64{}
	}
	n.answers[q] = n.search(layout, beside)
	return n.answers[q]
}

func (n *nodeAllocator) search(layout corev1.ResourceName, beside []place.Allocation) int64 {
	ctx, cancel := context.WithTimeout(context.Background(), questionTime)
	defer cancel()
	defer func(began time.Time) {
		n.budget.ReserveN(time.Now(), int(min(time.Since(began), searchBurst).Microseconds()))
	}(time.Now())
	state := emptyState()
	for _, a := range beside {
		take(state, a.(*allocation).devices)
	}
	for _, s := range n.layouts {
		if s.layout != layout {
			continue
		}
		if copies, err := n.host.copies(ctx, s, state, n.classes, n.programs); err == nil && ctx.Err() == nil {
			return copies
		}
	}
	return maxCount
}
