package lifecycle

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/gang"
)

func TestAPodThatCannotBeEvictedIsNeverDeleted(t *testing.T) {
	for name, tc := range map[string]struct {
		kind     string
		finished bool
		phase    gang.Phase
	}{
		"a Job":                      {"Job", false, gang.Restarting},
		"a StatefulSet":              {"StatefulSet", false, gang.Restarting},
		"bare pods":                  {"", false, gang.Failed},
		"a Job with a finished rank": {"Job", true, gang.Restarting},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, tc.kind, 3, keys{"size": "3"})
			if tc.finished {
				w.finish(2)
			}
			w.Preemption = &Preemption{Priority: 7}
			w.expect(tc.phase, gang.ReasonPreempted, "a gang of priority 7")
			equal(w, "released", w.Decision.Usage.Released.Equal(w.Now), true)
			w.Preemption, w.pod(0).Deleted, w.pod(2).Deleted = nil, true, true

			w.wait(evictionPatience)
			w.wait(10 * settings.TerminationTimeout)
			w.expect(tc.phase, gang.ReasonPreempted)
			equal(w, "remarks", strings.Count(w.Record.Message, "PodDisruptionBudget"), 1)
			equal(w, "evicted", names(w.Decision.Pods.Evict), "g-1")
			equal(w, "deleted", names(w.Decision.Pods.Delete), "")
			equal(w, "Jobs that are made to delete it", len(w.Decision.Jobs.Suspend)+len(w.Decision.Jobs.Conclude), 0)

			w.pod(1).Deleted = true
			w.decide()
			equal(w, "remarks at the end", strings.Count(w.Record.Message, "PodDisruptionBudget"), 0)
		})
	}
}

func TestAFinishedRankIsNotSpare(t *testing.T) {
	w := running(t, "Job", 4, keys{"min-size": "2"})
	w.finish(3)
	w.decide()
	equal(w, "spare", w.Decision.Usage.Spare, 1)
}
