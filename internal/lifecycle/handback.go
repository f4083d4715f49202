package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/workload"
)

// Handover is what is done for a gang's Jobs, in this order.
type Handover struct {
	Track    []*member.Member
	Conclude []workload.Conclusion
	// Delete has the replacements of finished pods, for which a Job without completions would wait for ever.
	Delete []*member.Member
}

// HandBack says what lets a gang's Jobs carry on without Muster, which must have stopped: each
// is told what has succeeded so far, and tracks its other pods again. The state needs no nodes.
func HandBack(state State) (h Handover) {
	state.Nodes = map[string]Node{}
	for _, m := range state.Members {
		state.Nodes[m.Node] = Node{}
	}
	d := &decider{view: view{State: &state}}
	if d.identify(); d.rec == nil {
		return h
	}
	if d.rec.Phase.Active() {
		if d.noteSuccess(); d.hasSucceeded() {
			d.succeed()
		}
	}
	for _, job := range d.Owners {
		if job.Outcome != "" {
			continue
		}
		c := d.conclusionOf(job)
		if !slices.Contains(d.rec.State.Owners, job.OwnerRef) {
			// It has come under the name of a run that is over.
			c = workload.Conclusion{}
		}
		if c.Outcome == "" {
			unfinished, counting := d.podsToHandBack(job)
			for _, m := range unfinished {
				if m.Waits() && isDraining(c) {
					h.Delete = append(h.Delete, m)
				} else {
					h.Track = append(h.Track, m)
				}
			}
			// An index is counted once however often it is reported, but a pod that has none would be counted twice.
			if !job.Indexed {
				c.Succeeded = c.Succeeded[min(counting, len(c.Succeeded)):]
			}
		}
		if c.Outcome != "" || len(c.Succeeded) > 0 {
			h.Conclude = append(h.Conclude, c)
		}
	}
	return h
}

// podsToHandBack gives a Job's untracked pods that have yet to do their work, and the number of finished ones that it is about to count.
func (v *view) podsToHandBack(job *workload.Owner) (unfinished []*member.Member, counting int) {
	for _, m := range slices.Concat(v.waiting, v.bound) {
		switch done := v.current[m.Rank] == m && v.isDone(m.Rank); {
		case m.Owner.UID != job.UID:
		case done && m.Tracked:
			counting++
		case !done && !m.Tracked && !m.Terminal && !m.Deleted && !m.Stopping:
			unfinished = append(unfinished, m)
		}
	}
	return unfinished, counting
}
