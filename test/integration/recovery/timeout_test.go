package recovery

import (
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

var timeouts = scenarios{
	"at max-runtime a gang that requeues goes behind those that wait, and then gets a whole turn": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.polite(train).Set("max-runtime", "20m").Set("on-timeout", "requeue").Set("max-restarts", "0").Job(2))
		deadline := func(attempt int) time.Time {
			at, err := time.Parse(time.RFC3339, s.Env(s.running(train, attempt, 2)[1])["MUSTER_DEADLINE"])
			s.Must(err)
			s.Equal("MUSTER_DEADLINE", at, s.record(train).State.Started.Add(20*time.Minute).Truncate(time.Second))
			return at
		}
		first := deadline(0)
		waiting := s.members(rival).StatefulSet(2)
		s.Create(waiting)
		s.reached(rival, 0, gang.Queued, "")
		s.advance(shortest)
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonMaxRuntime), "another turn")
		_, has := s.Env(s.running(rival, 0, 2)[0])["MUSTER_DEADLINE"]
		s.Equal("whether a gang with no limit has a deadline", has, false)
		s.logs("step 0.0\nsaved\n", "--failed")

		s.Delete(waiting)
		s.Must(unless(deadline(1).Sub(first) >= 20*time.Minute, "the second turn is short"))
		s.finish(s.running(train, 1, 2)...)
		s.completed(2)
	},

	"the survivors of a crash get crash-grace, and those of an eviction their own": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.stubborn(train).Set("crash-grace", "1s").Container("istio-proxy", "sh", "-c", "trap '' TERM; exec sleep 3600").Job(2))
		pods := s.running(train, 0, 2)
		s.unwatched(func() { s.crash(pods[1]) })
		// Nobody lets them go, and their grace period is an hour.
		pods = s.running(train, 1, 2)
		s.logs("deaf\n", "--failed")

		s.Evict(pods[0])
		s.reached(train, 2, gang.Restarting, gang.ReasonMemberEvicted)
		s.interrupt()
		for range 3 {
			s.stays(train, 2, gang.Restarting)
		}
		s.Equal("pods that still run", uids(s.past.pods(train, clustertest.HoldsRoom)), uids(pods))
	},
}
