// Package scheduler owns the gangs that wait. It runs the queue on snapshots of
// the cache, keeps the reservations and each gang's back-off, starts a binder for
// each gang that gets room, and has victims evicted. It serves no HTTP.
//
// A Scheduler lives for one term of a leader, and starts from pods, records and what Restore gives it.
//
// Locks are taken in the order scheduler, binder, cache. No solver and no API
// call runs under any of them. Before them come dealing, which is held for a
// whole pass, and admitted, which is held while an unlabelled pod is filtered.
package scheduler

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/puzpuzpuz/xsync/v4"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/runtimes"
	"github.com/muster/muster/internal/teams"
)

// Config is the operator's settings, and what the scheduler works with.
type Config struct {
	Queue queue.Config
	// PreferTopology applies to the gangs that name none.
	PreferTopology []string
	// BarrierTimeout is how long a start may go without a new member at the barrier.
	BarrierTimeout time.Duration

	Cache  *cache.Cache
	Writer *binder.Writer
	// LastOutage is when the API server could last not be reached.
	LastOutage func() time.Time
	// Clock times gangs. WallClock times what has to keep pace with kube-scheduler and the CPU.
	Clock     clock.Clock
	WallClock clock.WithDelayedExecution
	Log       logr.Logger
}

// Controller is what the scheduler asks of the part that reconciles gangs and calls the API.
type Controller interface {
	// GangChanged has a gang decided on again. It must not block or call back.
	GangChanged(gang.Key)
	Evictor
}

// Scheduler is safe for concurrent use.
type Scheduler struct {
	config     Config
	controller Controller
	env        *binder.Environment
	// decide is queue.Pass.
	decide func(queue.Config, queue.Snapshot) queue.Result
	// passDue holds one token at most, so that any number of changes make one pass.
	passDue chan struct{}
	// answers holds one token at most, for a filter call that waits for a gang's plan.
	answers chan struct{}
	// order and reservations are replaced whole by each pass.
	order        atomic.Pointer[gang.Order]
	reservations atomic.Pointer[reservations]
	turnedAway   *xsync.Map[types.UID, refusal]
	// policy is config.Queue with the teams that are in force.
	policy atomic.Pointer[queue.Config]
	// dealing keeps a pass and a census from dealing out the guarantees at once. It is taken before mu.
	dealing  sync.Mutex
	admitted admissions

	mu     sync.Mutex
	closed bool
	gangs  map[gang.Key]*gangState
	// evicting are the unlabelled pods that have been chosen as victims.
	evicting map[types.UID]bool
	// unconfirmed counts each preemptor's sets of victims that the API server is being asked about.
	unconfirmed map[queue.ID]int
	// spared are no victims until the time given: the API server would not evict them.
	spared map[queue.ID]time.Time
	// nominationLapses has the end of each nomination whose victims have gone.
	nominationLapses map[nomination]time.Time
	lastPlan         uint64
	// impatientUntil is when the filter may wait for a plan again.
	impatientUntil time.Time
	// fewestNodes is the least that the cluster has had since the queue was last empty.
	fewestNodes int
	history     runtimes.History
	usage       teams.Usage
	blame       health.Blame
	// blamed is replaced whole.
	blamed sets.Set[string]
}

// gangState is what the scheduler knows of a gang. One that has a want and no start is in the queue.
type gangState struct {
	key gang.Key
	// run is the one that the back-off is for.
	run  string
	want *want
	// wait is the queue's last answer.
	wait  *queue.Wait
	start *start
	// head is the gang's place at the head of the queue when it was planned. It gets that back if the start is aborted.
	head *queue.Reservation
	// lapsed reports that it has had its chance of an early start.
	lapsed bool
	// ungated reports that its members have been handed to kube-scheduler before.
	ungated bool
	// queued is the gang as the queue last saw it, and incomplete is since when it has lacked a pod of those, or zero.
	queued     *queue.Waiter
	incomplete time.Time
	// evicted reports that the round of evictions in its back-off is this leader's.
	evicted    bool
	backoff    backoff
	feasible   feasibleNodes
	preemption *preemption
	holders    holders
	standing   gang.Standing
	// keptIdle is the GPU-seconds that have stood idle in its reservation.
	keptIdle float64
	turn     turn
	// charged reports that it has spent a restart which a node may yet be blamed for.
	charged bool
}

// New gives a scheduler, which follows the cache until Close, and the gangs that have pods already.
func New(config Config, controller Controller) (*Scheduler, []gang.Key) {
	s := &Scheduler{
		config: config, controller: controller, decide: queue.Pass, passDue: make(chan struct{}, 1), turnedAway: xsync.NewMap[types.UID, refusal](),
		gangs: map[gang.Key]*gangState{}, evicting: map[types.UID]bool{}, spared: map[queue.ID]time.Time{}, unconfirmed: map[queue.ID]int{},
		blame: health.Blame{}, answers: make(chan struct{}, 1), fewestNodes: math.MaxInt,
	}
	s.env = &binder.Environment{
		Cache: config.Cache, Writer: config.Writer, Clock: config.WallClock, Timeout: config.BarrierTimeout,
		Reserved: func(node string) bool { return s.reservations.Load().has(node) },
	}
	s.reservations.Store(&reservations{})
	s.order.Store(&gang.Order{})
	s.policy.Store(&config.Queue)
	keys := config.Cache.Subscribe(s.cacheChanged)
	s.adoptTurnedAway()
	return s, keys
}

// Close releases every member at a barrier, and all room that is assumed or retained.
func (s *Scheduler) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, g := range s.gangs {
		s.abort(g, binder.ErrNotLeading)
	}
	clear(s.gangs)
	s.reservations.Store(&reservations{})
	s.config.Cache.Unsubscribe()
}

func (s *Scheduler) cacheChanged(change cache.Change) {
	if change.Member != nil {
		s.memberChanged(change.Member, change.Removed)
	}
	if change.Settled != "" {
		s.turnedAway.Delete(change.Settled)
	}
	if change.Recheck != "" {
		s.recheck(change.Recheck)
	}
	for _, key := range change.Gangs {
		s.controller.GangChanged(key)
	}
	if change.Room {
		s.requestPass()
	}
}

func (s *Scheduler) requestPass() { signal(s.passDue) }

func signal(tokens chan<- struct{}) {
	select {
	case tokens <- struct{}{}:
	default:
	}
}

// Order is the queue as the last pass left it. It is empty while the records say as much.
func (s *Scheduler) Order() *gang.Order { return s.order.Load() }

// Stats are the scheduler's own figures.
type Stats struct {
	// Starting counts the gangs that are on their way through the barrier.
	Starting int
	// OldestWaiter is zero when nobody waits in the queue.
	OldestWaiter time.Time
}

// Stats looks at every gang.
func (s *Scheduler) Stats() (stats Stats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.gangs {
		if g.start != nil {
			stats.Starting++
		}
		if g.wait != nil && !g.want.Grows && (stats.OldestWaiter.IsZero() || g.want.Since.Before(stats.OldestWaiter)) {
			stats.OldestWaiter = g.want.Since
		}
	}
	return stats
}
