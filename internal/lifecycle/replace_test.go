package lifecycle

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/gang"
)

var replacing = keys{"on-failure": "replace"}

func TestAReplacementTakesTheVacantRank(t *testing.T) {
	w := running(t, "Job", 3, replacing)
	old := w.fault(1, gang.ReasonMemberFailed)
	old.Terminal = false
	w.create(1)
	w.expect(gang.Running, gang.ReasonReplacing, "rank 1")
	equal(w, "deleted", names(w.Decision.Pods.Delete), "g-1")
	equal(w, "wants room while the old pod runs", w.Decision.Usage.Want != nil, false)

	old.Terminal = true
	w.decide()
	equal(w, "wants room before the delay", w.Decision.Usage.Want != nil, false)
	w.wait(settings.RestartDelay)
	equal(w, "retained", w.Decision.Usage.Retained[0].Node, "n1")
	w.launch()
	w.expect(gang.Running, gang.ReasonStarted, "3 of 3")
	equal(w, "attempt and restarts", [2]int{w.Record.Attempt, w.Record.Restarts}, [2]int{0, 1})
}

func TestWithNoReplacementTheGangIsReleased(t *testing.T) {
	w := running(t, "Job", 3, replacing)
	w.fault(1, gang.ReasonMemberEvicted)
	w.decide()
	w.wait(settings.ReplaceTimeout)
	w.expect(gang.Restarting, gang.ReasonReplaceTimeout)
	equal(w, "holds room", w.Decision.Usage.Holds, false)
}

func TestLosingRankZeroRestarts(t *testing.T) {
	w := running(t, "Job", 3, replacing)
	w.fault(0, gang.ReasonMemberFailed)
	w.expect(gang.Restarting, gang.ReasonMemberFailed)
}

func TestAnElasticGang(t *testing.T) {
	elastic := keys{"min-size": "2"}
	t.Run("restarts only below its minimum", func(t *testing.T) {
		w := running(t, "Job", 3, elastic)
		w.fault(2, gang.ReasonMemberFailed)
		w.decide()
		w.wait(settings.ReplaceTimeout)
		w.expect(gang.Running, gang.ReasonResized, "2 of 3")
		w.fault(1, gang.ReasonMemberFailed)
		w.expect(gang.Restarting, gang.ReasonMemberFailed)
	})
	t.Run("follows its owner", func(t *testing.T) {
		w := running(t, "StatefulSet", 3, elastic)
		w.owner.Size = 4
		w.create(3)
		w.launch()
		w.expect(gang.Running, gang.ReasonResized, "4 of 4")
		w.owner.Size, w.Members = 2, w.Members[:2]
		w.expect(gang.Running, gang.ReasonResized, "2 of 2")
		equal(w, "retained", len(w.Decision.Usage.Retained), 0)
	})
	t.Run("keeps no room for what its owner scaled away below the declared size", func(t *testing.T) {
		w := running(t, "StatefulSet", 3, keys{"min-size": "2", "size": "3"})
		w.owner.Size, w.Members = 2, w.Members[:2]
		w.expect(gang.Running, gang.ReasonResized, "2 of 3")
		equal(w, "retained", len(w.Decision.Usage.Retained), 0)
	})
	t.Run("gives up on a newcomer that does not start", func(t *testing.T) {
		w := running(t, "StatefulSet", 3, elastic)
		w.owner.Size = 4
		w.create(3)
		w.assemble(nil)
		w.bind(1)
		w.decide()
		w.wait(settings.ReplaceTimeout + settings.StartTimeout)
		equal(w, "deleted", names(w.Decision.Pods.Delete), "g-3")
		equal(w, "phase", w.Record.Phase, gang.Running)
	})
	t.Run("can spare a vacant rank", func(t *testing.T) {
		w := running(t, "Job", 3, elastic)
		w.fault(2, gang.ReasonMemberEvicted)
		w.decide()
		equal(w, "spare", w.Decision.Usage.Spare, 1)
	})
	t.Run("sheds ranks to a preemptor, and keeps no room for them", func(t *testing.T) {
		w := running(t, "Job", 3, elastic)
		equal(w, "spare", w.Decision.Usage.Spare, 1)
		w.Preemption = &Preemption{Ranks: []int{2}}
		w.decide()
		equal(w, "evicted", names(w.Decision.Pods.Evict), "g-2")
		w.fault(2, gang.ReasonMemberEvicted)
		w.expect(gang.Running, gang.ReasonResized, "2 of 3")
		equal(w, "retained", len(w.Decision.Usage.Retained), 0)
	})
	t.Run("never gives out the rank of a pod that may still run", func(t *testing.T) {
		w := running(t, "StatefulSet", 3, elastic)
		delete(w.Nodes, "n2")
		w.pod(2).Deleted, w.pod(2).Grace = true, time.Second
		w.decide()
		w.wait(settings.TerminationTimeout)
		equal(w, "abandoned", names(w.Decision.Pods.Abandon), "g-2")
		w.Members = w.Members[:2]
		w.create(2)
		w.decide()
		equal(w, "wants room", w.Decision.Usage.Want != nil, false)
	})
}
