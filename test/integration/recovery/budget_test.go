package recovery

import (
	"time"

	"github.com/muster/muster/internal/gang"
)

var budgets = scenarios{
	"the delay doubles and starts afresh after a long run": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).StatefulSet(2))
		pods := s.running(train, 0, 2)
		for i, delay := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, time.Second} {
			if i == 3 {
				s.advance(20 * time.Minute)
			}
			s.unwatched(func() { s.crash(pods[i%2]) })
			state := s.reached(train, i+1, gang.Restarting, gang.ReasonMemberFailed).State
			s.Equal("delay", state.RetryAt.Sub(state.Since), delay)
			if early := state.RetryAt.Sub(s.reached(train, i+1, gang.Starting, "").State.Since); early > 0 {
				s.T.Fatalf("attempt %d started %s before its delay was over", i+1, early)
			}
			pods = s.running(train, i+1, 2)
		}
		s.spent(4)
	},

	"max-restarts bounds the restarts of a service": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Set("max-restarts", "1").StatefulSet(2))
		s.crash(s.running(train, 0, 2)[0])
		pods := s.running(train, 1, 2)
		s.unwatched(func() { s.crash(pods[1]) })
		s.says(s.reached(train, 1, gang.Failed, gang.ReasonMemberFailed), "spent", pods[1].Name)
		s.released(train)
		s.interrupt()
		s.stays(train, 1, gang.Failed)
	},

	"faults of the infrastructure need no budget": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.stubborn(train).Set("max-restarts", "0").StatefulSet(2))
		for attempt := range 2 {
			pods := s.running(train, attempt, 2)
			s.unwatched(func() { s.Evict(pods[attempt]) })
			s.reached(train, attempt+1, gang.Restarting, gang.ReasonMemberEvicted)
			s.letGo(pods...)
		}
		s.crash(s.running(train, 2, 2)[0])
		s.reached(train, 2, gang.Failed, gang.ReasonMemberFailed)
		s.spent(0)
	},

	"a host that keeps failing the gang is avoided": func(s *scene) {
		nodes := s.nodes("n", 3)
		s.Create(s.members(train).StatefulSet(2))
		first := s.running(train, 0, 2)
		s.crash(first[1])
		second := s.running(train, 1, 2)
		s.Equal("hosts after one failure", hosts(second), hosts(first))
		s.unwatched(func() { s.crash(second[1]) })
		s.Equal("hosts after two", hosts(s.running(train, 2, 2)), []string{first[0].Spec.NodeName, spare(nodes, first)})
	},

	"max-runtime counts across a restart": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Set("max-runtime", "80m").StatefulSet(2))
		pods := s.running(train, 0, 2)
		s.advance(40 * time.Minute)
		s.crash(pods[1])
		s.running(train, 1, 2)
		s.advance(40 * time.Minute)
		s.reached(train, 1, gang.Failed, gang.ReasonMaxRuntime)
		s.released(train)
	},
}
