// Package ledger is the live view of nodes, pods and reservations that the
// controller and the extender share. It calls no API.
//
// Pods are the truth about room. On top of them the ledger counts two kinds of
// promise, both only in memory and both rebuilt by a new leader:
//
//	planned  for a waiting member: from the queue's grant until its pod is seen bound
//	kept     for a rank whose pod has gone: until the gang gives it up or is planned again
//
// A seat passes from planned to a pod, and from a pod to kept, under one lock,
// so that there is no moment at which the queue could give it away.
package ledger

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// Config is what the ledger needs to know of the operator's settings.
type Config struct {
	Queue queue.Config
	// PreferTopology applies to the gangs that name none.
	PreferTopology []string
	// BarrierTimeout is how long a plan may go without a new member at the barrier.
	BarrierTimeout time.Duration
	// Now is the clock of the queue. The barrier runs on real time, as kube-scheduler does.
	Now func() time.Time
}

// Listener hears of changes. It is called with the ledger locked, and must not block or call back.
type Listener interface {
	GangChanged(gang.Key)
	// RoomChanged means that another pass over the queue could give another answer.
	RoomChanged()
}

// Ledger is safe for concurrent use.
type Ledger struct {
	config Config

	mu      sync.Mutex
	cluster *place.Cluster
	nodes   map[string]*Node
	pods    map[types.UID]*Pod
	// strangers has the room of the pods that did not opt in.
	strangers map[types.UID]*queue.Holder
	gangs     map[gang.Key]*entry

	// The rest is the leader's. A follower has no listener.
	listener Listener
	// promises counts the planned and kept seats of each gang, by node.
	promises     map[string]map[*entry]int
	seats        map[types.UID]*seat
	reservations []reservation
	turnedAway   map[types.UID]*turnedAway
	// spared are no victims until the time given: a disruption budget protects them.
	spared   map[queue.ID]time.Time
	lastPlan uint64
	// lastCall is when kube-scheduler last asked about any member.
	lastCall time.Time
}

// entry is one gang.
type entry struct {
	key     gang.Key
	members map[types.UID]*member.Member
	// holders is derived from all the rest, and nil when out of date.
	holders []*queue.Holder
	dealings
}

// dealings is what the leader knows of a gang beyond its pods.
type dealings struct {
	// gone has the last version of bound pods that left the API, until a decision has seen them.
	gone []*member.Member
	// departures counts the pods that gave up their room, to recognise a claim made before one did.
	departures uint64
	// claim is nil until the gang has been decided on.
	claim *lifecycle.Usage
	kept  map[int]place.Assignment
	want  *want
	wait  *queue.Wait
	plan  *plan
	// turn is the head of the queue, which the gang had when it was planned and gets back if the plan is dropped.
	turn *queue.Reservation
	// released reports that the members have been handed to kube-scheduler before.
	released bool
	// failures counts the plans in a row that ended in failed bind calls. kube-scheduler
	// then ignores the pods until about retryAt, and nothing wakes them sooner.
	failures   int
	retryAt    time.Time
	dispute    dispute
	probation  probation
	preemption *lifecycle.Preemption
}

// New gives an empty ledger that does not lead.
func New(config Config) *Ledger {
	return &Ledger{
		config:    config,
		cluster:   place.NewCluster(config.Queue.GPUs),
		nodes:     map[string]*Node{},
		pods:      map[types.UID]*Pod{},
		strangers: map[types.UID]*queue.Holder{},
		gangs:     map[gang.Key]*entry{},
		promises:  map[string]map[*entry]int{},
		seats:     map[types.UID]*seat{},
	}
}

// Lead starts to tell a listener of changes, and returns the gangs that exist already.
func (l *Ledger) Lead(listener Listener) []gang.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listener, l.spared, l.turnedAway = listener, map[queue.ID]time.Time{}, map[types.UID]*turnedAway{}
	for _, p := range l.pods {
		if p.turnedAway {
			l.turnedAway[p.UID] = &turnedAway{pod: refOf(p)}
		}
	}
	keys := make([]gang.Key, 0, len(l.gangs))
	for key := range l.gangs {
		keys = append(keys, key)
	}
	return keys
}

// Leading reports whether the ledger is between Lead and Resign.
func (l *Ledger) Leading() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listener != nil
}

// Resign withdraws every promise, and releases all that wait at the barrier.
func (l *Ledger) Resign() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listener, l.reservations, l.turnedAway = nil, nil, nil
	for _, e := range l.gangs {
		l.dropPlan(e, ErrNotLeading)
		l.keepOnly(e, nil)
		e.dealings = dealings{}
		l.prune(e)
	}
}

func (l *Ledger) entry(key gang.Key) *entry {
	e := l.gangs[key]
	if e == nil {
		e = &entry{key: key, members: map[types.UID]*member.Member{}}
		l.gangs[key] = e
	}
	return e
}

func (l *Ledger) prune(e *entry) {
	if len(e.members) == 0 && len(e.gone) == 0 && len(e.kept) == 0 && e.plan == nil {
		delete(l.gangs, e.key)
	}
}

func (l *Ledger) gangChanged(e *entry) {
	e.holders = nil
	if l.listener != nil {
		l.listener.GangChanged(e.key)
	}
}

func (l *Ledger) roomChanged() {
	if l.listener != nil {
		l.listener.RoomChanged()
	}
}

// promise counts a seat that no pod takes yet, and withdraw takes it back.
func (l *Ledger) promise(e *entry, node string, demand place.Demand) {
	l.cluster.Add(node, demand)
	if l.promises[node] == nil {
		l.promises[node] = map[*entry]int{}
	}
	l.promises[node][e]++
	e.holders = nil
}

func (l *Ledger) withdraw(e *entry, node string, demand place.Demand) {
	l.cluster.Remove(node, demand)
	if l.promises[node][e]--; l.promises[node][e] == 0 {
		delete(l.promises[node], e)
	}
	if len(l.promises[node]) == 0 {
		delete(l.promises, node)
	}
	e.holders = nil
}
