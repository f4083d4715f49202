//go:build e2e

package operators

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/operator"
)

func TestAJobSetIsOneWorld(t *testing.T) {
	s := with(t, operator.JobSet)
	s.WithNodes(2)
	s.submit(s.example("jobset", "train"))
	pods := s.waitWhole("train", 4)
	for rank, pod := range pods {
		env := s.Env(pod)
		s.Equal(pod.Name, []string{env["PET_NNODES"], env["PET_NODE_RANK"], env["PET_NPROC_PER_NODE"], env["PET_MASTER_ADDR"]},
			[]string{"4", strconv.Itoa(rank), "4", s.Env(pods[0])["PET_MASTER_ADDR"]})
		s.Equal("the hostname", pod.Spec.Hostname, fmt.Sprintf("train-worker-%d-%d", rank/2, rank%2))
	}
	s.Must(s.Kubelet.Print(pods[3], "", "hello\n"))
	s.wantText("logs", s.muster("logs", "train"), "hello")
	s.wantText("describe", s.muster("describe", "train"), "jobset/train")
}

func TestAJobSetFailsByItsOwnPolicy(t *testing.T) {
	s := with(t, operator.JobSet)
	s.WithNodes(2)
	o := s.submit(s.set(s.example("jobset", "train"), "spec.failurePolicy", "{maxRestarts: 0}"))
	s.Exit(s.waitWhole("train", 4)[2], 3)
	s.waitCondition(o, "Failed")
	s.WaitReason("train", gang.Failed, gang.ReasonMemberFailed, "rank 2", "JobSet")
	s.WaitMembers("train", 0, clustertest.HoldsRoom)
}

// followedBy adds a copy of the JobSet's Job, of one replica, that waits for the first to have a status.
func (s *scope) followedBy(o object, name, status string) object {
	jobs, _, _ := unstructured.NestedSlice(o.Object, "spec", "replicatedJobs")
	next := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(jobs[0].(map[string]any))}
	s.set(s.set(s.set(next, "name", name), "replicas", "1"), "dependsOn", "[{name: worker, status: "+status+"}]")
	s.Must(unstructured.SetNestedSlice(o.Object, append(jobs, next.Object), "spec", "replicatedJobs"))
	return o
}

func TestEachStageOfAJobSetIsAGang(t *testing.T) {
	s := with(t, operator.JobSet)
	s.WithNodes(2)
	o := s.submit(s.followedBy(s.example("jobset", "run"), "evaluate", "Complete"))
	s.ExitAll(s.waitWhole("run-worker", 4), 0)
	s.WaitPhase("run-worker", gang.Succeeded)

	// A failure of the second stage has the JobSet start again with the first.
	s.Exit(s.waitWhole("run-evaluate", 2)[0], 1)
	s.ExitAll(s.waitWhole("run-worker", 4), 0)
	pods := s.waitWhole("run-evaluate", 2)
	s.Equal("the second stage's world", s.Env(pods[1])["PET_NNODES"], "2")
	s.ExitAll(pods, 0)
	s.waitCondition(o, "Completed")
	s.WaitPhase("run-evaluate", gang.Succeeded)
}

func TestAJobThatComesLateHasItsRoomReserved(t *testing.T) {
	s := with(t, operator.JobSet)
	s.WithNodes(2)
	o := s.followedBy(s.example("jobset", "run"), "launcher", "Ready")
	s.editTemplates(o, func(t *corev1.PodTemplateSpec) {
		t.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/ready"}}
	})
	s.submit(o)
	s.WaitPhase("run", gang.Queued)
	s.Consistently(time.Second, s.NoneBound("run"))

	s.AddNodes(s.Node("third").Nodes(1)...)
	early := s.WaitMembers("run", 4, clustertest.Running)
	s.Create(s.Gang("small").GPUs(4).Job(1))
	s.WaitPhase("small", gang.Queued)
	s.Consistently(time.Second, s.NoneBound("small"))

	for _, pod := range early {
		s.Eventually(func() error {
			s.Refresh(pod)
			pod.Status.Conditions = []corev1.PodCondition{{Type: "example.com/ready", Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			return s.Objects.Status().Update(t.Context(), pod)
		})
	}
	s.waitWhole("run", 6)
	s.Must(s.Undisturbed(early...)())
}

func TestASuspendedJobSetGivesUpItsRoom(t *testing.T) {
	s := with(t, operator.JobSet)
	s.WithNodes(2)
	o := s.submit(s.example("jobset", "train"))
	before := s.waitWhole("train", 4)
	s.bystander()
	s.jsonPatch(o, "[{op: add, path: /spec/suspend, value: true}]")
	others := s.WaitRunning("bystander", 2)
	s.jsonPatch(o, "[{op: add, path: /spec/suspend, value: false}]")
	s.WaitPhase("train", gang.Queued)
	s.ExitAll(others, 0)
	s.waitWhole("train", 4, before...)
}

func TestAJobSetThatWouldDeadlockIsRefused(t *testing.T) {
	s := with(t, operator.JobSet)
	o := s.example("jobset", "train")
	o.SetAnnotations(map[string]string{"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"})
	s.wantText("the refusal", fmt.Sprint(s.Objects.Create(t.Context(), o)), "exclusive-topology", "write muster.dev/topology")
}
