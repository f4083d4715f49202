package cache_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/devices"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/fixture"
)

var gpus = cluster.GPUDriver.Request

// deviceScene adds the node d0, whose GPUs are devices.
type deviceScene struct {
	*scene
	inventory devices.Inventory
}

func newDeviceScene(t *testing.T) deviceScene {
	s := deviceScene{scene: newScene(t)}
	s.inventory = s.AddDeviceNodes(1)
	s.count()
	return s
}

func (s deviceScene) count() {
	s.Helper()
	if err := s.UpdateCatalog(s.Context(), s.inventory); err != nil {
		s.Fatal(err)
	}
}

// claim makes the first member wait for some devices.
func (s deviceScene) claim(devices resourcev1.DeviceClaim) *resourcev1.ResourceClaim {
	claim := fixture.Claim("c", devices, s.pods[0])
	s.SetClaims(claim)
	s.Set(s.pods[0])
	return claim
}

func (s deviceScene) member() *member.Member { return s.Pod(s.pods[0].UID).Member }

// copies is how many times a demand fits on d0, up to 9.
func (s deviceScene) copies(d place.Demand) (n int) {
	for c := s.Snapshot().Cluster; n < 9 && c.HasRoom("d0", d); n++ {
		c.Add("d0", d)
	}
	return n
}

func (s deviceScene) expectFree(when string, want int) {
	s.Helper()
	if got := s.copies(place.DemandOf(fixture.Pod("p", 1, ""))); got != want {
		s.Errorf("%s: %d GPUs are free, want %d", when, got, want)
	}
}

func TestHowOftenAClaimFits(t *testing.T) {
	all := gpus(0)
	all.Requests[0].Exactly.AllocationMode = resourcev1.DeviceAllocationModeAll
	for name, tc := range map[string]struct {
		claim      resourcev1.DeviceClaim
		fits, gpus int
	}{
		"a count":                {gpus(2), 4, 2},
		"more than a node has":   {gpus(9), 0, 9},
		"all":                    {all, 1, 8},
		"a selector":             {gpus(2, `device.attributes["gpu.nvidia.com"].root == 1`), 2, 2},
		"a selector that errs":   {gpus(1, `device.attributes["gpu.nvidia.com"].absent == 1`), 0, 1},
		"a constraint":           {fixture.OneRoot(gpus(3)), 2, 3},
		"a constraint never met": {fixture.OneRoot(gpus(5)), 0, 5},
	} {
		t.Run(name, func(t *testing.T) {
			s := newDeviceScene(t)
			s.claim(tc.claim)
			s.count()
			m := s.member()
			if got := s.copies(m.Demand); got != tc.fits || m.Devices.GPUs != tc.gpus || m.Devices.Missing != "" {
				t.Errorf("fits %d times with %+v, want %d times with %d GPUs", got, m.Devices, tc.fits, tc.gpus)
			}
		})
	}
}

func TestAMemberSaysWhatItsClaimLacks(t *testing.T) {
	s := newDeviceScene(t)
	expect := func(want string, soon bool) {
		t.Helper()
		if d := s.member().Devices; !strings.Contains(d.Missing, want) || d.Soon != soon {
			t.Errorf("got %+v, want %q", d, want)
		}
	}
	fixture.Claim("c", gpus(1), s.pods[0])
	s.Set(s.pods[0])
	expect("the ResourceClaim c does not exist", false)
	s.claim(cluster.Driver("typo.example.com").Request(1))
	expect("the DeviceClass typo.example.com does not exist", false)
	s.claim(gpus(1, "true"))
	expect("counting the devices", true)
	select {
	case <-s.CatalogDue():
	default:
		t.Error("nobody was asked to count them")
	}
}

func TestDevicesAreCountedOnceAllTheWay(t *testing.T) {
	s := newDeviceScene(t)
	claim := s.claim(gpus(3))
	s.expectFree("waiting", 8)
	s.Assume(key, []place.Assignment{{Node: "d0", Demand: s.member().Demand, Pod: s.pods[0].UID}}, nil)
	s.expectFree("assumed", 5)
	s.SetClaims(fixture.Allocated(claim, "d0", s.pods[0]))
	s.expectFree("allocated", 5)
	bound := fixture.Bound(s.pods[0], 0, "d0")
	s.Set(bound)
	s.expectFree("bound", 5)
	s.Remove(bound)
	s.expectFree("retained", 5)
	s.SetUsage(s.Observe(key, nil), &lifecycle.Usage{})
	s.expectFree("the claim outlasts its pod", 5)
	s.SetClaim(types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, nil)
	s.expectFree("the claim has gone", 8)
}

func TestASharedClaimIsCountedOnce(t *testing.T) {
	s := newDeviceScene(t)
	pods := []*corev1.Pod{fixture.Pod("a", 0, "d0"), fixture.Pod("b", 0, "d0")}
	s.SetClaims(fixture.Allocated(fixture.Claim("c", gpus(3), pods...), "d0", pods...))
	for _, pod := range pods {
		s.Set(pod)
		s.expectFree("with "+pod.Name, 5)
	}
	s.Remove(pods[0])
	s.expectFree("without the first", 5)
}

func TestATaintedDeviceIsNotOffered(t *testing.T) {
	s := newDeviceScene(t)
	s.claim(gpus(1))
	s.inventory.Rules = []*resourcev1.DeviceTaintRule{{Spec: resourcev1.DeviceTaintRuleSpec{
		DeviceSelector: &resourcev1.DeviceTaintSelector{Device: new("device-3")},
		Taint:          resourcev1.DeviceTaint{Key: "broken", Effect: resourcev1.DeviceTaintEffectNoSchedule},
	}}}
	if s.count(); s.copies(s.member().Demand) != 7 {
		t.Errorf("fits %d times", s.copies(s.member().Demand))
	}
}

func TestOnlyAPlannedMemberKeepsItsDevices(t *testing.T) {
	s := newDeviceScene(t)
	expect := func(when string, want ...devices.Step) {
		t.Helper()
		if due := s.Releases(); len(due) != len(want) || len(due) > 0 && due[0].Step != want[0] {
			t.Errorf("%s: got %+v, want %v", when, due, want)
		}
	}
	claim := fixture.Allocated(s.claim(gpus(3)), "d0", s.pods[0])
	s.Assume(key, []place.Assignment{{Node: "d0", Demand: s.member().Demand, Pod: s.pods[0].UID}}, nil)
	s.SetClaims(claim)
	expect("planned")
	s.Forget(key)
	expect("the plan has ended", devices.Mark)

	claim.Labels = map[string]string{gang.LabelRelease: ""}
	s.SetClaims(claim)
	if expect("marked", devices.Deallocate); !s.member().Devices.Unreserved {
		t.Error("a barrier could open on a claim that is being released")
	}
	claim.Status = resourcev1.ResourceClaimStatus{}
	s.SetClaims(claim)
	expect("released", devices.Unmark)
}

func TestAnUnlabelledPodsDevicesAreNeverReleased(t *testing.T) {
	s := newDeviceScene(t)
	other := fixture.Pod("other", 0, "")
	s.SetClaims(fixture.Allocated(fixture.Claim("c", gpus(3), s.pods[0], other), "d0", other))
	s.Set(other, s.pods[0])
	if due := s.Releases(); len(due) > 0 {
		t.Errorf("got %+v", due)
	}
}
