package scheduler

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/test/fixture"
)

// cleared has "high" evict "a" from n0, and leaves "b" running on n1.
func (s *scene) cleared(before func()) []*corev1.Pod {
	victim, _ := s.running("a", "n0")
	s.running("b", "n1")
	pods := s.submit("high", 1, 7)
	s.expectPreempted("a", true)
	before()
	s.cache.Remove(victim[0])
	s.decideOn(s.look("a"), lifecycle.Usage{})
	return pods
}

func (s *scene) occupy() {
	pod := fixture.Pod("intruder", 8, "n0")
	pod.Spec.Priority = new(int32(7))
	s.cache.Set(pod)
}

func TestAGangEvictsOnlyOnce(t *testing.T) {
	for name, fail := range map[string]func(*scene) []*corev1.Pod{
		"its room is taken": func(s *scene) []*corev1.Pod { return s.cleared(s.occupy) },
		"kube-scheduler refuses it": func(s *scene) []*corev1.Pod {
			pods := s.cleared(func() {})
			s.failStart(pods)
			s.occupy()
			return pods
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 2, func(s *scene) {
				pods := fail(s)
				time.Sleep(24 * time.Hour)
				s.expectPreempted("b", false)
				o := s.look("high")
				if !strings.Contains(o.Wait.Message, "evicts no more") {
					s.Errorf("it waits with %+v", o.Wait)
				}

				record := &gang.Record{State: gang.State{Run: fixture.Run, Backoff: o.Backoff}}
				s.lead(queue.Pass)
				s.running("b", "n1")
				o = s.Observe(fixture.Key("high"), record)
				s.decideOn(o, wanting(o, pods, 7))
				s.expectPreempted("b", false)

				s.cache.RemoveNode(cache.NodeOf(fixture.Node("n0")))
				s.expectPreempted("b", true)
			})
		})
	}
}

func TestAGangEvictsAgainIfAHigherOneTookItsRoom(t *testing.T) {
	play(t, 2, func(s *scene) {
		s.cleared(func() { s.submit("higher", 1, 8) })
		s.expectPlan("higher", true)
		s.expectPreempted("b", true)
	})
}

func TestAPreemptorThatIsPartlyBoundIsPlannedAgain(t *testing.T) {
	play(t, 2, func(s *scene) {
		victim, _ := s.running("low", "n1")
		pods := s.submit("high", 2, 7)
		s.expectPreempted("low", true)
		s.cache.Remove(victim[0])
		s.decideOn(s.look("low"), lifecycle.Usage{})
		s.expectPlan("high", true)

		// A member that is bound outside the barrier ends the start.
		pods[0] = fixture.Bound(pods[0], 0, "n0")
		s.cache.Set(pods[0])
		o := s.look("high")
		usage := wanting(o, pods, 7)
		usage.Want.Assignments = fixture.Assign(pods, "n0")
		s.decideOn(o, usage)
		if plan := s.look("high").Plan; plan == nil || plan.ID == 1 {
			s.Errorf("the plan is %+v, want a second one", plan)
		}
	})
}
