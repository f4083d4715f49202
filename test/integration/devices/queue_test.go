package devices_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestAGangThatNeverFitsHoldsNoDevice(t *testing.T) {
	bothWays(t, 2, func(s scene) {
		s.Enqueue(s.claiming("big", 8), 3, gang.ReasonNeverFits, "2 of 3 pods fit", "8 nvidia.com/gpu")
		s.Create(s.Pod("other").Claim(s.GPUTemplate(1)).Pod())
		s.WaitPod("other", clustertest.Running)
		s.Must(s.HoldDevices("big", 0)())
	})
}

func TestGangsThatEachNeedAllDevicesTakeTurns(t *testing.T) {
	bothWays(t, 2, func(s scene) {
		s.Create(s.claiming("a", 8).Job(2), s.claiming("b", 8).Job(2))
		first, second := "a", "b"
		s.Eventually(func() error {
			first, second = second, first
			if s.NoneBound(first)() == nil {
				return fmt.Errorf("%s is not bound", first)
			}
			return nil
		})
		pods := s.WaitRunning(first, 2)
		s.WaitReason(second, gang.Queued, gang.ReasonNoRoom)
		s.Must(s.HoldDevices(second, 0)())
		s.ExitAll(pods, 0)
		s.WaitRunning(second, 2)
	})
}

func TestAHigherPriorityPreempts(t *testing.T) {
	bothWays(t, 3, func(s scene) {
		s.Run(s.claiming("low", 8), 2)
		spared := s.Run(s.claiming("middle", 8).Priority(s.PriorityClass(50)), 1)
		high := s.Run(s.claiming("high", 8).Priority(s.PriorityClass(100)), 2)
		s.WaitReason("low", gang.Queued, gang.ReasonNoRoom)
		s.Must(s.Undisturbed(spared...)())
		s.ExitAll(high, 0)
		s.WaitRunning("low", 2)
	})
}

func TestTheHeadReservesDevices(t *testing.T) {
	s := scene{clustertest.ParallelOwnScheduler(t).WithDeviceNodes(2)}
	notebook := s.Pod("notebook").Claim(s.GPUTemplate(1)).Pod()
	s.Create(notebook)
	notebook = s.WaitPod("notebook", clustertest.Running)
	s.Enqueue(s.claiming("head", 8), 2, gang.ReasonNoRoom, "1 of 2 pods fit")
	s.Enqueue(s.claiming("small", 1), 1, gang.ReasonBehindOthers)
	s.Create(s.Pod("late").Claim(s.GPUTemplate(1)).Pod())
	s.WaitPod("late", func(pod *corev1.Pod) bool {
		return len(pod.Status.Conditions) > 0 && strings.Contains(pod.Status.Conditions[0].Message, scheduler.ReasonReserved)
	})

	s.Exit(notebook, 0)
	head := s.WaitRunning("head", 2)
	s.ExitAll(head, 0)
	s.WaitRunning("small", 1)
	s.WaitPod("late", clustertest.Running)
}

func TestARestartKeepsItsDevices(t *testing.T) {
	s := parallel(t, 2)
	pods := s.Run(s.claiming("train", 8), 2)
	s.Enqueue(s.claiming("next", 8), 1, gang.ReasonNoRoom)
	s.Exit(pods[1], 1)
	s.WaitRecord("train", func(r *gang.Record) error {
		if r.Phase != gang.Running || r.Attempt != 1 {
			return fmt.Errorf("attempt %d is %s", r.Attempt, r.Phase)
		}
		return nil
	})
	s.Must(s.NoneBound("next")())
}

func TestCapsCountClaims(t *testing.T) {
	s := scene{clustertest.Serial(t).WithDeviceNodes(2)}
	s.RestartWith("--namespace-cap=" + s.Namespace + ":nvidia.com/gpu=8")
	first := s.Run(s.claiming("first", 4), 2)
	s.Enqueue(s.claiming("second", 1), 1, gang.ReasonNamespaceCap, "over its cap of 8")
	s.ExitAll(first, 0)
	s.WaitRunning("second", 1)
}

// The only test with a class that provides nvidia.com/gpu, as a resource can have but one.
func TestAClassThatProvidesGPUs(t *testing.T) {
	const driver cluster.Driver = "gpu.provided.example.com"
	bothWays(t, 0, func(s scene) {
		class := driver.Class()
		class.Spec.ExtendedResourceName = new(string(cluster.GPU))
		s.Create(class, cluster.NewClaimTemplate(s.Namespace, "eight", driver.Request(8)))
		s.T.Cleanup(func() { s.Must(s.Objects.Delete(context.Background(), class)) })
		s.AddNodes(s.Node("cpu").GPUs(0).Node(), s.Node("plugin").Node(), s.Node("dra").GPUs(0).Node())
		s.Create(driver.Slice(s.NodeName("dra"), 8))

		// Kubernetes 1.34 frees the devices behind an extended resource only when their pod is deleted, as a service's all are.
		s.Create(s.Gang("low").GPUs(8).StatefulSet(2))
		s.WaitRunning("low", 2)
		s.Enqueue(s.Gang("big").GPUs(8), 3, gang.ReasonNeverFits)
		s.Enqueue(s.Gang("claims").Claim("eight"), 1, gang.ReasonNoRoom)
		s.Run(s.Gang("high").GPUs(8).Priority(s.PriorityClass(100)), 2)
		s.WaitReason("low", gang.Queued, gang.ReasonNoRoom)
	})
}

func TestSelectorsAndConstraintsDecideWhatFits(t *testing.T) {
	s := parallel(t, 1)
	spared := s.Run(s.claiming("spared", 8), 1)
	s.AddNodes(s.Node("large").GPUs(0).Node())
	s.Create(cluster.GPUDriver.Slice(s.NodeName("large"), 6, func(i int, d *resourcev1.Device) {
		d.Attributes["large"], d.Attributes["root"] = resourcev1.DeviceAttribute{BoolValue: new(true)}, resourcev1.DeviceAttribute{IntValue: new(int64(i / 3))}
	}))
	pair := cluster.GPUDriver.Request(2, `"large" in device.attributes["gpu.nvidia.com"]`)
	near := *pair.DeepCopy()
	near.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName("gpu.nvidia.com/root"))}}
	s.Create(cluster.NewClaimTemplate(s.Namespace, "pair", pair), cluster.NewClaimTemplate(s.Namespace, "near", near))

	urgent := s.PriorityClass(100)
	s.Enqueue(s.Gang("four").Claim("pair").Priority(urgent), 4, gang.ReasonNeverFits, "3 of 4 pods fit")
	s.Enqueue(s.Gang("three").Claim("near").Priority(urgent), 3, gang.ReasonNeverFits, "2 of 3 pods fit")
	for _, pod := range s.Run(s.Gang("two").Claim("near").Priority(urgent), 2) {
		s.Equal("node", pod.Spec.NodeName, s.NodeName("large"))
	}
	s.Must(s.Undisturbed(spared...)())
}

// Four of the six GPUs are free, but no three of those share a root.
func TestVictimsAreThoseThatMakeAConstrainedClaimFit(t *testing.T) {
	bothWays(t, 0, func(s scene) {
		s.AddNodes(s.Node("n").GPUs(0).Node())
		s.Create(cluster.GPUDriver.Slice(s.NodeName("n"), 6, func(i int, d *resourcev1.Device) {
			d.Attributes["root"] = resourcev1.DeviceAttribute{IntValue: new(int64(i / 3))}
		}))
		near := cluster.GPUDriver.Request(3)
		near.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName("gpu.nvidia.com/root"))}}
		s.Create(cluster.NewClaimTemplate(s.Namespace, "near", near))
		for root := range 2 {
			s.Create(cluster.NewClaimTemplate(s.Namespace, fmt.Sprint("root", root), cluster.GPUDriver.Request(1, fmt.Sprint(`device.attributes["gpu.nvidia.com"].root == `, root))))
		}
		// The cheapest victim would free nothing, as its root has a pod that outranks the preemptor.
		spared := append(s.Run(s.Gang("lowest").Claim("root0"), 1), s.Run(s.Gang("highest").Claim("root0").Priority(s.PriorityClass(200)), 1)...)
		s.Run(s.Gang("middle").Claim("root1").Priority(s.PriorityClass(50)), 1)

		s.Enqueue(s.Gang("patient").Claim("near"), 1, gang.ReasonNoRoom, "matching set(s)")
		s.Run(s.Gang("urgent").Claim("near").Priority(s.PriorityClass(100)), 1)
		s.Must(s.Undisturbed(spared...)())
	})
}

func TestMembersThatShareAClaimShareANode(t *testing.T) {
	s := parallel(t, 2)
	s.Create(cluster.NewClaim(s.Namespace, "shared", cluster.GPUDriver.Request(8)))
	pods := s.Run(s.Gang("train").Share("shared").Request(corev1.ResourceCPU, "20"), 3)
	s.Equal("nodes", []string{pods[1].Spec.NodeName, pods[2].Spec.NodeName}, []string{pods[0].Spec.NodeName, pods[0].Spec.NodeName})
	s.Run(s.claiming("beside", 8), 1)
	s.Enqueue(s.claiming("third", 1), 1, gang.ReasonNoRoom)
}

func TestAMissingTemplateOrClassEvictsNobody(t *testing.T) {
	s := parallel(t, 1)
	driver := cluster.Driver(s.Namespace + ".example.com")
	low := s.Run(s.Gang("low").Request(corev1.ResourceCPU, "64"), 1)
	s.Submit(s.Gang("high").Request(corev1.ResourceCPU, "64").Claim("nic").Priority(s.PriorityClass(100)), 1)
	s.WaitReason("high", gang.Assembling, gang.ReasonClaimMissing, "ResourceClaimTemplate nic")
	s.Create(cluster.NewClaimTemplate(s.Namespace, "nic", driver.Request(1)))
	s.WaitReason("high", gang.Assembling, gang.ReasonClaimMissing, "DeviceClass "+string(driver))
	s.Create(driver.Class())
	s.WaitReason("high", gang.Queued, gang.ReasonNeverFits, string(driver))
	s.Must(s.Undisturbed(low...)())
	s.Create(driver.Slice(s.Nodes[0], 1))
	s.WaitRunning("high", 1)
}

func TestProcessesFollowClaimedGPUs(t *testing.T) {
	s := parallel(t, 2)
	for _, tc := range []struct {
		gang             cluster.PodBuilder
		procs, localRank string
	}{
		{s.claiming("four", 4), "4", ""},
		{s.claiming("one", 1), "1", "0"},
		{s.claiming("declared", 2).Set("procs-per-pod", "3"), "3", ""},
	} {
		env := s.Env(s.Run(tc.gang, 2)[1])
		s.Equal("variables", []string{env["MUSTER_PROCS"], env["PET_NPROC_PER_NODE"], env["LOCAL_RANK"]}, []string{tc.procs, tc.procs, tc.localRank})
	}
	s.Run(s.claiming("mpi", 2).Set("framework", "mpi"), 1)
	values := fmt.Sprint(s.WaitPhase("mpi", gang.Running).Values)
	s.Equal("two slots in "+values, strings.Contains(values, "slots=2"), true)
}
