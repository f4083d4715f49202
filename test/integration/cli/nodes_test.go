package cli

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func showsNodes(s *clustertest.Scope, patterns ...string) {
	s.T.Helper()
	admin(s).shows([]string{"nodes", "-l", clustertest.PoolLabel + "=" + s.Namespace}, patterns...)
}

func editNode(s *clustertest.Scope, name string, edit func(*metav1.ObjectMeta)) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	s.Patch(node, func() { edit(&node.ObjectMeta) })
}

func runningIn(s *clustertest.Scope, name string, attempt int) *corev1.Pod {
	s.T.Helper()
	return s.WaitMembers(name, 1, func(p *corev1.Pod) bool {
		return clustertest.Running(p) && p.Annotations[gang.AnnotationAttempt] == fmt.Sprint(attempt)
	})[0]
}

func TestANodeThatFailsAGangIsAvoidedByAllButStaysInUse(t *testing.T) {
	s := clustertest.Serial(t).WithNodes(2)
	s.Create(s.Gang("first").GPUs(8).Job(1))
	pod := runningIn(s, "first", 0)
	bad := pod.Spec.NodeName
	for attempt := 1; pod.Spec.NodeName == bad; attempt++ {
		s.Exit(pod, 1)
		pod = runningIn(s, "first", attempt)
	}
	s.Exit(pod, 0)
	s.WaitRecord("first", func(r *gang.Record) error {
		if r.Phase != gang.Succeeded || r.Restarts != 0 {
			return fmt.Errorf("%s with %d restarts, want them given back", r.Phase, r.Restarts)
		}
		return nil
	})
	showsNodes(s, bad+` Ready ········ 8/8 avoided: blame`)

	s.Must(s.Muster.Restart(t.Context()))
	s.Create(s.Gang("second").GPUs(8).Job(1))
	if on := runningIn(s, "second", 0).Spec.NodeName; on == bad {
		t.Errorf("the next gang went to %s too", on)
	}
	s.Create(s.Gang("third").GPUs(8).Job(1))
	s.Equal("the node of a gang that has no other", runningIn(s, "third", 0).Spec.NodeName, bad)
}

func TestGangsLeaveANodeOnlyForAFatalFault(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(2)
	const key = "autopilot.ibm.com/gpuhealth"
	s.Create(s.Gang("llama").GPUs(4).Set("max-restarts", "0").Job(1))
	pod := runningIn(s, "llama", 0)
	sick := pod.Spec.NodeName
	editNode(s, sick, func(m *metav1.ObjectMeta) { m.Labels[key] = "TESTING" })
	showsNodes(s, sick+` Ready AAAAxxxx 0/8 place-nothing: `+key+"=TESTING")
	s.Create(s.Gang("wide").GPUs(4).Job(3))
	s.WaitReason("wide", gang.Queued, "", "1 node left out as unhealthy")
	s.Must(s.Undisturbed(pod)())

	editNode(s, sick, func(m *metav1.ObjectMeta) { m.Labels[key] = "EVICT" })
	s.WaitEvent(gang.ReasonNodeUnhealthy, sick, "EVICT")
	if on := runningIn(s, "llama", 1).Spec.NodeName; on == sick {
		t.Errorf("it came back to %s", on)
	}
	s.Equal("restarts", s.WaitPhase("llama", gang.Running).Restarts, 0)

	editNode(s, sick, func(m *metav1.ObjectMeta) { delete(m.Labels, key) })
	s.WaitRunning("wide", 3)
}

func TestOnlyGangsThatEndInTimeStartBeforeMaintenance(t *testing.T) {
	s := clustertest.Parallel(t)
	due := time.Now().Add(48 * time.Hour).UTC().Format(time.RFC3339)
	names := s.AddNodes(s.Node("due").Edit(func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, gang.AnnotationMaintenance, due) }).Node(),
		s.Node("tainted").Taint("broken").Node())
	s.Create(s.Gang("long").GPUs(4).Set("max-runtime", "4d").Job(1), s.Gang("endless").GPUs(1).Job(1))
	for _, name := range []string{"long", "endless"} {
		s.Equal("the estimate of "+name, s.WaitReason(name, gang.Queued, "", "left out for maintenance").NextStart.IsZero(), true)
	}
	showsNodes(s, `due Ready ········ 8/8 maintenance `+due, `tainted Ready xxxxxxxx 0/8 taint broken`, `^8 of 16 GPUs free, with 1 whole node`)

	s.Create(s.Gang("short").GPUs(4).Set("max-runtime", "1d").Job(1))
	s.WaitRunning("short", 1)
	submitter(s).succeeds("update", "long", "--max-runtime", "1d")
	s.WaitRunning("long", 1)
	s.ExitAll(slices.Concat(s.Members("short"), s.Members("long")), 0)
	s.WaitPhase("long", gang.Succeeded)
	s.Consistently(time.Second, s.NoneBound("endless"))
	editNode(s, names[0], func(m *metav1.ObjectMeta) { delete(m.Annotations, gang.AnnotationMaintenance) })
	s.WaitRunning("endless", 1)
}

func TestNodesShowsWhatIsReserved(t *testing.T) {
	s := clustertest.Serial(t).WithNodes(2)
	s.Create(s.Gang("small").GPUs(8).Set("max-runtime", "1h").Job(1))
	s.WaitRunning("small", 1)
	s.Create(s.Gang("big").GPUs(8).Job(2))
	showsNodes(s, `Ready ~~~~~~~~ 0/8 8 reserved`, `^0 of 16 GPUs free.* 8 more are reserved`)
}
