// Package cache holds what is on the cluster's nodes: the pods that the
// informers have seen, and the room that gangs hold without a pod. It has no
// timers, no queue policy and no API client.
//
// The room of one rank is counted exactly once, in one of three states:
//
//	         Assume           its pod is seen bound        its pod ends or goes
//	(free) ---------> assumed ---------------------> bound --------------------> retained
//	   ^                 |  ^                                                      |   |
//	   +----- Forget ----+  +----------------------- Assume -----------------------+   |
//	   +------------------------------------------- SetUsage --------------------------+
//
// Each step is taken under one lock, so no snapshot shows the room as free in between.
// Assumed and retained room is only in memory, and only on the leader.
package cache

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/health"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// Cache is safe for concurrent use. Informers and the filter wait for its lock,
// so nothing that searches runs under it: solvers get a copy.
type Cache struct {
	// clock dates the pods that leave the API.
	clock clock.PassiveClock
	// copies has the clusters that WithCluster is done with.
	copies sync.Pool

	mu      sync.Mutex
	cluster *place.Cluster
	nodes   map[string]*Node
	notices map[string]health.Notice
	pods    map[types.UID]*Pod
	deviceState
	// unlabelled has the room of the pods that did not opt in.
	unlabelled map[types.UID]*queue.Holder
	nominated  map[types.UID]*queue.Holder
	gangs      map[gang.Key]*entry
	// bound has the members that take room, by node.
	bound map[string]map[types.UID]*member.Member
	// held counts each gang's assumed and retained assignments, by node.
	held map[string]map[*entry]int
	// budgets is shared with snapshots, and so is replaced and never changed.
	budgets queue.Budgets
	// listener is nil on a follower.
	listener func(Change)
}

// entry is one gang.
type entry struct {
	key     gang.Key
	members map[types.UID]*member.Member
	// snapshot is nil when it is out of date.
	snapshot *Gang
	leaderState
}

// leaderState is what is known of a gang beyond its pods.
type leaderState struct {
	assumed  map[types.UID]place.Assignment
	retained map[int]place.Assignment
	// usage is nil until the gang has been decided on.
	usage *lifecycle.Usage
	// departed has the last version of bound pods that left the API, until a decision has seen them.
	departed []*member.Member
	// vacated counts the pods that gave up their room, to recognise a decision made before one did.
	vacated uint64
}

// Change is what one event of an informer did to the cache.
type Change struct {
	// Member is the latest version of a member that changed, or nil. Removed reports that it has left its gang.
	Member  *member.Member
	Removed bool
	// Settled is an unlabelled pod that is no longer looking for a node, or empty.
	Settled types.UID
	// Gangs have a member on a node that was lost or has recovered.
	Gangs []gang.Key
	// Recheck is a node on which what is assumed may no longer fit, or empty.
	Recheck string
	// Room reports that a pass over the queue could now give another answer.
	Room bool
}

// New gives an empty cache, in which the given resources count as GPUs.
func New(gpus []corev1.ResourceName, clock clock.PassiveClock) *Cache {
	return &Cache{
		clock:       clock,
		copies:      sync.Pool{New: func() any { return new(place.Cluster) }},
		cluster:     place.NewCluster(gpus),
		deviceState: newDeviceState(gpus),
		nodes:       map[string]*Node{},
		pods:        map[types.UID]*Pod{},
		unlabelled:  map[types.UID]*queue.Holder{},
		nominated:   map[types.UID]*queue.Holder{},
		gangs:       map[gang.Key]*entry{},
		bound:       map[string]map[types.UID]*member.Member{},
		held:        map[string]map[*entry]int{},
	}
}

// Subscribe has every change reported from now on, with the cache unlocked. It returns the gangs that have pods.
func (c *Cache) Subscribe(listener func(Change)) []gang.Key {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listener = listener
	return slices.Collect(maps.Keys(c.gangs))
}

// Unsubscribe also frees all room that is assumed or retained.
func (c *Cache) Unsubscribe() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listener = nil
	for key, e := range c.gangs {
		for _, a := range e.assumed {
			c.release(e, a)
		}
		for _, a := range e.retained {
			c.release(e, a)
		}
		e.leaderState, e.snapshot = leaderState{}, nil
		c.prune(key)
	}
}

// update makes a change under the lock, and then reports it.
func (c *Cache) update(edit func(*Change)) {
	changes := make([]Change, 1)
	listener := func() func(Change) {
		c.mu.Lock()
		defer c.mu.Unlock()
		edit(&changes[0])
		changes = append(changes, c.followDevices()...)
		return c.listener
	}()
	if listener != nil {
		for _, change := range changes {
			listener(change)
		}
	}
}

// edit gives a gang's entry for changing it.
func (c *Cache) edit(key gang.Key) *entry {
	e := c.gangs[key]
	if e == nil {
		e = &entry{key: key, members: map[types.UID]*member.Member{}}
		c.gangs[key] = e
	}
	e.snapshot = nil
	return e
}

// prune forgets a gang that has no pods and no room. One that is in the queue stays until a decision takes it out.
func (c *Cache) prune(key gang.Key) {
	e := c.gangs[key]
	queued := e.usage != nil && (e.usage.Want != nil || e.usage.AwaitsPods)
	if len(e.members)+len(e.departed)+len(e.retained) == 0 && !queued {
		delete(c.gangs, key)
	}
}

// put and drop maintain a map of maps that has no empty ones.
func put[K comparable, V any](index map[string]map[K]V, node string, key K, value V) {
	if index[node] == nil {
		index[node] = map[K]V{}
	}
	index[node][key] = value
}

func drop[K comparable, V any](index map[string]map[K]V, node string, key K) {
	if delete(index[node], key); len(index[node]) == 0 {
		delete(index, node)
	}
}
