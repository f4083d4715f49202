package scheduler

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// feasibleNodes is what kube-scheduler has said against a gang's plans. It knows rules
// that the planner does not, but its answers also age, so they are forgotten at each back-off.
type feasibleNodes struct {
	// refused has the nodes on which a member was planned in vain.
	refused map[types.UID][]string
	// only has the nodes that a member can use, where kube-scheduler listed them all.
	only map[types.UID][]string
	// recording makes the filter note such lists while the gang has no plan.
	recording bool
	// last names the latest refusal, and replans counts them.
	last    string
	replans int
}

func (f *feasibleNodes) known() bool { return len(f.refused)+len(f.only) > 0 }

func (f *feasibleNodes) refuse(result binder.Result) {
	if f.refused == nil {
		f.refused = map[types.UID][]string{}
	}
	pod := result.Refused.Pod
	f.refused[pod], f.last = append(f.refused[pod], result.Refused.Node), result.Message
	f.replans++
	if result.Feasible != nil {
		f.confine(pod, result.Feasible)
	}
}

func (f *feasibleNodes) confine(pod types.UID, nodes []string) {
	if f.only == nil {
		f.only = map[types.UID][]string{}
	}
	f.only[pod] = nodes
}

// narrow adds what is known to a want's request.
func (f *feasibleNodes) narrow(w *want) place.Request {
	request := w.request
	if f.known() {
		request.Members = slices.Clone(request.Members)
		for i, a := range w.Assignments {
			request.Members[i].Refused, request.Members[i].Only = f.refused[a.Pod], f.only[a.Pod]
		}
	}
	return request
}

// recordFeasibleNodes learns from a filter call for a member that has no plan.
func (s *Scheduler) recordFeasibleNodes(g *gangState, pod types.UID, offer binder.Offer) {
	switch {
	case g.backoff.Reason == gang.ReasonNoScheduler && !g.backoff.At.IsZero():
		g.backoff.At = time.Time{}
		s.requestPass()
	case g.feasible.recording && offer.Complete():
		// A member that found no node while its siblings held theirs says here which it could have used.
		g.feasible.confine(pod, slices.Clone(offer.Nodes))
	}
}
