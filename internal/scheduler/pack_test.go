package scheduler

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/test/fixture"
)

func TestAShortlistKeepsEveryNodeInUse(t *testing.T) {
	play(t, 1000, func(s *scene) {
		var all, used []string
		for i := range 1000 {
			if all = append(all, fmt.Sprint("n", i)); i%100 == 0 {
				used = append(used, all[i])
				s.cache.Set(fixture.Pod(all[i], 1, all[i]))
			}
		}
		pod := fixture.Pod("p", 1, "")
		list := s.Shortlist(pod, slices.Clone(all))
		if len(list) != len(used)+binder.SampleSize || slices.ContainsFunc(used, func(node string) bool { return !slices.Contains(list, node) }) {
			s.Errorf("%d nodes: %v", len(list), list)
		}
		if !slices.Equal(s.Shortlist(pod, slices.Clone(all)), list) {
			s.Error("the next pod gets other nodes")
		}
		rest := slices.DeleteFunc(slices.Clone(all), func(node string) bool { return slices.Contains(list, node) })
		if next := s.Shortlist(pod, rest); len(next) != binder.SampleSize {
			s.Errorf("once those are full, there are %d others", len(next))
		}
		pod.Spec.Affinity = &corev1.Affinity{}
		if len(s.Shortlist(pod, all))+len(s.Shortlist(fixture.Pod("cpu", 0, ""), all)) != 2*len(all) {
			s.Error("a pod with preferences, or without GPUs, loses nodes")
		}
	})
}
