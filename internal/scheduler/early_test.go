package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/volumes"
	"github.com/muster/muster/test/fixture"
)

// begin has the first pod of a gang come without a gate.
func (s *scene) begin(name string, size int, priority int32) []*corev1.Pod {
	pods := fixture.Gateless(name, size)
	s.cache.Set(pods[0])
	o := s.look(name)
	s.decideOn(o, lifecycle.Usage{Priority: priority, Want: lifecycle.EarlyWant(o.Members[0], size)})
	return pods
}

func TestAnEarlyPlanIsThatOfTheCompleteGang(t *testing.T) {
	play(t, 2, func(s *scene) {
		pods := s.begin("g", 2, 0)
		early := s.look("g").Plan
		s.cache.Set(pods[1])
		if _, ok := s.FilterMember(fixture.Key("g"), "g-1", binder.Offer{Nodes: []string{"n0", "n1"}, Untried: true}); !ok {
			s.Error("the second pod has to wait for a decision")
		}
		o := s.look("g")
		s.decideOn(o, wanting(o, pods, 0))
		time.Sleep(timeout / 2)
		if plan := s.look("g").Plan; plan == nil || plan.ID != early.ID {
			s.Errorf("the plan %+v became %+v", early, plan)
		}
	})
}

func TestAnEarlyPlanGivesWayAtOnceAndForGood(t *testing.T) {
	play(t, 3, func(s *scene) {
		s.cache.Set(fixture.Pod("victim", 8, "n2"))
		s.begin("early", 2, 100)
		s.expectPlan("early", true)
		began := time.Now()
		s.submit("whole", 1, 1)
		s.expectPlan("whole", true)
		s.begin("early", 2, 100)
		if s.expectPlan("early", false); len(s.evicted) > 0 || time.Since(began) > 0 || s.look("early").Backoff.Failures > 0 {
			s.Errorf("evicted %v after %s, with the back-off %+v", s.evicted, time.Since(began), s.look("early").Backoff)
		}
	})
}

func TestAnEarlyWantNeitherEvictsNorReserves(t *testing.T) {
	play(t, 2, func(s *scene) {
		s.cache.Set(fixture.Pod("victim", 8, "n0"))
		s.begin("g", 2, 100)
		if s.expectPlan("g", false); len(s.evicted) > 0 || s.refuses("n1") || s.look("g").Wait != nil {
			s.Errorf("evicted %v, and waits with %+v", s.evicted, s.look("g").Wait)
		}
	})
}

func TestAWaitingGangThatLosesAPodToAnEarlyWantWaitsNoMore(t *testing.T) {
	play(t, 1, func(s *scene) {
		s.cache.Set(fixture.Pod("other", 8, "n0"))
		pods := fixture.Gateless("g", 2)
		s.cache.Set(pods...)
		o := s.look("g")
		s.decideOn(o, wanting(o, pods, 0))
		if s.look("g").Wait == nil {
			s.Fatal("it does not wait")
		}
		s.begin("g", 2, 0)
		if waiter := s.Stats().OldestWaiter; !waiter.IsZero() || s.look("g").Wait != nil {
			s.Errorf("it still waits, since %s", waiter)
		}
	})
}

func TestTheFilterWaitsForAPlanButNotForLong(t *testing.T) {
	play(t, 1, func(s *scene) {
		offer := binder.Offer{Nodes: []string{"n0"}, Untried: true}
		time.AfterFunc(planWait/2, func() {
			pods := fixture.Gateless("g", 1)
			s.cache.Set(pods...)
			o := s.Observe(fixture.Key("g"), nil)
			s.Update(o, wanting(o, pods, 0), volumes.Needs{})
		})
		if _, ok := s.FilterMember(fixture.Key("g"), "g-0", offer); !ok {
			s.Error("a pod that kube-scheduler saw first is refused")
		}
		began := time.Now()
		for i := range 100 {
			s.FilterMember(fixture.Key(fmt.Sprint("unknown", i)), "pod", offer)
		}
		if waited := time.Since(began); waited != planWait {
			s.Errorf("pods that never came held up kube-scheduler for %s", waited)
		}
	})
}

func TestAForecastPromisesRoomOnce(t *testing.T) {
	play(t, 3, func(s *scene) {
		f := NewForecast(s.config)
		fits := func(name string, size int, dryRun bool) bool {
			return f.Fits(member.Of(fixture.Gateless(name, size)[0], gang.Defaults{}), size, volumes.Needs{}, dryRun)
		}
		got := []bool{fits("dry", 3, true), fits("a", 2, false), fits("b", 2, false)}
		// Its room is now in the cache, and must not count twice.
		s.begin("a", 2, 0)
		if got = append(got, fits("c", 1, false), fits("d", 1, false)); !slices.Equal(got, []bool{true, true, false, true, false}) {
			s.Errorf("got %v", got)
		}
		if time.Sleep(2 * forecastLife); !fits("e", 3, false) {
			s.Error("gangs that never came keep their room")
		}
	})
}
