package install

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

func TestMusterIsConfinedOnClaims(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	muster := clientFor(s.Muster.Config)
	// The running Muster would take the label off these claims.
	s.Inject(faults.Rule{Match: faults.Request{Verb: "patch", Resource: "resourceclaims"}, Code: 409})
	waiting, other := waitingPods(s)
	s.Create(s.Gang("train").Job(1))
	bound := s.WaitRunning("train", 1)[0]

	claims := 0
	allocated := func(marked, byScheduler bool, users ...*corev1.Pod) *resourcev1.ResourceClaim {
		claims++
		claim := cluster.NewClaim(s.Namespace, fmt.Sprint("claim-", claims), cluster.GPUDriver.Request(1))
		if marked {
			claim.Labels = map[string]string{gang.LabelRelease: "true"}
		}
		if byScheduler {
			claim.Finalizers = []string{resourcev1.Finalizer}
		}
		s.Create(claim)
		claim.Status.Allocation = &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{
			{Request: "devices", Driver: string(cluster.GPUDriver), Pool: s.Namespace, Device: claim.Name},
		}}}
		for _, pod := range users {
			claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: pod.UID})
		}
		s.Must(s.Objects.Status().Update(t.Context(), claim))
		return claim
	}

	const (
		deallocate change = `status {"status":{"allocation":null,"reservedFor":null}}`
		allocate   change = `status {"status":{"allocation":{"devices":{"results":[{"request":"devices","driver":"a.example.com","pool":"p","device":"d"}]}}}}`
		reserve    change = `status {"status":{"reservedFor":[{"resource":"pods","name":"p","uid":"1"}]}}`

		metadata, onlyRemove, onlyUnbound = "ResourceClaim's metadata", "only remove the allocation", "only from members that have no node"
	)
	tryAll(s, muster, allocated(false, true), map[change]string{
		deallocate: allowed,
		`{"metadata":{"labels":{"status.muster.dev/release":"true"}}}`: allowed,
		reserve:                                  onlyRemove,
		`{"metadata":{"labels":{"a":"b"}}}`:      metadata,
		`{"metadata":{"annotations":{"a":"b"}}}`: metadata,
		`{"metadata":{"finalizers":null}}`:       metadata,
	})
	tryAll(s, muster, allocated(true, true, waiting), map[change]string{
		deallocate: allowed,
		`{"metadata":{"labels":{"status.muster.dev/release":null}}}`: allowed,
	})
	free := cluster.NewClaim(s.Namespace, "free", cluster.GPUDriver.Request(1))
	s.Create(free)
	tryAll(s, muster, free, map[change]string{allocate: onlyRemove})
	for claim, refusal := range map[*resourcev1.ResourceClaim]string{
		allocated(false, false):               "that kube-scheduler allocated",
		allocated(false, true, other):         "only if it has the label",
		allocated(true, true, other):          onlyUnbound,
		allocated(true, true, bound):          onlyUnbound,
		allocated(true, true, waiting, bound): onlyUnbound,
	} {
		tryAll(s, muster, claim, map[change]string{deallocate: refusal})
	}
	expect(t, "deleting a claim", muster.Delete(t.Context(), free, client.DryRunAll), "cannot delete")
}
