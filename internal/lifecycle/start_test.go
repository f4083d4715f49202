package lifecycle

import (
	"testing"

	"github.com/muster/muster/internal/gang"
)

func TestBindingsThatWereCutShort(t *testing.T) {
	interrupted := func(t *testing.T, bound int, k keys) *world {
		w := newWorld(t, "Job", 3, k)
		w.assemble(nil)
		w.bind(bound)
		return w
	}
	t.Run("with none written the gang is planned again", func(t *testing.T) {
		w := interrupted(t, 0, nil)
		w.expect(gang.Queued, gang.ReasonBindFailed)
		equal(w, "values", len(w.Record.Values), 0)
		w.launch()
		equal(w, "attempt", w.Record.Attempt, 0)
	})
	t.Run("pods that have gone since may have run, so their attempt is over", func(t *testing.T) {
		w := interrupted(t, 0, nil)
		w.Members = nil
		w.expect(gang.Assembling, gang.ReasonMembersMissing)
		equal(w, "attempt", w.Record.Attempt, 1)
		equal(w, "restarts", w.Record.Restarts, 0)
	})
	t.Run("the rest follow to their recorded nodes", func(t *testing.T) {
		w := interrupted(t, 1, nil)
		w.expect(gang.Starting, gang.ReasonPlaced)
		equal(w, "retained", len(w.Decision.Usage.Retained), 2)
		equal(w, "preferred node", w.Decision.Usage.Want.Assignments[2].Node, "n2")
		w.launch()
		w.expect(gang.Running, gang.ReasonStarted)
	})
	t.Run("a move that changes a published value takes the gang down", func(t *testing.T) {
		w := interrupted(t, 1, keys{"framework": "tensorflow", "address": "node-ip"})
		w.assemble(map[int]string{2: "n0"})
		w.expect(gang.Restarting, gang.ReasonBindFailed, "had to move")
	})
	t.Run("the gang is not partly bound for longer than the limit", func(t *testing.T) {
		w := interrupted(t, 1, nil)
		w.wait(settings.BindTimeout)
		w.expect(gang.Restarting, gang.ReasonBindFailed, "ranks 1-2 could not be bound")
		equal(w, "restarts", w.Record.Restarts, 0)
	})
	t.Run("the limit grows with the gang", func(t *testing.T) {
		w := newWorld(t, "Job", 1025, nil)
		w.assemble(nil)
		w.bind(1)
		w.Plan = nil
		w.wait(2*settings.BindTimeout - 1)
		w.expect(gang.Starting, gang.ReasonPlaced)
		w.wait(1)
		w.expect(gang.Restarting, gang.ReasonBindFailed, "within 2m0s")
	})
}

func TestPodsWaitForTheMastersAddress(t *testing.T) {
	w := newWorld(t, "Job", 2, nil)
	w.assemble(nil)
	w.bind(2)
	w.pod(1).AwaitsValues = true
	w.decide()
	known := len(w.Record.Values)
	equal(w, "woken early", names(w.Decision.Pods.Wake), "")
	w.pod(0).IP = "10.1.0.7"
	w.decide()
	equal(w, "values were added", len(w.Record.Values) > known, true)
	equal(w, "woken", names(w.Decision.Pods.Wake), "g-1")
}

func TestTheCauseOfALateStartIsNamed(t *testing.T) {
	w := newWorld(t, "Job", 2, nil)
	w.assemble(nil)
	w.bind(2)
	w.pod(0).AwaitsValues, w.pod(1).Blocked = true, "ImagePullBackOff"
	w.wait(settings.StartTimeout)
	w.expect(gang.Restarting, gang.ReasonStartTimeout, "pod g-1", "ImagePullBackOff")
}
