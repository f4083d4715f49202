package simnode_test

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/simnode"
)

func TestMain(m *testing.M) { clustertest.Main(m, cluster.Options{NoMuster: true}) }

func oneNode(t *testing.T) (s *clustertest.Scope, node string) {
	s = clustertest.Parallel(t)
	return s, s.AddNodes(s.Node("n").Node())[0]
}

func waiting(reason string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Waiting != nil && c.State.Waiting.Reason == reason
		})
	}
}

func waitEmpty(s *clustertest.Scope) {
	s.T.Helper()
	s.Eventually(func() error {
		if pods := s.Pods(); len(pods) > 0 {
			return fmt.Errorf("%s is still there", pods[0].Name)
		}
		return nil
	})
}

func TestBareNodeIsAdoptedAndKeepsItsCapacity(t *testing.T) {
	s := clustertest.Parallel(t)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: s.NodeName("n"), Labels: map[string]string{clustertest.PoolLabel: s.Namespace}},
		Status: corev1.NodeStatus{
			Capacity:  corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3"), cluster.GPU: resource.MustParse("2")},
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}},
		},
	}
	s.Create(node)
	s.CreatePods(s.Pod("p").GPUs(1).Command("no-such-command").Pods(2)...)
	first, second := s.WaitPod("p-0", clustertest.Running).Status, s.WaitPod("p-1", clustertest.Running).Status
	for _, ip := range []string{first.PodIP, second.PodIP, first.HostIP} {
		if !strings.HasPrefix(ip, "127.") {
			t.Errorf("address %q is not on loopback", ip)
		}
	}
	if first.PodIP == second.PodIP || first.PodIP == first.HostIP {
		t.Errorf("addresses are shared: %s and %s on %s", first.PodIP, second.PodIP, first.HostIP)
	}
	s.Refresh(node)
	if cpus := node.Status.Allocatable.Cpu().Value(); cpus != 3 || node.Labels[corev1.LabelHostname] != node.Name {
		t.Errorf("the node has %d CPUs and the labels %v", cpus, node.Labels)
	}

	s.Must(s.Objects.Status().Patch(t.Context(), node, client.RawPatch(types.MergePatchType, []byte(`{"status":{"capacity":{"nvidia.com/gpu":"3"}}}`))))
	s.Create(s.Pod("third").GPUs(1).Pod())
	s.WaitPod("third", clustertest.Running)
}

func TestContainerWaitsForItsKeyAndRunsWithItsEnvironment(t *testing.T) {
	s, node := oneNode(t)
	pod := s.Pod("p").Edit(func(p *corev1.Pod) {
		p.Spec.Containers[0].Env = []corev1.EnvVar{
			{Name: "NODE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}},
			{Name: "KEY", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: "values"}, Key: "key",
			}}},
		}
	}).Env("BOTH", "$(KEY)@$(NODE) $(LATER) $$(KEY)").Env("LATER", "x").Shell(`echo "$BOTH" $(LATER); exit 3`).Pod()
	s.Create(pod)
	if held := s.WaitPod("p", waiting("CreateContainerConfigError")); held.Status.PodIP == "" {
		t.Error("a pod that waits for a key has no address")
	}
	s.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "values"}, Data: map[string]string{"key": "v"}})
	s.Patch(pod, func() { pod.Labels["wake"] = "up" })
	pod = s.WaitPod("p", clustertest.Ended)
	if code := pod.Status.ContainerStatuses[0].State.Terminated.ExitCode; code != 3 || pod.Status.Phase != corev1.PodFailed {
		t.Errorf("the pod is %s with exit code %d", pod.Status.Phase, code)
	}
	if diff := cmp.Diff("v@"+node+" $(LATER) $(KEY) x\n", s.Log(pod)); diff != "" {
		t.Error(diff)
	}
}

func TestJobWithInitContainerAndSidecarCompletes(t *testing.T) {
	s, _ := oneNode(t)
	s.Create(s.Pod("job").Sidecar("proxy", "sleep", "1000").Init("fetch", "touch", "data").Command("cat", "data").Job(2))
	if job := s.WaitJob("job", batchv1.JobComplete); job.Status.Failed != 0 {
		t.Errorf("%d pods failed", job.Status.Failed)
	}
}

func TestContainerIsRestartedByPolicy(t *testing.T) {
	s, _ := oneNode(t)
	s.Create(s.Pod("set").StatefulSet(1))
	s.Exit(s.WaitPod("set-0", clustertest.Running), 7)
	pod := s.WaitPod("set-0", func(p *corev1.Pod) bool { return p.Status.ContainerStatuses[0].RestartCount == 1 })
	if last := pod.Status.ContainerStatuses[0].LastTerminationState.Terminated; last.ExitCode != 7 || !clustertest.Running(pod) {
		t.Errorf("the pod is %s after %v", pod.Status.Phase, last)
	}
}

func TestDeadlineStopsAPodAndKeepsItsLog(t *testing.T) {
	s, _ := oneNode(t)
	s.Create(s.Pod("p").Shell("echo trained").Container("proxy").Pod())
	pod := s.WaitPod("p", func(p *corev1.Pod) bool {
		return clustertest.Running(p) && p.Status.ContainerStatuses[0].State.Terminated != nil
	})
	s.Patch(pod, func() { pod.Spec.ActiveDeadlineSeconds = new(int64(1)) })
	if pod = s.WaitPod("p", clustertest.Ended); pod.Status.Reason != "DeadlineExceeded" || s.Log(pod) != "trained\n" {
		t.Errorf("reason %q, log %q", pod.Status.Reason, s.Log(pod))
	}
}

func TestDeletionIsGracefulAndLogsCanBeFollowed(t *testing.T) {
	s, _ := oneNode(t)
	s.Create(s.Pod("p").Shell(`trap 'echo saved; exit' TERM; echo started; sleep 1000 & wait`).Pod())
	pod := s.WaitPod("p", clustertest.Running)
	stream, err := s.Client.CoreV1().Pods(s.Namespace).GetLogs("p", &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	s.Must(err)
	defer stream.Close()
	var got []string
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		if got = append(got, lines.Text()); len(got) == 1 {
			s.Delete(pod)
		}
	}
	if diff := cmp.Diff([]string{"started", "saved"}, got); diff != "" {
		t.Error(diff)
	}
	waitEmpty(s)
}

func TestPatchedStatusIsKept(t *testing.T) {
	t.Parallel()
	for name, patch := range map[string]string{
		"a phase":     `{"status":{"phase":"Succeeded"}}`,
		"a container": `{"status":{"containerStatuses":[{"name":"main","image":"x","imageID":"","ready":false,"restartCount":0,"state":{"terminated":{"exitCode":0}}}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := oneNode(t)
			s.Create(s.Pod("p").Pod())
			pod := s.WaitPod("p", clustertest.Running)
			s.Must(s.Objects.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(patch))))
			version := pod.ResourceVersion
			s.Consistently(time.Second, func() error {
				if s.Refresh(pod); pod.ResourceVersion != version {
					return fmt.Errorf("the status became %v", pod.Status)
				}
				return nil
			})
			s.Delete(pod)
			waitEmpty(s)
		})
	}
}

func TestUnreachableNodeLeavesPodsTerminating(t *testing.T) {
	s, node := oneNode(t)
	s.Create(s.Pod("p").Pod())
	pod := s.WaitPod("p", clustertest.Running)
	s.Must(s.Kubelet.SetHealth(t.Context(), node, simnode.Unreachable))
	s.Delete(pod)
	s.Consistently(time.Second, func() error { return s.Objects.Get(t.Context(), client.ObjectKeyFromObject(pod), pod) })
	s.Must(s.Kubelet.SetHealth(t.Context(), node, simnode.Ready))
	waitEmpty(s)
}

func TestOnlyTheControllersVerdictOnANodeIsAnswered(t *testing.T) {
	s, name := oneNode(t)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	declareLost := func(manager string) {
		patch := `{"status": {"conditions": [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]}}`
		s.Must(s.Objects.Status().Patch(t.Context(), node, client.RawPatch(types.StrategicMergePatchType, []byte(patch)), client.FieldOwner(manager)))
	}
	is := func(want corev1.ConditionStatus) func() error {
		return func() error {
			s.Refresh(node)
			if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady && c.Status == want }) {
				return fmt.Errorf("want Ready to be %s: %v", want, node.Status.Conditions)
			}
			return nil
		}
	}
	declareLost("kube-controller-manager")
	s.Eventually(is(corev1.ConditionTrue))
	declareLost("kubectl-patch")
	s.Consistently(time.Second, is(corev1.ConditionUnknown))
}

func TestRejectionAndUnpullableImage(t *testing.T) {
	s, node := oneNode(t)
	s.Must(s.Kubelet.Reject(node, 1))
	s.Create(s.Pod("rejected").Pod())
	if status := s.WaitPod("rejected", clustertest.Ended).Status; status.Reason != "UnexpectedAdmissionError" {
		t.Errorf("reason %q", status.Reason)
	}
	s.Create(s.Pod("p").Image(simnode.UnpullableImage).Pod())
	pod := s.WaitPod("p", waiting("ImagePullBackOff"))
	s.Patch(pod, func() { pod.Spec.Containers[0].Image = "other" })
	s.WaitPod("p", clustertest.Running)
}
