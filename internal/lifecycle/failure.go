package lifecycle

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// loss is a rank whose pod no longer does its work.
type loss struct {
	rank int
	// pod is nil if it vanished while nobody was watching.
	pod   *member.Member
	fault *member.Fault
}

// losses lists the ranks that are lost and not yet written down as vacant, from the first.
func (r *run) losses(withVanished bool) []*loss {
	if !r.rec.Phase.Active() {
		return nil
	}
	var losses []*loss
	for _, rank := range r.expected() {
		m := r.current[rank]
		switch {
		case m != nil:
			if fault := r.faultOn(m.Node, m.Fault); fault != nil {
				losses = append(losses, &loss{rank, m, fault})
			}
		case withVanished && r.rec.Phase == gang.Running:
			deleted := &member.Fault{Reason: gang.ReasonMemberDeleted, What: "was deleted"}
			losses = append(losses, &loss{rank: rank, fault: r.faultOn(r.rec.State.Assigned.Node(rank), deleted)})
		}
	}
	slices.SortStableFunc(losses, func(a, b *loss) int { return a.fault.Compare(b.fault) })
	return losses
}

func (r *run) firstLoss(withVanished bool) *loss {
	if losses := r.losses(withVanished); len(losses) > 0 {
		return losses[0]
	}
	return nil
}

// faultOn is a pod's fault, which may be nil, in the light of its node's state.
func (r *run) faultOn(node string, own *member.Fault) *member.Fault {
	switch {
	case r.lost(node) && (own == nil || own.Reason != gang.ReasonMemberFailed):
		return r.nodeLoss(node)
	case own != nil && own.Reason == gang.ReasonMemberDeleted && r.Nodes[node].Cordoned:
		// A drain need not use the Eviction API, and a pod that is gone no longer says that it did.
		return &member.Fault{Reason: gang.ReasonMemberEvicted, What: "was drained from its node", At: own.At, Order: own.Order}
	}
	return own
}

// lost reports whether a node is gone, or has not been ready for longer than a short spell.
func (r *run) lost(name string) bool {
	node, exists := r.Nodes[name]
	return name != "" && (!exists || (!node.NotReadySince.IsZero() && r.passed(node.NotReadySince.Add(r.NodeTimeout))))
}

func (r *run) nodeLoss(name string) *member.Fault {
	if node, exists := r.Nodes[name]; exists {
		return &member.Fault{Reason: gang.ReasonNodeLost, What: "was lost: its node has not been ready for " + r.NodeTimeout.String(), At: node.NotReadySince}
	}
	return &member.Fault{Reason: gang.ReasonNodeLost, What: "was lost: its node is gone"}
}

// losesMembers applies on-failure, and reports whether that ended the attempt.
func (r *run) losesMembers() bool {
	r.shrinks()
	losses := r.losses(true)
	if len(losses) == 0 {
		return false
	}
	r.out.NeedsLiveOwner = true
	if losses[0].fault.Reason == gang.ReasonMemberDeleted && r.awaitOwnersReport() {
		return true
	}
	if r.replaces(losses) {
		return false
	}
	r.suffer(r.failureOf(losses[0]), losses[0].fault.Infrastructure())
	return true
}

func (r *run) failureOf(l *loss) *gang.Failure {
	f := &gang.Failure{
		Reason: l.fault.Reason, Attempt: r.rec.Attempt, Rank: l.rank, Node: r.rec.State.Assigned.Node(l.rank),
		Container: l.fault.Container, ExitCode: l.fault.ExitCode,
	}
	if l.pod == nil {
		f.Message = fmt.Sprintf("the pod of rank %d on node %s %s", l.rank, f.Node, l.fault.What)
		return f
	}
	f.Pod, f.UID, f.Node = l.pod.Name, l.pod.UID, l.pod.Node
	f.Message = fmt.Sprintf("pod %s (rank %d on node %s) %s", f.Pod, l.rank, f.Node, l.fault.What)
	return f
}

// gangFailure is a failure that no one member is to blame for.
func (r *run) gangFailure(reason gang.Reason, format string, args ...any) *gang.Failure {
	return &gang.Failure{Reason: reason, Message: fmt.Sprintf(format, args...), Attempt: r.rec.Attempt, Rank: gang.NoIndex}
}

// fail ends the run. The remark, if any, says why there is no other attempt.
func (r *run) fail(f *gang.Failure, remark string) {
	r.rec.Failure = f
	if remark != "" {
		remark = "; " + remark
	}
	r.end(gang.Failed, f.Reason, f.Message+remark)
}

func (r *run) end(outcome gang.Phase, reason gang.Reason, message string) {
	r.enter(outcome, reason, "%s", message)
	r.rec.State.Vacancies, r.rec.State.YieldsTo = nil, ""
	r.out.Usage.Want, r.out.Poll = nil, nil
	if outcome == gang.Failed {
		// A member that has yet to start must not do so now.
		r.rec.Values = nil
	}
}
