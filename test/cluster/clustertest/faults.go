package clustertest

import (
	"fmt"
	"strings"

	"github.com/muster/muster/test/cluster/faults"
)

// Inject strikes Muster's API requests until the test ends. But for a Lag, only those in the scope's namespace.
func (s *Scope) Inject(rule faults.Rule) *faults.Fault {
	if rule.Lag == 0 {
		rule.Match.Namespace = s.Namespace
	}
	fault := s.Muster.API.Inject(rule)
	s.T.Cleanup(fault.Lift)
	return fault
}

// Hold keeps back the scheduler's calls of a verb for the scope's pods whose names have a prefix.
func (s *Scope) Hold(verb, podPrefix string) *faults.Hold {
	hold := s.Muster.Extender.Hold(func(call faults.Call) bool {
		return call.Verb == verb && call.Namespace == s.Namespace && strings.HasPrefix(call.Pod, podPrefix)
	})
	s.T.Cleanup(hold.Release)
	return hold
}

// WaitHeld waits until n calls were held.
func (s *Scope) WaitHeld(hold *faults.Hold, n int) []faults.Call {
	s.T.Helper()
	s.waitCount("calls were held", n, func() int { return len(hold.Calls()) })
	return hold.Calls()
}

// WaitHits waits until a fault has struck n times.
func (s *Scope) WaitHits(fault *faults.Fault, n int) {
	s.T.Helper()
	s.waitCount("requests were struck", n, fault.Hits)
}

func (s *Scope) waitCount(what string, n int, count func() int) {
	s.T.Helper()
	s.Eventually(func() error {
		if got := count(); got < n {
			return fmt.Errorf("%d %s, want %d", got, what, n)
		}
		return nil
	})
}
