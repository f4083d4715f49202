package queue

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// kube-scheduler tries each pod that an autoscaler can see again whenever room comes free. So only the first gang of each kind
// asks for nodes, and further gangs of so many pods in all. A cluster that grows earns more, and so grows in few steps.
const askingPods, askingPodsPerNewNode = 32, 8

// reportShortages picks the gangs that ask for nodes. To those far behind another
// of their kind it gives an answer that stays the same while room comes and goes.
func (p *pass) reportShortages() {
	allowance := askingPods + askingPodsPerNewNode*p.NewNodes
	// kinds and teams have a gang that asks.
	seen, kinds, teams := sets.New[string](), sets.New[string](), sets.New[*account]()
	for i, w := range p.waits {
		wait := &p.result.Waits[i]
		if w.Grows || wait.Reason != gang.ReasonNoRoom && wait.Reason != gang.ReasonBehindOthers && wait.Reason != gang.ReasonNeverFits {
			continue
		}
		kind := kindOf(w.request)
		switch {
		case len(w.team.Cap.Kinds) > 0 && teams.Has(w.team):
			// The cap may not let it use the nodes.
		case !kinds.Has(kind):
			wait.AsksForNodes = true
		default:
			allowance -= len(w.request.Members)
			wait.AsksForNodes = allowance >= 0
		}
		if wait.Position > gang.Front && seen.Has(kind) && wait.Reason != gang.ReasonNeverFits {
			wait.Reason, wait.Message = gang.ReasonBehindOthers, "gangs ahead of it wait for the same kind of node"
		}
		if wait.AsksForNodes {
			kinds.Insert(kind)
			teams.Insert(w.team)
		}
		seen.Insert(kind)
	}
}

// kindOf is equal for gangs whose last pods need the same of a node.
func kindOf(r place.Request) string {
	m := &r.Members[len(r.Members)-1]
	return place.Request{Members: []place.Member{{Shape: m.Shape, Demand: place.Demand{Resources: m.Demand.Resources}, Volumes: m.Volumes}}}.Key()
}
