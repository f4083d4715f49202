package cache_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/test/fixture"
)

var key = fixture.Key("g")

// scene is a leader's cache with three nodes, and a gang of two that waits.
type scene struct {
	*testing.T
	fixture.Cache
	pods []*corev1.Pod
	last cache.Change
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t, Cache: fixture.New(3), pods: fixture.Gang("g", 2)}
	s.Subscribe(func(change cache.Change) { s.last = change })
	s.Set(s.pods...)
	return s
}

func (s *scene) assume(nodes ...string) bool {
	return s.Assume(key, fixture.Assign(s.pods, nodes...), nil)
}

// run binds the gang to n0 and n1.
func (s *scene) run() *lifecycle.Usage {
	usage := &lifecycle.Usage{Run: fixture.Run, Holds: true, Assigned: fixture.Assign(s.pods, "n0", "n1")}
	s.SetUsage(s.Observe(key, nil), usage)
	for rank, a := range usage.Assigned {
		s.pods[rank] = fixture.Bound(s.pods[rank], rank, a.Node)
	}
	s.Set(s.pods...)
	return usage
}

func (s *scene) free(d place.Demand) []string {
	cluster := s.Snapshot().Cluster
	return slices.DeleteFunc([]string{"n0", "n1", "n2"}, func(node string) bool { return !cluster.HasRoom(node, d) })
}

func (s *scene) expect(when string, held int, free ...string) {
	s.Helper()
	if got := s.free(place.DemandOf(fixture.Pod("p", 8, ""))); !slices.Equal(got, free) || s.Held() != held {
		s.Errorf("%s: %v are free and %d assignments held, want %v and %d", when, got, s.Held(), free, held)
	}
}

func TestRoomIsCountedOnceAllTheWay(t *testing.T) {
	s := newScene(t)
	s.assume("n0", "n1")
	s.expect("assumed", 2, "n2")
	usage := s.run()
	s.expect("bound", 0, "n2")

	stale := s.Observe(key, nil)
	s.Remove(s.pods[0])
	s.expect("a pod has gone", 1, "n2")
	if current, _ := s.SetUsage(stale, usage); current {
		t.Error("a decision that had not seen the pod go is taken for current")
	}
	s.expect("after that decision", 1, "n2")

	fresh := s.Observe(key, nil)
	if len(fresh.Members) != 2 || !fresh.Members[0].Gone {
		t.Errorf("the next decision does not see the pod that went: %+v", fresh.Members)
	}
	if _, changed := s.SetUsage(fresh, usage); !changed || len(s.Observe(key, nil).Members) != 1 {
		t.Error("freed room was not reported, or the pod that went is shown again")
	}
	s.expect("given up", 0, "n0", "n2")
	if s.Remove(s.pods[1]); !s.Has(key) {
		t.Error("a gang that retains room is forgotten")
	}
	if s.SetUsage(s.Observe(key, nil), &lifecycle.Usage{}); s.Has(key) {
		t.Error("a gang with nothing left is remembered")
	}
	s.expect("at the end", 0, "n0", "n1", "n2")
}

func TestRetainedRoomKeepsItsHostPorts(t *testing.T) {
	s := newScene(t)
	ports := []corev1.ContainerPort{{HostPort: 20000}}
	s.pods[0].Spec.Containers[0].Ports = ports
	usage := s.run()
	s.Remove(s.pods[0])
	rival := place.Demand{Ports: place.DemandOf(s.pods[0]).Ports}
	if slices.Contains(s.free(rival), "n0") {
		t.Error("the port was freed with the pod")
	}
	s.Unsubscribe()
	s.Subscribe(func(cache.Change) {})
	usage.Retained = usage.Assigned[:1]
	if s.SetUsage(s.Observe(key, nil), usage); slices.Contains(s.free(rival), "n0") {
		t.Error("a new leader does not retain the port")
	}
}

func TestANewLeaderGuardsRoomBeforeItsFirstDecision(t *testing.T) {
	s := newScene(t)
	s.run()
	s.Unsubscribe()
	s.Subscribe(func(cache.Change) {})
	s.Remove(s.pods[0])
	s.Inspect(func(nodes cache.Nodes) {
		if !nodes.Held("n0", 0) {
			t.Error("an unlabelled pod may take the room of a member that has just gone")
		}
	})
}

func TestAssumeIsAllOrNothing(t *testing.T) {
	for name, spoil := range map[string]func(*scene){
		"a node was taken":  func(s *scene) { s.Set(fixture.Pod("other", 1, "n1")) },
		"a node is gone":    func(s *scene) { s.RemoveNode(cache.NodeOf(fixture.Node("n1"))) },
		"a pod was deleted": func(s *scene) { s.Remove(s.pods[1]) },
		"a pod was bound":   func(s *scene) { s.Set(fixture.Bound(s.pods[1], 1, "n2")) },
		"the term is over":  func(s *scene) { s.Unsubscribe() },
	} {
		s := newScene(t)
		if spoil(s); s.assume("n0", "n1") || s.Held() != 0 || len(s.Holding("n0")) > 0 {
			t.Errorf("%s: %d assignments are held", name, s.Held())
		}
	}
}

func TestAssumeReplacesWhatWasHeld(t *testing.T) {
	s := newScene(t)
	retained := fixture.Assign(s.pods, "n0", "n1")
	s.SetUsage(s.Observe(key, nil), &lifecycle.Usage{Retained: retained})
	if s.Assume(key, fixture.Assign(s.pods, "n0", "nowhere"), retained) {
		t.Fatal("assumed on a node that does not exist")
	}
	s.expect("after a plan that failed", 2, "n2")
	s.Assume(key, fixture.Assign(s.pods, "n2", "n1"), retained)
	s.expect("in place of retained room", 2, "n0")
	if !s.assume("n1", "n2") {
		t.Error("two members cannot change places")
	}
	s.Forget(key)
	s.expect("forgotten", 0, "n0", "n1", "n2")
}

func TestChangesSayWhatToLookAt(t *testing.T) {
	notReady := fixture.Node("n0")
	notReady.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, LastTransitionTime: fixture.Pod("p", 0, "").CreationTimestamp}}
	for name, c := range map[string]struct {
		do   func(*scene)
		want cache.Change
	}{
		"another pod lands on assumed room": {
			func(s *scene) { s.assume("n0", "n1"); s.Set(fixture.Pod("p", 1, "n0")) }, cache.Change{Settled: "p", Recheck: "n0", Room: true},
		},
		"another pod lands elsewhere": {func(s *scene) { s.Set(fixture.Pod("p", 1, "n2")) }, cache.Change{Settled: "p", Room: true}},
		"another pod waits":           {func(s *scene) { s.Set(fixture.Pod("p", 1, "")) }, cache.Change{}},
		"a node reports nothing new":  {func(s *scene) { s.SetNode(cache.NodeOf(fixture.Node("n0"))) }, cache.Change{}},
		"a member's node fails":       {func(s *scene) { s.run(); s.SetNode(cache.NodeOf(notReady)) }, cache.Change{Gangs: []gang.Key{key}}},
	} {
		s := newScene(t)
		c.do(s)
		if diff := cmp.Diff(c.want, s.last); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAMemberThatLosesItsLabelStillTakesRoom(t *testing.T) {
	s := newScene(t)
	s.run()
	s.pods[0].Labels = nil
	s.Set(s.pods[0])
	s.SetUsage(s.Observe(key, nil), &lifecycle.Usage{})
	s.expect("unlabelled", 0, "n2")
	s.Remove(s.pods[0])
	s.expect("gone", 0, "n0", "n2")
}

func TestASolverRunsWithTheCacheUnlocked(t *testing.T) {
	s := newScene(t)
	whole := place.DemandOf(s.pods[0])
	s.WithCluster(func(cluster *place.Cluster) {
		s.Set(fixture.Pod("p", 1, "n0"))
		if cluster.Add("n1", whole); !cluster.HasRoom("n0", whole) {
			t.Error("the copy changed under the solver")
		}
	})
	s.WithCluster(func(cluster *place.Cluster) {
		if cluster.HasRoom("n0", whole) || !cluster.HasRoom("n1", whole) {
			t.Error("the next copy is not the cache's")
		}
	})
}
