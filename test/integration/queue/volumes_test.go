package queue_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

// slowClass has the test for its provisioner.
func (s scene) slowClass() string {
	class := cluster.NewStorageClass(s.Namespace)
	s.Create(class)
	return class.Name
}

// provision waits until kube-scheduler has asked for n volumes, and makes them.
func (s scene) provision(n int) {
	s.T.Helper()
	var claims corev1.PersistentVolumeClaimList
	s.Eventually(func() error {
		s.Must(s.Objects.List(s.T.Context(), &claims, client.InNamespace(s.Namespace)))
		claims.Items = slices.DeleteFunc(claims.Items, func(c corev1.PersistentVolumeClaim) bool { return !cluster.WantsVolume(&c) })
		if len(claims.Items) != n {
			return fmt.Errorf("%d claims want a volume", len(claims.Items))
		}
		return nil
	})
	for i := range claims.Items {
		s.Must(s.Provision(s.T.Context(), &claims.Items[i]))
	}
}

func (s scene) expectNoRefusal() {
	s.T.Helper()
	s.Equal("refusals", len(s.Events(gang.ReasonSchedulerRefused))+len(s.Events(gang.ReasonNoScheduler)), 0)
}

func TestAClaimThatCannotBindEvictsNobody(t *testing.T) {
	inBoth(t, 2, func(s scene) {
		low := s.Run(s.Gang("low").GPUs(8), 2)
		s.Create(cluster.NewVolumeClaim(s.Namespace, "data", s.Namespace))
		s.Submit(s.urgent().Mount("data"), 2)
		s.WaitReason("urgent", gang.Assembling, gang.ReasonVolumeUnbound, "data", "StorageClass "+s.Namespace+" does not exist")
		s.Consistently(aWhile, s.Undisturbed(low...))

		s.slowClass()
		s.WaitEvent(gang.ReasonPreempted)
	})
}

func TestLocalVolumesDecideWhereAGangRunsAndWhoIsEvicted(t *testing.T) {
	s := parallel(t, 3)
	class := cluster.NewStorageClass(s.Namespace)
	class.Provisioner = volume.NotSupportedProvisioner
	s.Create(class, cluster.NewVolume(s.Namespace+"-1", class.Name, s.Nodes[1]))
	var low []*corev1.Pod
	for i := range 3 {
		low = append(low, s.Run(s.Gang(fmt.Sprint("low-", i)).GPUs(8), 1)...)
	}
	s.Submit(s.urgent().Scratch(class.Name), 2)
	s.WaitReason("urgent", gang.Assembling, gang.ReasonVolumeUnbound, "has 1 free PersistentVolume to match")
	s.Consistently(aWhile, s.Undisturbed(low...))

	s.Create(cluster.NewVolume(s.Namespace+"-0", class.Name, s.Nodes[0]))
	s.Equal("nodes", slices.Sorted(slices.Values(s.nodesOf(s.WaitRunning("urgent", 2)))), []string{"n-0", "n-1"})
	s.Must(s.Undisturbed(low[2])())
}

func TestAGangKeepsItsRoomWhileItsVolumesAreMade(t *testing.T) {
	inBoth(t, 2, func(s scene) {
		s.Enqueue(s.Gang("train").GPUs(8).Scratch(s.slowClass()), 2, gang.ReasonVolumeProvisioning, "to make a volume on node")
		s.Enqueue(s.Gang("later").GPUs(8), 2, gang.ReasonNoRoom)
		s.provision(2)
		s.WaitRunning("train", 2)
		s.expectNoRefusal()
	})
}

func TestAVolumeThatDoesNotComeBlocksOthersOnlyForAWhile(t *testing.T) {
	inBoth(t, 2, func(s scene) {
		s.Enqueue(s.Gang("train").GPUs(8).Scratch(s.slowClass()), 2, gang.ReasonVolumeProvisioning)
		later := s.Run(s.Gang("later").GPUs(8), 2)
		s.WaitReason("train", gang.Queued, gang.ReasonVolumeProvisioning)

		s.provision(2)
		s.WaitReason("train", gang.Queued, gang.ReasonNoRoom)
		s.ExitAll(later, 0)
		s.WaitMembers("train", 2, clustertest.Running)
		s.expectNoRefusal()
	})
}
