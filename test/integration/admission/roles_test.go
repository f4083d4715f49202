package admission

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// role describes the pods of one role in the gang "g".
func role(s *clustertest.Scope, framework, roles, name string) cluster.PodBuilder {
	return s.Pod(name).Gang("g").Set("framework", framework).Set("roles", roles).Set("role", name)
}

func expectRoomFreed(s *clustertest.Scope) {
	s.T.Helper()
	s.WaitMembers("g", 0, clustertest.HoldsRoom)
}

func TestRolesAcrossJobs(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(2)
	const roles = "ps=2,worker=2"
	s.Create(role(s, "tensorflow", roles, "worker").GPUs(8).Job(2))
	s.WaitReason("g", gang.Assembling, gang.ReasonMembersMissing, "ps 0-1")
	s.Must(s.NoneBound("g")())

	s.Create(role(s, "tensorflow", roles, "ps").Job(2))
	pods := expectGang(s, "g", 4)
	config := fmt.Sprintf(`{"cluster":{"ps":["%s:29500","%s:29500"],"worker":["%s:29500","%s:29500"]},"task":`,
		pods[0].Status.PodIP, pods[1].Status.PodIP, pods[2].Status.PodIP, pods[3].Status.PodIP)
	expectEnv(s, pods[1], "MUSTER_ROLE=ps", "MUSTER_ROLE_INDEX=1", "MUSTER_PROCS=1", "TF_CONFIG="+config+`{"type":"ps","index":1}}`)
	expectEnv(s, pods[2], "MUSTER_ROLE=worker", "MUSTER_ROLE_INDEX=0", "MUSTER_PROCS=8", "TF_CONFIG="+config+`{"type":"worker","index":0}}`)

	s.Exit(pods[2], 0)
	s.Exit(pods[3], 0)
	s.WaitPhase("g", gang.Succeeded)
	s.WaitJob("worker", batchv1.JobComplete)
	s.WaitJob("ps", batchv1.JobComplete)
	expectRoomFreed(s)
}

func TestServersOfAStatefulSetAreStoppedAtTheEnd(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	const roles = "ps=1,worker=1"
	s.Create(role(s, "paddle", roles, "ps").StatefulSet(1), role(s, "paddle", roles, "worker").Job(1))
	s.Exit(expectGang(s, "g", 2)[1], 0)
	s.WaitPhase("g", gang.Succeeded)
	s.WaitJob("worker", batchv1.JobComplete)
	expectRoomFreed(s)
}

func TestPaddleListsThePortsThatWereAllocated(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	const roles = "ps=1,worker=2"
	s.Create(role(s, "paddle", roles, "ps").HostNetwork().Job(1), role(s, "paddle", roles, "worker").HostNetwork().Job(2))
	pods := expectGang(s, "g", 3)
	used := map[int32]bool{}
	var endpoints []string
	for _, pod := range pods {
		ports := pod.Spec.Containers[0].Ports
		for _, port := range ports {
			used[port.HostPort] = true
		}
		endpoints = append(endpoints, fmt.Sprintf("%s:%d", pod.Status.HostIP, ports[0].HostPort))
	}
	if len(used) != 60 {
		t.Errorf("three pods on one node have %d host ports, want 20 each", len(used))
	}
	for i, pod := range pods {
		expectEnv(s, pod, "PADDLE_PSERVERS_IP_PORT_LIST="+endpoints[0], "PADDLE_TRAINER_ENDPOINTS="+strings.Join(endpoints[1:], ","), "PADDLE_CURRENT_ENDPOINT="+endpoints[i])
	}
}

func TestTheLauncherDecides(t *testing.T) {
	t.Parallel()
	for code, want := range map[int]batchv1.JobConditionType{0: batchv1.JobComplete, 3: batchv1.JobFailed} {
		t.Run(string(want), func(t *testing.T) {
			s := clustertest.Parallel(t).WithNodes(1)
			const roles = "launcher=1,worker=2"
			s.Create(role(s, "mpi", roles, "launcher").Set("on-failure", "fail").Job(1), role(s, "mpi", roles, "worker").Set("on-failure", "fail").GPUs(4).Job(2))
			pods := expectGang(s, "g", 3)

			volume := pods[0].Spec.Volumes[0].ConfigMap
			record, err := s.Client.CoreV1().ConfigMaps(s.Namespace).Get(t.Context(), volume.Name, metav1.GetOptions{})
			s.Must(err)
			if got := record.Data[volume.Items[0].Key]; got != pods[1].Status.PodIP+" slots=4\n"+pods[2].Status.PodIP+" slots=4\n" {
				t.Errorf("the hostfile is %q", got)
			}

			s.Exit(pods[0], code)
			s.WaitJob("launcher", want)
			s.WaitJob("worker", want)
			expectRoomFreed(s)
		})
	}
}

func TestDemandCountsAsTheSchedulerDoes(t *testing.T) {
	s := clustertest.Parallel(t)
	cpu := func(quantity string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(quantity)}
	}
	class := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}, Handler: "runc", Overhead: &nodev1.Overhead{PodFixed: cpu("250m")}}
	s.Create(class)
	const roles = "a=2,b=1"
	a := role(s, "none", roles, "a").Request(corev1.ResourceCPU, "1").Sidecar("side").Init("fetch").Edit(func(p *corev1.Pod) {
		p.Spec.InitContainers[0].Resources.Requests, p.Spec.InitContainers[1].Resources.Requests = cpu("500m"), cpu("3")
		p.Spec.RuntimeClassName = &class.Name
	})
	s.Create(a.Job(2), role(s, "none", roles, "b").Request(corev1.ResourceCPU, "1").GPUs(2).Job(1))

	// A pod of a peaks while its init container runs beside the sidecar: 3 + 0.5, and 0.25 of overhead.
	demand := s.WaitPhase("g", gang.Queued).Demand
	if got := fmt.Sprint(demand.Cpu(), " ", demand.Name(cluster.GPU, resource.DecimalSI)); got != "8500m 2" {
		t.Errorf("the demand is %v, want 8.5 CPUs and 2 GPUs", demand)
	}
}
