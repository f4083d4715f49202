package scheduler

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/test/fixture"
)

func TestANominatedNodeIsLeftAloneUntilTheNominationLapses(t *testing.T) {
	play(t, 1, func(s *scene) {
		pod := fixture.Pod("preemptor", 8, "")
		pod.Status.NominatedNodeName = "n0"
		s.cache.Set(pod)
		s.submit("g", 1, 0)
		time.Sleep(nominationLife - time.Second)
		s.expectPlan("g", false)
		time.Sleep(time.Second)
		s.expectPlan("g", true)
	})
}

func TestTheHeadKeepsItsReservation(t *testing.T) {
	for name, disturb := range map[string]func(s *scene, small, head []*corev1.Pod){
		"while a decision has yet to see that a pod is gone": func(s *scene, small, _ []*corev1.Pod) {
			o := s.look("small")
			s.cache.Remove(small[0])
			s.decideOn(o, lifecycle.Usage{})
			time.Sleep(time.Hour)
		},
		"while one of its own pods is made again": func(s *scene, _, head []*corev1.Pod) {
			s.cache.Remove(head[1])
			s.decideOn(s.look("head"), lifecycle.Usage{})
			time.Sleep(queue.Grace - time.Second)
		},
		"while its owner is slow to replace all its pods": func(s *scene, _, head []*corev1.Pod) {
			for _, pod := range head {
				s.cache.Remove(pod)
			}
			s.submit("another", 1, 0)
			o := s.look("head")
			s.decideOn(o, lifecycle.Usage{AwaitsPods: o.Head})
			time.Sleep(time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 2, func(s *scene) {
				small, _ := s.running("small", "n0")
				head := s.submit("head", 2, 0)
				s.submit("later", 1, 0)
				disturb(s, small, head)
				if s.expectPlan("later", false); s.look("later").Backoff.Failures > 0 {
					s.Error("a later gang was planned")
				}
			})
		})
	}
}

func TestAHeadThatStaysIncompleteLetsOthersPass(t *testing.T) {
	play(t, 2, func(s *scene) {
		s.running("small", "n0")
		head := s.submit("head", 2, 0)
		s.submit("later", 1, 0)
		s.cache.Remove(head[1])
		s.decideOn(s.look("head"), lifecycle.Usage{})
		time.Sleep(queue.Grace)
		s.expectPlan("later", true)
	})
}

func TestAHeadThatAwaitsPodsNoLongerLetsOthersPass(t *testing.T) {
	play(t, 1, func(s *scene) {
		running, _ := s.running("running", "n0")
		head := s.submit("head", 1, 0)
		s.submit("later", 1, 0)
		s.cache.Remove(head[0])
		s.decideOn(s.look("head"), lifecycle.Usage{AwaitsPods: true})
		s.cache.Remove(running[0])
		s.decideOn(s.look("running"), lifecycle.Usage{})
		time.Sleep(time.Minute)
		s.expectPlan("later", false)

		s.decideOn(s.look("head"), lifecycle.Usage{})
		time.Sleep(time.Second)
		if s.expectPlan("later", true); s.cache.Has(fixture.Key("head")) {
			s.Error("the head is not forgotten")
		}
	})
}
