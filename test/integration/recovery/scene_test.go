package recovery

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/simnode"
)

// The gang that a scenario is about, and one that competes with it.
const (
	train = "train"
	rival = "rival"
)

// moment is how long Muster is given to do what it must not.
const moment = time.Second

// nodes adds n nodes, with room for one member each.
func (s *scene) nodes(prefix string, n int) []string {
	s.T.Helper()
	return s.AddNodes(s.Node(prefix).Nodes(n)...)
}

// members describes pods that each fill a node.
func (s *scene) members(name string) cluster.PodBuilder { return s.Gang(name).GPUs(8) }

// stubborn describes members that ignore SIGTERM, so that a gang which is being
// taken down stays in the middle of it until the scenario calls letGo.
func (s *scene) stubborn(name string) cluster.PodBuilder {
	return s.members(name).IgnoreSIGTERM(time.Hour)
}

// running waits until an attempt runs with n pods, checks their wiring, and returns them by rank.
func (s *scene) running(name string, attempt, n int) (pods []*corev1.Pod) {
	s.T.Helper()
	s.Eventually(func() error {
		pods = s.past.pods(name, func(p *corev1.Pod) bool {
			return clustertest.Running(p) && p.Status.ContainerStatuses[0].Ready && p.Annotations[gang.AnnotationAttempt] == strconv.Itoa(attempt)
		})
		r, err := s.latest(name)
		if err == nil && (len(pods) != n || r.Phase != gang.Running || r.Attempt != attempt || r.Reason == gang.ReasonReplacing) {
			err = fmt.Errorf("want %d pods running in attempt %d, got %d; %s", n, attempt, len(pods), summary(r))
		}
		return err
	})
	for _, pod := range pods {
		env := s.Env(pod)
		s.Equal("attempt, rank and master of "+pod.Name,
			[]string{env["MUSTER_ATTEMPT"], env["MUSTER_RANK"], env["MUSTER_MASTER_ADDR"]},
			[]string{strconv.Itoa(attempt), pod.Annotations[gang.AnnotationRank], pods[0].Status.PodIP})
		if len(pod.Spec.Containers[0].Command) > 0 {
			s.WaitLogged(pod)
		}
	}
	return pods
}

func (s *scene) latest(name string) (*gang.Record, error) {
	versions := s.past.versions(name)
	if len(versions) == 0 {
		return nil, errors.New(name + " has no record")
	}
	return versions[len(versions)-1], nil
}

// record is the present one, read from the API.
func (s *scene) record(name string) *gang.Record {
	s.T.Helper()
	r, err := s.Record(name)
	s.Must(err)
	return r
}

// reached waits until a gang is, or ever was, in a phase in an attempt, for a reason unless that is empty.
func (s *scene) reached(name string, attempt int, phase gang.Phase, reason gang.Reason) (found *gang.Record) {
	s.T.Helper()
	s.Eventually(func() error {
		var story []string
		for _, found = range s.past.versions(name) {
			if found.Attempt == attempt && found.Phase == phase && (reason == "" || found.Reason == reason) {
				return nil
			}
			story = append(story, summary(found))
		}
		return fmt.Errorf("%s was never %s %s in attempt %d, only:\n%s", name, phase, reason, attempt, strings.Join(slices.Compact(story), "\n"))
	})
	return found
}

// stays checks that a gang remains in a phase and an attempt.
func (s *scene) stays(name string, attempt int, phase gang.Phase) {
	s.T.Helper()
	s.Consistently(moment, func() error {
		r, err := s.latest(name)
		if err != nil {
			return err
		}
		return unless(r.Phase == phase && r.Attempt == attempt, "want %s to stay %s in attempt %d; %s", name, phase, attempt, summary(r))
	})
}

// neverStarted checks that a gang has not been given room at any time.
func (s *scene) neverStarted(name string) {
	s.T.Helper()
	if slices.ContainsFunc(s.past.versions(name), func(r *gang.Record) bool { return r.Phase.Active() }) {
		s.T.Fatalf("%s was started", name)
	}
}

// released waits until no pod of a gang holds room.
func (s *scene) released(name string) {
	s.T.Helper()
	s.Eventually(func() error {
		held := s.past.pods(name, clustertest.HoldsRoom)
		return unless(len(held) == 0, "%d pods of %s hold room", len(held), name)
	})
}

// queueRival adds a gang of n that waits for room.
func (s *scene) queueRival(n int) {
	s.T.Helper()
	s.Create(s.members(rival).StatefulSet(n))
	s.reached(rival, 0, gang.Queued, "")
}

func (s *scene) spent(restarts int) {
	s.T.Helper()
	s.Equal("restarts spent", s.record(train).Restarts, restarts)
}

func (s *scene) crash(pods ...*corev1.Pod)  { s.exit(1, pods...) }
func (s *scene) finish(pods ...*corev1.Pod) { s.exit(0, pods...) }

func (s *scene) exit(code int, pods ...*corev1.Pod) { s.exitIn(cluster.MainContainer, code, pods...) }

// exitIn ends a container of some pods, and waits until the API shows it.
func (s *scene) exitIn(container string, code int, pods ...*corev1.Pod) {
	s.T.Helper()
	statusIn := func(p *corev1.Pod) corev1.ContainerStatus {
		all := p.Status.ContainerStatuses
		return all[slices.IndexFunc(all, func(c corev1.ContainerStatus) bool { return c.Name == container })]
	}
	for _, pod := range pods {
		// Muster may have stopped the last pod already, for the sake of the first.
		if err := s.Kubelet.Exit(pod, container, code); code == 0 || pod == pods[0] {
			s.Must(err)
		}
	}
	for _, pod := range pods {
		s.Eventually(func() error {
			unharmed := s.past.pods(pod.Annotations[gang.AnnotationGang], func(p *corev1.Pod) bool {
				return p.UID == pod.UID && statusIn(p).State.Running != nil && statusIn(p).RestartCount == statusIn(pod).RestartCount
			})
			return unless(len(unharmed) == 0, "%s still runs", pod.Name)
		})
	}
}

// letGo ends stubborn pods with an error. A kubelet that has yet to hear of a deletion starts the container again.
func (s *scene) letGo(pods ...*corev1.Pod) {
	s.T.Helper()
	s.Eventually(func() error {
		left := s.past.pods(train, func(p *corev1.Pod) bool { return clustertest.HoldsRoom(p) && slices.Contains(uids(pods), p.UID) })
		for _, pod := range left {
			_ = s.Kubelet.Exit(pod, "", 1) // It may have stopped already.
		}
		return unless(len(left) == 0, "%d pods have not stopped", len(left))
	})
}

func (s *scene) cordon(name string) {
	s.T.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	s.Patch(node, func() { node.Spec.Unschedulable = true })
}

func (s *scene) setHealth(node string, health simnode.Health) {
	s.T.Helper()
	s.Must(s.Kubelet.SetHealth(s.T.Context(), node, health))
}

func (s *scene) limitPods(n int64) { s.limit(corev1.ResourcePods, n) }

// limit puts a quota on the namespace's pods, and waits until it is enforced. It must be used up already.
func (s *scene) limit(name corev1.ResourceName, n int64) {
	s.T.Helper()
	s.Create(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: *resource.NewQuantity(n, resource.DecimalSI)}},
	})
	s.Eventually(func() error {
		err := s.Objects.Create(s.T.Context(), s.Pod("probe").Pod(), client.DryRunAll)
		return unless(err != nil && strings.Contains(err.Error(), "exceeded quota"), "the quota is not enforced: %v", err)
	})
}

// refusePods keeps any more pods from being created in the namespace.
func (s *scene) refusePods() {
	s.T.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Patch(namespace, func() {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, "pod-security.kubernetes.io/enforce", "restricted")
	})
	s.Eventually(func() error {
		return unless(s.Objects.Create(s.T.Context(), s.Pod("probe").Pod(), client.DryRunAll) != nil, "pods are still admitted")
	})
}

func (s *scene) says(r *gang.Record, parts ...string) {
	s.T.Helper()
	for _, part := range parts {
		if !strings.Contains(r.Message, part) {
			s.T.Fatalf("want %q in the message; %s", part, summary(r))
		}
	}
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func summary(r *gang.Record) string {
	return fmt.Sprintf("attempt %d is %s (%s: %s)", r.Attempt, r.Phase, r.Reason, r.Message)
}

func hosts(pods []*corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Spec.NodeName)
	}
	return names
}

func uids(pods []*corev1.Pod) (ids []types.UID) {
	for _, pod := range pods {
		ids = append(ids, pod.UID)
	}
	return ids
}

// spare is the node that none of the pods is on.
func spare(nodes []string, pods []*corev1.Pod) string {
	return nodes[slices.IndexFunc(nodes, func(node string) bool { return !slices.Contains(hosts(pods), node) })]
}

// waitForNewPods waits until exactly n members have no node.
func (s *scene) waitForNewPods(n int) {
	s.T.Helper()
	s.WaitMembers(train, n, func(p *corev1.Pod) bool { return !clustertest.Bound(p) })
}
