package lifecycle

import (
	"testing"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

func TestANewRunWaitsForPodsThatCouldStartWithItsValues(t *testing.T) {
	for name, c := range map[string]struct {
		old   func(*member.Member)
		waits bool
	}{
		"not started":          {func(m *member.Member) { m.Started = false }, true},
		"running":              {func(*member.Member) {}, true},
		"not seen bound":       {func(m *member.Member) { m.Binding, m.Started = member.Binding{Rank: gang.NoIndex}, false }, true},
		"orphaned, unstarted":  {func(m *member.Member) { m.Owner, m.Started = gang.OwnerRef{}, false }, true},
		"orphaned and running": {func(m *member.Member) { m.Owner = gang.OwnerRef{} }, false},
		"terminating":          {func(m *member.Member) { m.Deleted, m.Started = true, false }, false},
		"ended":                {func(m *member.Member) { m.Terminal = true }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := running(t, "Job", 2, nil)
			w.Members = w.Members[1:]
			old := w.pod(1)
			c.old(old)
			delete(w.Owners, w.owner.UID)
			w.newOwner("Job", 1)
			w.create(0)
			w.decide()
			equal(w, "waits", w.Decision.Usage.Want == nil, c.waits)
			equal(w, "deleted at once", names(w.Decision.Pods.Delete), "")
			if !c.waits {
				return
			}
			w.expect(gang.Assembling, gang.ReasonEarlierRun, "pod g-1")
			w.wait(settings.TerminationTimeout)
			equal(w, "deleted in the end", names(w.Decision.Pods.Delete), "g-1")
			old.Deleted = true
			w.launch()
			w.expect(gang.Running, gang.ReasonStarted)
		})
	}
}
