package scheduler

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/queue"
)

// nominationLife is how long a nominated pod is waited for once its victims have gone. Nothing
// takes a nomination back if the pod's scheduler is down, or does not exist.
const nominationLife = 30 * time.Second

// nomination is an unlabelled pod for which a scheduler is clearing a node.
type nomination struct {
	pod  queue.ID
	node string
}

// addNominated counts such pods as if they were bound already. A gang that was started into their room would be their next victim.
func (s *Scheduler) addNominated(in *snapshot, nominated []*queue.Holder) {
	lapses, clearing := map[nomination]time.Time{}, sets.New[string]()
	for _, h := range in.Holders {
		if len(nominated) > 0 && h.Leaving && !h.IsOverdue(in.Now) {
			for _, a := range h.Assignments {
				clearing.Insert(a.Node)
			}
			in.wakeAt(h.OverdueAt())
		}
	}
	for _, h := range nominated {
		a := h.Assignments[0]
		key := nomination{h.ID, a.Node}
		switch at := s.nominationLapses[key]; {
		case !at.IsZero():
			lapses[key] = at
		case !clearing.Has(a.Node):
			lapses[key] = in.Now.Add(nominationLife)
		}
		if at := lapses[key]; at.IsZero() || in.Now.Before(at) {
			in.Cluster.Add(a.Node, a.Demand)
			in.Holders = append(in.Holders, h)
			in.wakeAt(at)
		}
	}
	s.nominationLapses = lapses
}
