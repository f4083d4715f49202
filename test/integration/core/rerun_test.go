package core

import (
	"errors"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	ct "github.com/muster/muster/test/cluster/clustertest"
)

func TestDeletingAJobAndApplyingItAgain(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*ct.Scope, []*corev1.Pod){
		"while it runs": func(*ct.Scope, []*corev1.Pod) {},
		"after success": func(s *ct.Scope, pods []*corev1.Pod) { s.ExitAll(pods, 0); s.WaitJob("train", batchv1.JobComplete) },
		"after failure": func(s *ct.Scope, pods []*corev1.Pod) { s.Exit(pods[0], 1); s.WaitJob("train", batchv1.JobFailed) },
	} {
		t.Run(name, func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(4)
			// The old pods take two seconds to go, so they are still there when the new ones come.
			members := s.Gang("train").GPUs(4).IgnoreSIGTERM(2 * time.Second)
			job := members.Job(2, noRetries)
			s.Create(job)
			end(s, s.WaitRunning("train", 2))
			s.Delete(job)
			s.Create(members.Job(3, noRetries))

			again := s.WaitRunning("train", 3)
			checkWiring(s, again)
			if record := s.WaitPhase("train", gang.Running); record.Attempt != 0 || record.Size != 3 || record.Failure != nil {
				t.Errorf("the record carries the old run: %+v", record)
			}
			s.WaitMembers("train", 3, ct.Exists)
			s.ExitAll(again, 0)
			s.WaitReason("train", gang.Succeeded, gang.ReasonCompleted, "3 of 3")
		})
	}
}

func TestDeletingBarePodsAndApplyingThemAgain(t *testing.T) {
	s := ct.Parallel(t).WithNodes(2)
	for range 3 {
		s.CreatePods(s.Gang("train").GPUs(8).Pods(2)...)
		checkWiring(s, s.WaitRunning("train", 2))
		s.Must(s.Objects.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace(s.Namespace)))
		s.WaitMembers("train", 0, ct.Exists)
	}
}

func TestAWholeGangThatReplacesARecordMissesNoMembers(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	s.Create(s.Pod("first").Gang("train").Set("size", "1").Pod())
	s.ExitAll(s.WaitRunning("train", 1), 0)
	s.WaitPhase("train", gang.Succeeded)
	s.Create(s.Pod("second").Gang("train").Set("size", "1").Pod())
	s.Eventually(func() error {
		if !slices.ContainsFunc(s.Events(gang.ReasonStarted), func(e corev1.Event) bool { return e.InvolvedObject.Name == "second" }) {
			return errors.New("the second run has not started")
		}
		return nil
	})
	s.Equal("events about missing members", len(s.Events(gang.ReasonMembersMissing)), 0)
}

func TestNewRunWaitsForPodsThatTheGarbageCollectorLeft(t *testing.T) {
	s := alone(t, 4)
	job := s.Gang("train").GPUs(8).Job(2, noRetries)
	s.Create(job)
	old := s.WaitRunning("train", 2)
	for _, pod := range old {
		// The collector gets no further with a pod that has an owner of an unknown kind.
		s.Patch(pod, func() {
			pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Unknown", Name: "unknown", UID: "unknown"})
		})
	}
	s.Delete(job)
	s.Create(s.Gang("train").GPUs(8).Job(2, noRetries))

	s.WaitReason("train", gang.Assembling, gang.ReasonEarlierRun, "pod train-")
	s.WaitMembers("train", 2, ct.Gated)
	s.Consistently(moment, s.Undisturbed(old...))
	s.Equal("gated pods", len(ct.Where(s.Members("train"), ct.Gated)), 2)

	s.Muster.Advance(terminationTimeout)
	s.WaitMembers("train", 0, func(p *corev1.Pod) bool { return slices.Contains(each(old, uidOf), uidOf(p)) })
	checkWiring(s, s.WaitRunning("train", 2))
}
