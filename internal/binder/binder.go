// Package binder takes one planned gang through kube-scheduler: it answers the
// filter for each member, holds the bind calls at a barrier until all have
// come, and writes the Bindings. It knows nothing of the queue.
//
//	            every bind call waits              Open            every pod is seen bound
//	Filtering ------------------------> Assembled ------> Binding ------------------------> Bound
//	    ^                                   |
//	    +-------- a bind call leaves -------+          From any of the first three: Aborted
//
// No Binding is written before kube-scheduler has fitted every member and holds
// its room. An abort fails the calls that wait, and deletes nothing.
package binder

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// State is how far a start has come.
type State int

// The states of a Binder.
const (
	// Filtering: the members are on their way through kube-scheduler.
	Filtering State = iota
	// Assembled: every member's bind call waits at the barrier.
	Assembled
	// Binding: the barrier is open, and the Bindings are being written.
	Binding
	// Bound: every member has been seen on its node.
	Bound
	// Aborted: the start was given up, and Result says why.
	Aborted
)

// Binder is one start of one gang. It is safe for concurrent use.
type Binder struct {
	env  *Environment
	plan Plan
	// notify is called, unlocked, when the state has changed or an ungate is due. Only Filter, Bind and timers call it.
	notify func()
	// late is the plan's room for pods that do not exist yet.
	late []place.Assignment

	// filtering is held through a filter call, which may run a solver. It guards
	// plan.Placement. A pod's Node and passed change only under both locks.
	filtering sync.Mutex

	mu sync.Mutex
	// pods are the members to be bound, in rank order. They and byUID change only while the start is early.
	pods  []*pod
	byUID map[types.UID]*pod
	// early reports that the gang has yet to be found complete.
	early  bool
	state  State
	result Result
	// final reports that no member may change its node any more, as the record may name it.
	final bool
	// waiting counts the bind calls at the barrier, and unconfirmed the pods not yet seen bound.
	waiting, unconfirmed int
	// progressed is when a member last came a step further.
	progressed time.Time
	timer      clock.Timer

	// opened and firstBound are closed when the barrier opens, and when the lowest rank is bound.
	opened, firstBound chan struct{}
	// aborted ends with the cause of an abort.
	aborted context.Context
	cancel  context.CancelCauseFunc
}

// pod is one member's way through kube-scheduler.
type pod struct {
	place.Assignment
	// index is its place in the plan.
	index int
	// ungate reports that the controller has yet to hand it to kube-scheduler, and nominate that its node goes with it.
	ungate, nominate bool
	// misses counts the times that its node was not in kube-scheduler's sample.
	misses int
	// stale is what kube-scheduler said of it while the gang waited.
	stale string
	// refusedAt is when kube-scheduler first refused its node.
	refusedAt time.Time
	// asked and arrived report that a filter call and a bind call have come. passed is the filter's last answer.
	asked, passed, arrived, confirmed bool
	// call is closed to dismiss its bind call, and nil when none waits.
	call        chan struct{}
	annotations map[string]string
}

// Start assumes a plan's room in the cache. It is nil if that room has been taken
// since the plan was made, or if the plan has nobody to bind.
func Start(env *Environment, plan Plan, notify func()) *Binder {
	b := &Binder{
		env: env, plan: plan, notify: notify, byUID: map[types.UID]*pod{}, progressed: env.Clock.Now(), early: plan.Typical != nil,
		opened: make(chan struct{}), firstBound: make(chan struct{}),
	}
	var assignments []place.Assignment
	for i, a := range plan.Members {
		switch a.Node = plan.Placement[i]; {
		case a.Node == "" || plan.Request.Members[i].At != "":
		case b.early:
			b.pods, assignments = append(b.pods, &pod{Assignment: a, index: i, nominate: plan.Nominate[i]}), append(assignments, a)
		case a.IsLate():
			b.late, assignments = append(b.late, a), append(assignments, a)
		default:
			p := &pod{Assignment: a, index: i, ungate: true, nominate: plan.Nominate[i]}
			if plan.Waited {
				p.stale = b.member(p).Refusal
			}
			b.pods, b.byUID[a.Pod], assignments = append(b.pods, p), p, append(assignments, a)
		}
	}
	if len(b.pods) == 0 || !env.Cache.Assume(plan.Gang, assignments, plan.Retained) {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unconfirmed = len(b.pods)
	b.aborted, b.cancel = context.WithCancelCause(context.Background())
	b.timer = env.Clock.AfterFunc(min(env.Timeout, earlyPatience), b.expire)
	return b
}

// State also gives the assignments while the gang is Assembled, when they are final.
func (b *Binder) State() (State, []place.Assignment) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var assignments []place.Assignment
	if b.state == Assembled {
		for _, p := range b.pods {
			assignments = append(assignments, p.Assignment)
		}
		assignments = append(assignments, b.late...)
		slices.SortFunc(assignments, place.ByRank)
	}
	return b.state, assignments
}

// IsAssembled reports whether every bind call waits at a barrier that is still closed.
func (b *Binder) IsAssembled() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state == Assembled
}

// Result is valid once the start has ended.
func (b *Binder) Result() (result Result, ended bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.result, b.ended()
}

func (b *Binder) ended() bool { return b.state == Bound || b.state == Aborted }

// Has reports whether a pod is one of those to be bound.
func (b *Binder) Has(uid types.UID) bool { return b.pod(uid) != nil }

func (b *Binder) pod(uid types.UID) *pod {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byUID[uid]
}

// Within reports whether each pod that is to be bound, or is late, has its rank in a list.
func (b *Binder) Within(members []place.Assignment) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := 0
	for _, a := range members {
		if p := b.byUID[a.Pod]; p != nil && p.Rank == a.Rank {
			found++
		} else if _, planned := slices.BinarySearchFunc(b.late, a, place.ByRank); planned && a.IsLate() {
			found++
		}
	}
	return found == len(b.pods)+len(b.late)
}

// Confirm takes note of a member that is seen bound. It reports whether that was news.
func (b *Binder) Confirm(m *member.Member) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.byUID[m.UID]
	switch {
	case p == nil || p.confirmed || b.ended():
		return false
	case b.state != Binding || m.Node != p.Node:
		b.abort(Result{Err: ErrWithdrawn})
		return true
	}
	p.confirmed = true
	b.noteBound(p)
	if b.unconfirmed--; b.unconfirmed == 0 {
		b.state = Bound
		b.timer.Stop()
	}
	return true
}

// Remove takes note of a member that is gone. One that was not bound yet takes the start with it.
func (b *Binder) Remove(uid types.UID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := b.byUID[uid]; p != nil && !p.confirmed {
		b.abort(Result{Err: ErrMemberGone})
	}
}

// Recheck aborts if a change on a node has left a member no place there: a change in the node itself, or a pod of
// another scheduler, for which the kubelet would reject the member. Bindings that have begun are seen through.
func (b *Binder) Recheck(node string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.pods {
		if b.state < Binding && p.Node == node && !b.env.Cache.Fits(b.plan.Gang, p.Pod, &b.plan.Request.Members[p.index]) {
			b.abort(Result{Err: ErrHostTaken})
		}
	}
}

// Abort releases every member, unless the start has ended.
func (b *Binder) Abort(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.abort(Result{Err: cause})
}

// abort leaves the assumed room in the cache. The scheduler forgets it together with
// the binder, so that no pass finds the room free and the gang not yet back in the queue.
func (b *Binder) abort(result Result) {
	if !b.ended() {
		b.state, b.result = Aborted, result
		b.timer.Stop()
		b.cancel(result.Err)
	}
}

// member is the latest version of a pod, or an empty one if it has just gone.
func (b *Binder) member(p *pod) *member.Member {
	if cached := b.env.Cache.Pod(p.Pod); cached != nil && cached.Member != nil {
		return cached.Member
	}
	return &member.Member{Gang: b.plan.Gang, UID: p.Pod}
}
