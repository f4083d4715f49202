package binder_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/test/fixture"
)

// playEarly starts with a plan for two pods, of which none has joined.
func playEarly(t *testing.T, test func(*scene)) {
	play(t, 2, func(plan *binder.Plan) {
		plan.Typical = member.Of(fixture.Gateless("g", 2)[0], gang.Defaults{})
		for rank := range plan.Members {
			plan.Members[rank].Pod = place.LatePod(rank)
		}
	}, func(s *scene) {
		s.pods = fixture.Gateless("g", 2)
		test(s)
	})
}

func (s *scene) join(pod *corev1.Pod) (last bool) {
	s.cache.Set(pod)
	return s.Join(s.cache.Pod(pod.UID).Member)
}

func TestAnEarlyStartBindsOnlyOnceItIsComplete(t *testing.T) {
	playEarly(t, func(s *scene) {
		// Rank 1 comes first, and takes the first place.
		if s.join(s.pods[1]) || !s.join(s.pods[0]) {
			s.Fatal("the second pod is the last")
		}
		second, first := s.call(s.Context(), 1, "n0"), s.call(s.Context(), 0, "n1")
		s.open()
		if s.expectState(binder.Filtering); len(s.api.written)+len(s.TakeUngates()) > 0 {
			s.Fatalf("written: %v", s.api.written)
		}
		s.Complete(fixture.Assign(s.pods))
		s.expectState(binder.Assembled)
		s.open()
		if err := errors.Join(first(), second()); err != nil || !slices.Equal(s.api.written, []string{"g-0 n1 0", "g-1 n0 1"}) {
			s.Errorf("written: %v, %v", s.api.written, err)
		}
	})
}

func TestAnEarlyStartEnds(t *testing.T) {
	for name, cause := range map[string]func(*scene){
		"when no pod comes": func(s *scene) { s.pass(2 * time.Second) },
		"at a pod that is unlike the first": func(s *scene) {
			s.pods[1].Spec.NodeSelector = map[string]string{"a": "b"}
			s.join(s.pods[1])
		},
		"at one pod too many": func(s *scene) {
			extra := s.pods[1].DeepCopy()
			extra.UID = "extra"
			s.join(s.pods[1])
			s.join(extra)
		},
	} {
		t.Run(name, func(t *testing.T) {
			playEarly(t, func(s *scene) {
				s.join(s.pods[0])
				call := s.arrive(0)
				cause(s)
				if s.expectState(binder.Aborted); errors.Is(call(), errWaits) {
					s.Error("kube-scheduler still holds the room")
				}
			})
		})
	}
}

func TestAnEarlyStartWritesOnlyToPodsThatNeedIt(t *testing.T) {
	playEarly(t, func(s *scene) {
		due := func() (names []string) {
			for _, u := range s.TakeUngates() {
				names = append(names, u.Name)
			}
			return names
		}
		s.join(s.pods[0])
		s.join(fixture.Gang("g", 2)[1])
		if got := due(); got != nil {
			s.Errorf("before the gang is complete: %v", got)
		}
		s.Complete(fixture.Assign(s.pods))
		if got := due(); !slices.Equal(got, []string{"g-1"}) {
			s.Errorf("for the gate: %v", got)
		}
		// The filter had been asked before there was a plan.
		if s.refuse(0, "not planned by Muster"); !s.Owes(s.cache.Pod("g-0").Member) || !slices.Equal(due(), []string{"g-0"}) {
			s.Error("a pod that was refused is not woken")
		}
	})
}
