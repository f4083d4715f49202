package queue_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

const clique = "nvidia.com/gpu.clique"

// cliques has domains a, b and so on, with so many nodes each.
func cliques(t *testing.T, sizes ...int) scene {
	s := scene{clustertest.Parallel(t)}
	for i, n := range sizes {
		name := fmt.Sprintf("%c", 'a'+i)
		s.AddNodes(s.Node(name).Label(clique, name).Nodes(n)...)
	}
	return s
}

func (s scene) inPairs(name string) cluster.PodBuilder {
	return s.Gang(name).GPUs(8).Set("segment", "2:"+clique)
}

// cliquesOf has a letter for each rank.
func (s scene) cliquesOf(pods []*corev1.Pod) (letters string) {
	for _, pod := range pods {
		letters += strings.TrimPrefix(pod.Spec.NodeName, s.NodeName(""))[:1]
	}
	return letters
}

func TestAReservationIsForWholeSegments(t *testing.T) {
	s := cliques(t, 2, 2, 1)
	s.Create(s.Gang("small").GPUs(8).Select(clique, "a").Set("max-runtime", "1h").Job(1))
	small := s.WaitRunning("small", 1)
	s.Create(s.inPairs("large").Job(4))
	s.WaitRecord("large", func(r *gang.Record) error {
		if r.Phase != gang.Queued || !strings.Contains(r.Message, "each segment in one "+clique) {
			return fmt.Errorf("it does not name %s", clique)
		}
		return nil
	})

	// Only the node that no segment can use is free for others.
	s.Create(s.Gang("first").GPUs(8).Job(1))
	s.Equal("the clique of the backfilled gang", s.cliquesOf(s.WaitRunning("first", 1)), "c")
	s.Create(s.Gang("second").GPUs(8).Job(1))
	s.WaitPhase("second", gang.Queued)
	s.Consistently(aWhile, s.NoneBound("second"))

	s.ExitAll(small, 0)
	if got := s.cliquesOf(s.WaitRunning("large", 4)); got != "aabb" && got != "bbaa" {
		t.Errorf("the ranks are in the cliques %s", got)
	}
}

func TestPreemptionClearsWholeSegments(t *testing.T) {
	s := cliques(t, 2, 1, 1)
	// Evicting this one costs least, and frees a third node but no pair.
	s.Create(s.Gang("useless").GPUs(8).Select(clique, "b").Job(1), s.Gang("victim").GPUs(8).Select(clique, "a").Priority(s.PriorityClass(10)).Job(1))
	useless := s.WaitRunning("useless", 1)
	s.WaitRunning("victim", 1)
	s.Create(s.inPairs("urgent").Priority(s.PriorityClass(1000)).Job(2))
	s.Equal("the preemptor's cliques", s.cliquesOf(s.WaitRunning("urgent", 2)), "aa")
	s.Must(s.Undisturbed(useless...)())
}
