package place_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/place"
)

func TestDemandOf(t *testing.T) {
	container := func(requests string, ports ...corev1.ContainerPort) corev1.Container {
		return corev1.Container{Name: requests, Ports: ports, Resources: corev1.ResourceRequirements{Requests: list(requests)}}
	}
	sidecar := container("cpu=1 memory=1Gi", corev1.ContainerPort{HostPort: 1, Protocol: corev1.ProtocolUDP})
	sidecar.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		Overhead:       list("cpu=100m"),
		InitContainers: []corev1.Container{sidecar, container("cpu=4", corev1.ContainerPort{HostPort: 2})},
		Containers:     []corev1.Container{container("cpu=2 gpu=8 muster.dev/member=0", corev1.ContainerPort{HostPort: 3, HostIP: "0.0.0.0"}, corev1.ContainerPort{ContainerPort: 4})},
	}}
	d := place.DemandOf(pod)
	if got, want := fmt.Sprint(d.Resources, d.Ports), "5100m cpu, 1Gi memory, 8 nvidia.com/gpu [1/UDP 3/TCP]"; got != want || d.Ports[1].IP != "" {
		t.Errorf("got %s, want %s on all addresses", got, want)
	}

	pod.Spec.NodeName = "a"
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, Resources: &corev1.ResourceRequirements{Requests: list("cpu=10")}}}
	if got := place.DemandOf(pod).Resources.Get(corev1.ResourceCPU); got != 11100 {
		t.Errorf("a pod that is being shrunk takes %dm, want what it still has", got)
	}
}

func TestPortsClashByAddressAndProtocol(t *testing.T) {
	on := func(ip string, protocol corev1.Protocol) place.Demand {
		return place.Demand{Ports: []place.HostPort{{IP: ip, Protocol: protocol, Port: 80}}}
	}
	c := clusterOf(node{name: "a"})
	c.Add("a", on("10.0.0.1", "TCP"))
	got := []bool{c.HasRoom("a", on("", "TCP")), c.HasRoom("a", on("10.0.0.1", "TCP")), c.HasRoom("a", on("10.0.0.2", "TCP")), c.HasRoom("a", on("", "UDP"))}
	if diff := cmp.Diff([]bool{false, false, true, true}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPodsOutliveAndPrecedeTheirNode(t *testing.T) {
	c, pod := clusterOf(), demand("gpu=8", 80)
	expect := func(when string, nodes int, room bool) {
		t.Helper()
		if c.Len() != nodes || c.HasRoom("a", demand("gpu=1")) != room || c.HasRoom("a", demand("", 80)) != room {
			t.Errorf("%s: want %d nodes and room %v", when, nodes, room)
		}
	}
	c.Add("a", pod)
	expect("before the node", 0, false)
	c.SetNode(node{name: "a"}.build())
	expect("with the node", 1, false)
	c.RemoveNode("a")
	c.SetNode(node{name: "a"}.build())
	expect("after it came back", 1, false)
	c.RemoveNode("a")
	c.Remove("a", pod)
	c.SetNode(node{name: "a"}.build())
	expect("after the pod", 1, true)
}

func TestClonesAreIndependent(t *testing.T) {
	r := place.Request{Members: times(2, member("gpu=8", port(80)))}
	c := clusterOf(node{name: "a", ports: []int32{81}}, node{name: "b"})
	c.Plan(r)
	clone := c.Clone()
	clone.Add("a", demand("", 80))
	clone.SetNode(node{name: "c"}.build())
	c.SetNode(node{name: "b", cordoned: true}.build())
	c.SetNode(node{name: "d"}.build())
	if got, other := outcome(c.Plan(r)), outcome(clone.Plan(r)); got != "a d" || other != "b c" {
		t.Errorf("planned %q on the original and %q on the clone", got, other)
	}
}

func TestMeasureLastsOnlyUntilRoomIsFreed(t *testing.T) {
	c := clusterOf(node{name: "a", used: "gpu=5"})
	fits := func(resources string) bool { return c.Fits(place.Request{Members: times(1, member(resources))}) }
	c.Measure()
	got := []bool{fits("gpu=3"), fits("gpu=4")}
	c.Remove("a", demand("gpu=5"))
	got = append(got, fits("gpu=8"))
	c.Measure()
	c.SetNode(node{name: "b", has: "gpu=16"}.build())
	if diff := cmp.Diff([]bool{true, false, true, true}, append(got, fits("gpu=16"))); diff != "" {
		t.Error(diff)
	}
}

func TestMove(t *testing.T) {
	nodes := append(slices.Clone(zoned), node{name: "d", labels: "zone=1", used: "gpu=1"}, node{name: "e", labels: "zone=1", used: "gpu=8"})
	for name, tc := range map[string]struct {
		request place.Request
		among   []string
		want    string
	}{
		"to the fullest offered node": {place.Request{Members: times(2, member("gpu=4"))}, []string{"c", "d", "e"}, "d"},
		"never to its own":            {place.Request{Members: times(2, member("gpu=4"))}, []string{"b"}, ""},
		"within the topology":         {place.Request{Members: times(2, member("gpu=4")), Topology: "zone"}, []string{"c"}, ""},
		"not beside one it avoids":    {place.Request{Members: times(2, member("gpu=4", avoids(corev1.LabelHostname, "train")))}, []string{"a", "c"}, "c"},
	} {
		t.Run(name, func(t *testing.T) {
			c, p := clusterOf(nodes...), place.Placement{"a", "b"}
			count(c, tc.request, p)
			if got, ok := c.Move(tc.request, p, 1, tc.among); got != tc.want || ok != (got != "") {
				t.Errorf("got %q, %v; want %q", got, ok, tc.want)
			}
		})
	}
}

func TestTrade(t *testing.T) {
	c := clusterOf(zoned...)
	r, p := place.Request{Members: times(4, member("", spreads("zone", 1)))}, place.Placement{"a", "c", "a", "c"}
	count(c, r, p)
	if got, ok := c.Trade(r, p, 2, []string{"c"}, func(sibling int) bool { return sibling > 1 }); got != 3 || !ok {
		t.Errorf("got %d, %v; want the sibling on c that has not arrived", got, ok)
	}
	if _, ok := c.Trade(r, p, 2, []string{"b"}, func(int) bool { return true }); ok {
		t.Error("traded for a node that was not offered")
	}
}

func TestTwin(t *testing.T) {
	nodes := []node{{name: "a", labels: "rack=1"}, {name: "busy", used: "cpu=1"}, {name: "big", has: "cpu=96"}, {name: "liked", labels: "cache=warm"}, {name: "twin"}}
	m := member("gpu=4", prefers("cache", "warm"))
	for name, tc := range map[string]struct {
		request   place.Request
		placement place.Placement
		want      string
	}{
		"only a node that is the same":   {place.Request{Members: times(1, m)}, place.Placement{"a"}, "twin"},
		"not when it shares its node":    {place.Request{Members: times(2, m)}, place.Placement{"a", "a"}, ""},
		"not a sibling's node":           {place.Request{Members: times(2, m)}, place.Placement{"a", "twin"}, ""},
		"not with a topology at stake":   {place.Request{Members: times(1, m), PreferTopology: []string{"rack"}}, place.Placement{"a"}, ""},
		"a label of no node is no stake": {place.Request{Members: times(1, m), PreferTopology: []string{"row"}}, place.Placement{"a"}, "twin"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clusterOf(nodes...)
			count(c, tc.request, tc.placement)
			if got, ok := c.Twin(tc.request, tc.placement, 0, []string{"busy", "big", "liked", "twin"}); got != tc.want || ok != (got != "") {
				t.Errorf("got %q, %v; want %q", got, ok, tc.want)
			}
		})
	}
}

func TestInterchangeable(t *testing.T) {
	c := largeCluster(300, func(int) int { return 0 })
	c.Add("node-0000", demand("gpu=1"))
	r := place.Request{Members: times(4, member("gpu=4"))}
	got := c.Interchangeable(r, place.Placement{"node-0000", "node-0001", "node-0001", "node-0002"})
	if diff := cmp.Diff([]bool{false, false, false, true}, got); diff != "" {
		t.Errorf("only a member alone on a common node has twins:\n%s", diff)
	}
}

func TestHasRoomAllocatesNothing(t *testing.T) {
	c, d := clusterOf(node{name: "a"}), demand("gpu=1 cpu=1", 80)
	allocations := testing.AllocsPerRun(10, func() {
		if !c.HasRoom("a", d) {
			t.Error("an empty node has no room")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for each call", allocations)
	}
}
