package upgrade

import (
	"fmt"
	"maps"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// size is that of every gang. A scenario has room for exactly one.
const size = 2

// aWhile is how long the new version is given to do what it must not.
const aWhile = 3 * time.Second

// scene is one scenario's namespace and nodes.
type scene struct {
	*clustertest.Scope
	upgrade, advance participant
}

// members describes pods that each fill a node.
func (s *scene) members(name string) cluster.PodBuilder { return s.Gang(name).GPUs(8) }

// stubborn describes members that ignore SIGTERM, which keeps their gang in the middle of a restart.
func (s *scene) stubborn(name string) cluster.PodBuilder {
	return s.members(name).IgnoreSIGTERM(time.Hour)
}

// acrossUpgrade returns under the new version, once that has left alone every pod that ran and started no other.
func (s *scene) acrossUpgrade() {
	s.T.Helper()
	before := s.runningPods()
	s.Must(s.upgrade.wait())
	// A gang that starts shows that the new leader has read what was stored, and runs the queue.
	s.AddNodes(s.Node("canary").GPUs(0).Node())
	s.CreatePods(s.Gang("canary").Pods(1)...)
	s.ExitAll(s.WaitMembers("canary", 1, clustertest.Running), 0)
	s.reaches("canary", record{"phase": "Succeeded"})
	s.Consistently(aWhile, func() error {
		if now := s.runningPods(); !maps.Equal(now, before) {
			return fmt.Errorf("the running pods went from %v to %v", before, now)
		}
		return nil
	})
}

// runningPods describes each pod that runs by all that its process could notice.
func (s *scene) runningPods() map[types.UID]string {
	pods := map[types.UID]string{}
	for _, pod := range clustertest.Where(s.Pods(), clustertest.Running) {
		pods[pod.UID] = fmt.Sprintf("%s on %s with rank %d, generation %d and %d container restarts",
			pod.Name, pod.Spec.NodeName, clustertest.Rank(pod), pod.Generation, pod.Status.ContainerStatuses[0].RestartCount)
	}
	return pods
}

// record holds some keys of a gang's ConfigMap, read as a user's script would read them.
type record map[string]string

func (s *scene) reaches(name string, want record) {
	s.T.Helper()
	s.Eventually(func() error {
		got, err := s.Client.CoreV1().ConfigMaps(s.Namespace).Get(s.T.Context(), "muster-"+name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for key, value := range want {
			if got.Data[key] != value {
				return fmt.Errorf("the record of %s is %v, want %v", name, got.Data, want)
			}
		}
		return nil
	})
}

// runs waits for an attempt to run, checks that its members are wired to each other, and returns them by rank.
func (s *scene) runs(name string, attempt int) []*corev1.Pod {
	s.T.Helper()
	number := strconv.Itoa(attempt)
	pods := s.WaitMembers(name, size, func(p *corev1.Pod) bool {
		return clustertest.Running(p) && p.Annotations["status.muster.dev/attempt"] == number
	})
	s.reaches(name, record{"phase": "Running", "attempt": number})
	for rank, pod := range pods {
		env := s.Env(pod)
		s.Equal("attempt, rank and master of "+pod.Name,
			[]string{env["MUSTER_ATTEMPT"], env["MUSTER_RANK"], env["MUSTER_MASTER_ADDR"]},
			[]string{number, strconv.Itoa(rank), pods[0].Status.PodIP})
	}
	return pods
}

// restarts crashes a member, and returns the members of the next attempt, which belongs to the same run.
func (s *scene) restarts(name string, pods []*corev1.Pod, attempt int) []*corev1.Pod {
	s.T.Helper()
	run := s.Env(pods[0])["MUSTER_RUN"]
	s.Exit(pods[1], 1)
	pods = s.runs(name, attempt)
	s.Equal("the run", s.Env(pods[0])["MUSTER_RUN"], run)
	return pods
}

// beginRestart crashes a member of a stubborn gang, and returns the survivor once it was told to stop.
func (s *scene) beginRestart(name string) *corev1.Pod {
	s.T.Helper()
	pods := s.runs(name, 0)
	s.WaitLogged(pods[0])
	s.Exit(pods[1], 1)
	s.reaches(name, record{"phase": "Restarting"})
	return s.WaitPod(pods[0].Name, func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
}

// completes lets a Job's members succeed.
func (s *scene) completes(name string, pods []*corev1.Pod, restarts int) {
	s.T.Helper()
	s.ExitAll(pods, 0)
	s.reaches(name, record{"phase": "Succeeded", "restarts": strconv.Itoa(restarts)})
	s.Equal("the pods that the Job counts as succeeded", int(s.WaitJob(name, batchv1.JobComplete).Status.Succeeded), size)
}

// fails crashes a member of a gang that may not restart, and waits until its room is free.
func (s *scene) fails(name string, pods []*corev1.Pod) {
	s.T.Helper()
	s.Exit(pods[1], 1)
	s.reaches(name, record{"phase": "Failed", "reason": "MemberFailed"})
	s.WaitMembers(name, 0, clustertest.HoldsRoom)
}
