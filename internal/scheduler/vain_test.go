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
