package binder

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

const (
	// SampleSize is the fewest nodes that kube-scheduler looks for. If it offers fewer, there are no more.
	SampleSize = 100
	// maxMisses bounds the nominations of one member. kube-scheduler may clear one that races with its own status write.
	maxMisses = 3
	// A refusal is believed after this part of the time-out, by when kube-scheduler should have caught up.
	lagShare = 5
)

// Offer is the nodes that passed kube-scheduler's own filters for a pod.
type Offer struct {
	Nodes []string
	// Nominated is the pod's nominated node as kube-scheduler sees it.
	Nominated string
	// Untried is that of member.Pending. The call may then be ahead of Muster's own watch.
	Untried bool
}

// Complete reports whether no other node would have passed. A nominated node is offered alone, before the search.
func (o Offer) Complete() bool {
	return len(o.Nodes) < SampleSize && (len(o.Nodes) != 1 || o.Nodes[0] != o.Nominated)
}

// Filter picks the one node on which a member passes, or none. If its planned node is
// not offered, it tries what costs least first, and gives up the plan last.
func (b *Binder) Filter(uid types.UID, offer Offer) (node string, ok bool) {
	p := b.pod(uid)
	if p == nil {
		return "", false
	}
	b.filtering.Lock()
	defer b.filtering.Unlock()
	if !b.begin(p) {
		return "", false
	}
	switch {
	case slices.Contains(offer.Nodes, p.Node), b.move(p, offer, (*place.Cluster).Twin), b.trade(p, offer):
	case b.nominate(p, offer):
		b.notify()
		return "", false
	case b.move(p, offer, (*place.Cluster).Move):
	default:
		b.refuse(p, offer)
		b.notify()
		return "", false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	p.passed = !b.ended()
	return p.Node, p.passed
}

// begin starts a member's way afresh: kube-scheduler no longer holds any room for it.
func (b *Binder) begin(p *pod) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended() || p.confirmed {
		return false
	}
	p.asked, p.passed = true, false
	b.dismiss(p)
	return true
}

// solver is Cluster.Twin or Cluster.Move.
type solver func(c *place.Cluster, r place.Request, p place.Placement, member int, among []string) (string, bool)

// move gives a member one of the offered nodes, which saves the gang a new plan.
func (b *Binder) move(p *pod, offer Offer, solve solver) (moved bool) {
	among := slices.DeleteFunc(slices.Clone(offer.Nodes), b.env.Reserved)
	b.env.Cache.WithCluster(func(cluster *place.Cluster) {
		node, found := solve(cluster, b.plan.Request, b.plan.Placement, p.index, among)
		moved = found && b.reassign(map[*pod]string{p: node})
	})
	return moved
}

// trade swaps nodes with a sibling that has yet to come. kube-scheduler checks
// a spread pod by pod, so it accepts a good plan only in some orders.
func (b *Binder) trade(p *pod, offer Offer) (traded bool) {
	if !b.plan.Request.Members[p.index].Shape.Spreads() {
		return false
	}
	sibling := func(index int) *pod { return b.pod(b.plan.Members[index].Pod) }
	free := func(index int) bool { return sibling(index) != nil && !sibling(index).passed }
	b.env.Cache.WithCluster(func(cluster *place.Cluster) {
		index, found := cluster.Trade(b.plan.Request, b.plan.Placement, p.index, offer.Nodes, free)
		traded = found && b.reassign(map[*pod]string{p: sibling(index).Node, sibling(index): p.Node})
	})
	return traded
}

// reassign moves members, if they still may move and the room that a solver found is still there.
func (b *Binder) reassign(moves map[*pod]string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	var assignments []place.Assignment
	for p, node := range moves {
		a := p.Assignment
		a.Node = node
		assignments = append(assignments, a)
	}
	if b.state != Filtering || b.final || !b.env.Cache.Assume(b.plan.Gang, assignments, nil) {
		return false
	}
	for p, node := range moves {
		p.Node, b.plan.Placement[p.index] = node, node
	}
	return true
}

// nominate asks for a planned node that may only be missing from kube-scheduler's sample.
func (b *Binder) nominate(p *pod, offer Offer) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if offer.Complete() || offer.Nominated == p.Node || p.misses == maxMisses {
		return false
	}
	p.misses++
	p.ungate, p.nominate = true, true
	return true
}

// refuse gives up a plan that kube-scheduler will not carry out, but not at the first refusal: kube-scheduler
// may only be behind on the node or on a pod's end, and a new plan would let others pass the gang.
func (b *Binder) refuse(p *pod, offer Offer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state >= Binding {
		return
	}
	lag := b.env.Timeout / lagShare
	if p.refusedAt.IsZero() {
		p.refusedAt = b.env.Clock.Now()
		b.env.Clock.AfterFunc(lag, func() { b.askAgain(p) })
	}
	if b.env.Clock.Since(p.refusedAt) < lag {
		return
	}
	result := Result{
		Err: ErrRefused, Refused: p.Assignment, Reason: gang.ReasonSchedulerRefused,
		Message: fmt.Sprintf("kube-scheduler refused node %s for pod %s", p.Node, b.member(p).Name),
	}
	if offer.Complete() {
		// The nodes of its siblings may be missing only because they are there.
		result.Feasible = append([]string{}, offer.Nodes...)
		for _, sibling := range b.pods {
			if sibling.Node != p.Node {
				result.Feasible = append(result.Feasible, sibling.Node)
			}
		}
	}
	b.abort(result)
}

func (b *Binder) askAgain(p *pod) {
	defer b.notify()
	b.mu.Lock()
	defer b.mu.Unlock()
	p.ungate = p.ungate || !p.passed
}
