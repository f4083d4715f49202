package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// loss is a rank whose pod no longer does its work.
type loss struct {
	rank int
	// pod is nil if it vanished while nobody was watching.
	pod   *member.Member
	fault *member.Fault
}

// losses lists the ranks that are lost and not yet written down as vacant, from the first.
func (v *view) losses(withVanished bool) []*loss {
	if !v.rec.Phase.Active() {
		return nil
	}
	var losses []*loss
	for _, rank := range v.expected() {
		m := v.current[rank]
		switch {
		case m != nil:
			if fault := v.faultOn(m.Node, m.Fault); fault != nil {
				losses = append(losses, &loss{rank, m, fault})
			}
		case withVanished && v.rec.Phase == gang.Running:
			deleted := &member.Fault{Reason: gang.ReasonMemberDeleted, What: "was deleted"}
			losses = append(losses, &loss{rank: rank, fault: v.faultOn(v.rec.State.Assigned.Node(rank), deleted)})
		}
	}
	slices.SortStableFunc(losses, func(a, b *loss) int { return a.fault.Compare(b.fault) })
	return losses
}

func (v *view) firstLoss(withVanished bool) *loss {
	if losses := v.losses(withVanished); len(losses) > 0 {
		return losses[0]
	}
	return nil
}

// faultOn is a pod's fault, which may be nil, in the light of its node's state.
func (v *view) faultOn(node string, own *member.Fault) *member.Fault {
	switch {
	case v.lost(node) && (own == nil || own.Reason != gang.ReasonMemberFailed):
		return v.nodeLoss(node)
	case own != nil && own.Reason == gang.ReasonMemberDeleted && v.Nodes[node].Cordoned:
		// A drain need not use the Eviction API, and a pod that is gone no longer says that it did.
		return &member.Fault{Reason: gang.ReasonMemberEvicted, What: "was drained from its node", At: own.At, Order: own.Order}
	}
	return own
}

// lost reports whether a node is gone, or has not been ready for longer than a short spell.
func (v *view) lost(name string) bool {
	node, exists := v.Nodes[name]
	return name != "" && (!exists || (!node.NotReadySince.IsZero() && v.reached(node.NotReadySince.Add(v.NodeTimeout))))
}

// watchNodes has the gang decided on again when one of its nodes would count as lost.
func (d *decider) watchNodes() {
	for _, node := range d.Nodes {
		if !node.NotReadySince.IsZero() {
			d.waitUntil(node.NotReadySince.Add(d.NodeTimeout))
		}
	}
}

func (v *view) nodeLoss(name string) *member.Fault {
	if node, exists := v.Nodes[name]; exists {
		return &member.Fault{Reason: gang.ReasonNodeLost, What: "was lost: its node has not been ready for " + v.NodeTimeout.String(), At: node.NotReadySince}
	}
	return &member.Fault{Reason: gang.ReasonNodeLost, What: "was lost: its node is gone"}
}

// handleLosses applies on-failure.
func (d *decider) handleLosses() {
	losses := d.losses(true)
	if len(losses) == 0 {
		return
	}
	d.out.NeedsLiveOwner = true
	fatal := slices.IndexFunc(losses, func(l *loss) bool { return d.verdictOn(l) == workload.Fatal })
	switch first := losses[0]; {
	case fatal >= 0:
		d.fail(d.failureOf(losses[fatal]), "the Job's podFailurePolicy allows no restart")
	case first.fault.Reason == gang.ReasonMemberDeleted && d.waitForOwnersReport():
	case d.canReplace(losses):
		d.vacate(losses)
	default:
		d.handleFailure(d.failureOf(first), d.isExcused(first))
	}
}

// sameFault is how long after a loss the next may still be its consequence.
const sameFault = 10 * time.Second

// isExcused reports whether a loss spends no restart: the workload is not to blame, or has just been charged.
func (v *view) isExcused(l *loss) bool {
	return l.fault.Infrastructure() || v.verdictOn(l) == workload.Ignored ||
		slices.ContainsFunc(v.rec.State.Vacancies, func(vacancy gang.Vacancy) bool { return vacancy.Spent && !v.reached(vacancy.Since.Add(sameFault)) })
}

func (v *view) failureOf(l *loss) *gang.Failure {
	f := &gang.Failure{
		Reason: l.fault.Reason, Attempt: v.rec.Attempt, Rank: l.rank, Node: v.rec.State.Assigned.Node(l.rank),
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
func (v *view) gangFailure(reason gang.Reason, format string, args ...any) *gang.Failure {
	return &gang.Failure{Reason: reason, Message: fmt.Sprintf(format, args...), Attempt: v.rec.Attempt, Rank: gang.NoIndex}
}

// fail ends the run. The remark, if any, says why there is no other attempt.
func (d *decider) fail(f *gang.Failure, remark string) {
	d.rec.Failure = f
	d.noteEnding(f)
	if remark != "" {
		remark = "; " + remark
	}
	d.end(gang.Failed, f.Reason, f.Message+remark)
}

func (d *decider) end(outcome gang.Phase, reason gang.Reason, message string) {
	// A failure may be told again in more detail, when the next run's pods already wait.
	if outcome == gang.Failed && !d.rec.Phase.Ended() {
		d.noteUnbound()
	}
	d.enter(outcome, reason, "%s", message)
	d.rec.State.Vacancies, d.rec.State.YieldsTo, d.rec.State.Finishing = nil, "", false
	d.out.Usage.Want, d.out.Poll = nil, nil
	if outcome == gang.Failed {
		// A member that has yet to start must not do so now.
		d.rec.Values = nil
	}
}
