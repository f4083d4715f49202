package core

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/binaries"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
	"github.com/muster/muster/test/cluster/simnode"
)

func TestTwoGangsAllReduceOnTheSameNodes(t *testing.T) {
	t.Parallel()
	allreduce, err := binaries.Build(t.Context(), "./examples/allreduce", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	for name, network := range map[string]func(cluster.PodBuilder) cluster.PodBuilder{
		"pod network":  func(b cluster.PodBuilder) cluster.PodBuilder { return b },
		"host network": cluster.PodBuilder.HostNetwork,
		"host ports":   func(b cluster.PodBuilder) cluster.PodBuilder { return b.Set("host-ports", "2") },
	} {
		t.Run(name, func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(2)
			gangs := []string{"a", "b"}
			for _, name := range gangs {
				s.Create(network(s.Gang(name)).GPUs(2).Command(allreduce, "-steps=2").Job(4))
			}
			for _, name := range gangs {
				s.WaitJob(name, batchv1.JobComplete)
				s.Equal("attempt", s.WaitReason(name, gang.Succeeded, gang.ReasonCompleted, "4 of 4").Attempt, 0)
				for rank, pod := range s.WaitMembers(name, 4, ct.Ended) {
					if want := fmt.Sprintf("step 2: rank %d of 4 gave %d, the sum is 20\n", rank, 2*(rank+1)); !strings.HasSuffix(s.Log(pod), want) {
						t.Errorf("%s printed %q, want %q at the end", pod.Name, s.Log(pod), want)
					}
				}
			}
			proveFree(s, 2)
		})
	}
}

func expectEnv(s *ct.Scope, got, want simnode.Env) {
	s.T.Helper()
	chosen := simnode.Env{}
	for name := range want {
		chosen[name] = got[name]
	}
	s.Equal("environment", chosen, want)
}

func TestOneLabelWiresPyTorch(t *testing.T) {
	s := ct.Parallel(t).WithNodes(3)
	s.Create(s.Gang("llama").GPUs(8).Job(3))
	members := s.WaitRunning("llama", 3)
	master := members[0].Status.PodIP
	for i, pod := range members {
		rank := fmt.Sprint(i)
		s.Equal("completion index", pod.Annotations[batchv1.JobCompletionIndexAnnotation], rank)
		expectEnv(s, s.Env(pod), simnode.Env{
			"MUSTER_GANG": "llama", "MUSTER_RANK": rank, "MUSTER_SIZE": "3", "MUSTER_ROLE": "worker", "MUSTER_ATTEMPT": "0",
			"MUSTER_MASTER_ADDR": master, "MUSTER_MASTER_PORT": "29500", "MUSTER_PORTS": "",
			"RANK": rank, "WORLD_SIZE": "3", "MASTER_ADDR": master, "MASTER_PORT": "29500",
			"PET_NODE_RANK": rank, "PET_NNODES": "3", "PET_NPROC_PER_NODE": "8", "PET_MASTER_ADDR": master, "PET_MASTER_PORT": "29500",
		})
		s.Equal("Muster's finalizers", slices.IndexFunc(pod.Finalizers, func(f string) bool { return strings.Contains(f, "muster") }), -1)
	}
	checkWiring(s, members)
	record := s.WaitPhase("llama", gang.Running)
	gpus := record.Demand[cluster.GPU]
	s.Equal("size and GPUs in the record", []int{record.Size, int(gpus.Value())}, []int{3, 24})
	s.Equal("the event's object", s.WaitEvent(gang.ReasonStarted, "3 of 3").InvolvedObject.Kind, "Job")
}

func TestKeysShapeTheEnvironment(t *testing.T) {
	t.Parallel()
	type builder = cluster.PodBuilder
	for name, tc := range map[string]struct {
		edit func(builder) builder
		want simnode.Env
	}{
		"procs-per-pod overrides the GPUs": {
			func(b builder) builder { return b.GPUs(4).Set("procs-per-pod", "2") }, simnode.Env{"PET_NPROC_PER_NODE": "2", "WORLD_SIZE": "2"},
		},
		"framework none sets only Muster's own": {
			func(b builder) builder { return b.Set("framework", " None ") }, simnode.Env{"MUSTER_RANK": "1", "RANK": "", "MASTER_ADDR": "", "PET_NNODES": ""},
		},
		"the user's variable wins, and its twin follows": {
			func(b builder) builder { return b.Env("MASTER_PORT", "1234") }, simnode.Env{"MASTER_PORT": "1234", "PET_MASTER_PORT": "1234"},
		},
		"the user's variables can refer to Muster's": {
			func(b builder) builder { return b.Env("SHARD", "$(MUSTER_RANK)/$(MUSTER_SIZE)") }, simnode.Env{"SHARD": "1/2"},
		},
		"a key may be a label": {
			func(b builder) builder { return b.Label(gang.Prefix+"procs-per-pod", "3") }, simnode.Env{"PET_NPROC_PER_NODE": "3"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(1)
			s.Create(tc.edit(s.Gang("train")).Job(2))
			expectEnv(s, s.Env(s.WaitRunning("train", 2)[1]), tc.want)
		})
	}
}

func TestRankIsExpandedInArguments(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	s.CreatePods(s.Gang("train").Command("echo", "--rank=$(MUSTER_RANK)").Pods(2)...)
	s.Equal("logs", each(s.WaitMembers("train", 2, ct.Ended), s.Log), []string{"--rank=0\n", "--rank=1\n"})
}

func TestOnlyTheNamedContainersAreWired(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	s.CreatePods(s.Gang("train").Init("fetch").Container("trainer").Set("containers", "trainer").Pods(1)...)
	pod := s.WaitRunning("train", 1)[0]
	for container, want := range map[string]string{"fetch": "", cluster.MainContainer: "", "trainer": "0"} {
		env, err := s.Kubelet.Env(pod, container)
		s.Must(err)
		s.Equal("rank in "+container, env["MUSTER_RANK"], want)
	}
}

func TestRankKeyOverridesTheOrderOfCreation(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	for i, name := range []string{"a", "b", "c"} {
		s.Create(s.Pod(name).Gang("train").Set("size", "3").Set("rank", fmt.Sprint(2-i)).Pod())
	}
	members := s.WaitRunning("train", 3)
	s.Equal("pods by rank", each(members, (*corev1.Pod).GetName), []string{"c", "b", "a"})
	checkWiring(s, members)
	s.Equal("the event's object", s.WaitEvent(gang.ReasonStarted).InvolvedObject.Name, "c")
}

func TestNoContainerStartsBeforeTheMasterHasAnAddress(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	// The record exists by the time that the gang is whole, so only the write of the address is left to hold.
	pods := s.Gang("train").Pods(2)
	s.Create(pods[0])
	s.WaitPhase("train", gang.Assembling)
	bindings := s.Inject(faults.Rule{Match: faults.Request{Resource: "pods/binding"}, Hold: true})
	s.Create(pods[1])
	s.WaitHits(bindings, 1)
	address := s.Inject(faults.Rule{Match: faults.Request{Verb: faults.Write, Resource: "configmaps"}, Hold: true})
	bindings.Lift()

	members := s.WaitMembers("train", 2, func(p *corev1.Pod) bool { return p.Status.PodIP != "" })
	s.Consistently(moment, func() error {
		for _, pod := range members {
			if env, err := s.Kubelet.Env(pod, ""); err == nil {
				return fmt.Errorf("%s started with %v", pod.Name, env)
			}
		}
		return nil
	})
	address.Lift()
	members = s.WaitRunning("train", 2)
	checkWiring(s, members)
	if !slices.ContainsFunc(members, func(p *corev1.Pod) bool { return p.Annotations[gang.AnnotationWake] != "" }) {
		t.Error("no pod was woken, so all were left to the kubelet's slow retry")
	}
}

func hostPorts(pod *corev1.Pod) (ports []string) {
	for _, port := range pod.Spec.Containers[0].Ports {
		ports = append(ports, fmt.Sprint(port.HostPort))
	}
	return ports
}

func TestMembersShareANodeOnPortsOfTheirOwn(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	s.Create(s.Gang("a").Set("host-ports", "3").Job(4), s.Gang("b").Set("host-ports", "3").HostNetwork().Job(4))
	holders := map[string]string{}
	for _, name := range []string{"a", "b"} {
		members := s.WaitRunning(name, 4)
		checkWiring(s, members)
		for _, pod := range members {
			s.Equal("MUSTER_PORTS", s.Env(pod)["MUSTER_PORTS"], strings.Join(hostPorts(pod), ","))
			for _, port := range pod.Spec.Containers[0].Ports {
				if port.HostPort < firstPort || port.HostPort > lastPort || port.ContainerPort != port.HostPort {
					t.Errorf("%s has the port %v", pod.Name, port)
				}
				holders[fmt.Sprint(port.HostPort)] = pod.Name
			}
		}
		s.Equal("holder of MASTER_PORT", holders[s.Env(members[3])["MASTER_PORT"]], members[0].Name)
	}
	s.Equal(fmt.Sprint("different ports among ", slices.Sorted(maps.Keys(holders))), len(holders), 24)
}

func TestPortThatBlocksPlacementIsNamed(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	pods := s.Gang("train").HostNetwork().Pods(2)
	s.Create(pods[0])
	squatter := runs(s, s.Pod("squatter").On(s.Nodes[0]).Edit(func(p *corev1.Pod) { p.Spec.Containers[0].Ports = pods[0].Spec.Containers[0].Ports }))
	s.Create(pods[1])
	s.WaitReason("train", gang.Queued, "", hostPorts(pods[0])[0])
	s.Must(s.NoneBound("train")())
	s.Delete(squatter)
	s.WaitRunning("train", 2)
}
