// Package upgrade starts gangs under the last release, upgrades to this checkout,
// and sees them to their end. It looks only at what the user docs describe: pods,
// Jobs' conditions, the variables of members, and the record's documented keys.
package upgrade

import (
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// release is the commit whose stored state has to keep working.
const release = "927c9b0"

// pause is how far the clock moves after the upgrade. A window is open by then.
const pause = 3 * time.Hour

func TestMain(m *testing.M) {
	// Only the test ends a member that ignores SIGTERM, however far the clock moves.
	clustertest.Main(m, cluster.Options{Revision: release, FakeClock: true, Flags: []string{"--termination-timeout=24h"}})
}

// The scenarios run side by side, and share one upgrade and then one move of the clock.
func TestUpgrade(t *testing.T) {
	c := clustertest.Shared(t)
	upgrade, advance := newStep(len(scenarios)), newStep(len(scenarios))
	var finished sync.WaitGroup
	for name, scenario := range scenarios {
		s := &scene{upgrade: upgrade.join(), advance: advance.join()}
		// Not t.Parallel, whose limit would count those that wait for a step.
		finished.Go(func() {
			defer s.upgrade.arrive()
			defer s.advance.arrive()
			t.Run(name, func(t *testing.T) {
				s.Scope = clustertest.NewScope(t, c).WithNodes(size)
				scenario(s)
			})
		})
	}
	upgrade.take(func() error { return c.Upgrade(t.Context()) })
	advance.take(func() error {
		c.Muster.Advance(pause)
		return nil
	})
	finished.Wait()
}

// step is a change to the whole cluster. It is taken once every scenario waits for it or has ended.
type step struct {
	missing sync.WaitGroup
	taken   chan struct{}
	err     error
}

func newStep(scenarios int) *step {
	s := &step{taken: make(chan struct{})}
	s.missing.Add(scenarios)
	return s
}

func (s *step) take(change func() error) {
	s.missing.Wait()
	s.err = change()
	close(s.taken)
}

// participant is one scenario's part in a step.
type participant struct {
	step   *step
	arrive func()
}

func (s *step) join() participant { return participant{s, sync.OnceFunc(s.missing.Done)} }

func (p participant) wait() error {
	p.arrive()
	<-p.step.taken
	return p.step.err
}
