package lifecycle

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
)

func TestOnlyAGangThatCanComeBackLeavesASickNode(t *testing.T) {
	for kind, want := range map[string]gang.Phase{"Job": gang.Restarting, "": gang.Running} {
		w := running(t, kind, 2, keys{"size": "2"})
		w.Nodes["n1"] = Node{Fatal: "GpuMemWatch"}
		w.decide()
		equal(w, "the phase", w.Record.Phase, want)
		equal(w, "restarts", w.Record.Restarts, 0)
	}
}

func TestRefundsEndAtTheLimitOfRestarts(t *testing.T) {
	w := running(t, "Job", 2, keys{"max-restarts": "1"})
	w.Blamed = sets.New("n1")
	for range 2 {
		w.fault(1, gang.ReasonMemberFailed)
		w.decide()
		w.expect(gang.Restarting, gang.ReasonMemberFailed)
		w.recreate()
		w.wait(stableRun)
		w.launch()
	}
	w.fault(1, gang.ReasonMemberFailed)
	w.decide()
	w.expect(gang.Failed, gang.ReasonMemberFailed)
}
