package agreement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/devices"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
)

const nicDriver cluster.Driver = "nic.example.com"

// deviceProbe is a waiting member. Its claim is nil if it requests GPUs as an extended resource.
type deviceProbe struct {
	pod   *corev1.Pod
	claim *resourcev1.ResourceClaim
}

func TestPlannerAndSchedulerAgreeOnDevices(t *testing.T) {
	c := clustertest.Start(t, cluster.Options{NoMuster: true, NoKubelet: true, ControlPlane: controlplane.Options{
		NoNodeLifecycle: true, FeatureGates: "DRAExtendedResource=true",
	}})
	d := dice{rand.New(rand.NewPCG(*seed, 2))}
	class := cluster.GPUDriver.Class()
	class.Spec.ExtendedResourceName = new(string(cluster.GPU))
	objects := []client.Object{class, nicDriver.Class()}
	var allocations []*resourcev1.ResourceClaim
	for i := range nodes {
		equipment, taken := d.equipped(nodeName(i))
		if objects = append(objects, equipment...); taken != nil {
			allocations = append(allocations, taken)
		}
	}
	all := make([]deviceProbe, *probes/3)
	for i := range all {
		if all[i] = d.deviceProbe(fmt.Sprint("probe-", i)); all[i].claim != nil {
			objects = append(objects, all[i].claim)
		}
		objects = append(objects, all[i].pod)
	}
	create(t, c, objects)
	for _, claim := range allocations {
		objects = append(objects, allocate(t, c, claim)...)
	}
	counted, offers := cacheOf(t, objects), listen(t, c)

	fits, misfits := 0, 0
	for _, p := range all {
		want, got := offers(p.pod), plannedWithDevices(counted, p.pod)
		fits, misfits = fits+len(want), misfits+nodes-len(want)
		for i := range nodes {
			if node := nodeName(i); slices.Contains(want, node) != slices.Contains(got, node) {
				claim, _ := yaml.Marshal(p.claim)
				t.Errorf("seed %d, pod %s on %s: only kube-scheduler accepts it: %t\n%s", *seed, p.pod.Name, node, slices.Contains(want, node), claim)
			}
		}
	}
	t.Logf("%d pairs of pod and node fit, and %d do not", fits, misfits)
	if min(fits, misfits) < nodes*len(all)/10 {
		t.Error("the cases are one-sided")
	}
}

// equipped is a node with its slices. Unless it is nil, taken is a claim whose status has some of its GPUs.
func (d dice) equipped(name string) (objects []client.Object, taken *resourcev1.ResourceClaim) {
	gpus, mixed, model := pick(d, 0, 2, 4, 8, 8), d.oneIn(3), pick(d, "a100", "h100")
	if gpus == 0 {
		return []client.Object{cluster.NewNode(name).GPUs(pick(d, 0, 4)).Node()}, nil
	}
	slice := cluster.GPUDriver.Slice(name, gpus, func(i int, device *resourcev1.Device) {
		if mixed {
			model = pick(d, "a100", "h100")
		}
		device.Attributes["model"] = resourcev1.DeviceAttribute{StringValue: new(model)}
		device.Attributes["root"] = resourcev1.DeviceAttribute{IntValue: new(int64(i / 3))}
	})
	objects = []client.Object{cluster.NewNode(name).GPUs(0).Node(), slice, nicDriver.Slice(name, d.IntN(3))}
	if d.oneIn(2) {
		return objects, nil
	}
	count := 1 + d.IntN(gpus)
	taken = cluster.NewClaim(metav1.NamespaceDefault, name, cluster.GPUDriver.Request(count))
	taken.Finalizers = []string{resourcev1.Finalizer}
	taken.Status.Allocation = &resourcev1.AllocationResult{NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}},
	}}}}
	for _, i := range d.Perm(gpus)[:count] {
		results := &taken.Status.Allocation.Devices.Results
		*results = append(*results, resourcev1.DeviceRequestAllocationResult{
			Request: "devices", Driver: slice.Spec.Driver, Pool: name, Device: slice.Spec.Devices[i].Name,
		})
	}
	return objects, taken
}

// allocate stores a claim that is named after its node. Every other one gets a pod that runs on it.
func allocate(t *testing.T, c *cluster.Cluster, claim *resourcev1.ResourceClaim) []client.Object {
	status, objects := claim.Status, []client.Object{claim}
	if len(status.Allocation.Devices.Results)%2 == 0 {
		objects = append(objects, cluster.NewPod(claim.Namespace, "resident-"+claim.Name).Share(claim.Name).On(claim.Name).Pod())
	}
	create(t, c, objects)
	if claim.Status = status; len(objects) > 1 {
		claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: objects[1].GetName(), UID: objects[1].GetUID()}}
	}
	if err := c.Objects.Status().Update(t.Context(), claim); err != nil {
		t.Fatal(err)
	}
	return objects
}

func (d dice) deviceProbe(name string) deviceProbe {
	b := cluster.NewPod(metav1.NamespaceDefault, name).Gang(name).Edit(func(pod *corev1.Pod) {
		pod.Spec.SchedulerName, pod.Annotations = schedulerName, map[string]string{gang.AnnotationGang: name}
	})
	if d.oneIn(8) {
		return deviceProbe{pod: b.GPUs(pick(d, 1, 4, 8)).Pod()}
	}
	const h100, firstRoot = `device.attributes["gpu.nvidia.com"].model == "h100"`, `device.attributes["gpu.nvidia.com"].root == 0`
	claim := cluster.GPUDriver.Request(pick(d, 1, 2, 4), pick(d, nil, []string{h100}, []string{h100, firstRoot})...)
	switch request := &claim.Requests[0]; d.IntN(7) {
	case 0:
		claim.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName("gpu.nvidia.com/root"))}}
	case 1:
		request.Exactly.AllocationMode, request.Exactly.Count = resourcev1.DeviceAllocationModeAll, 0
	case 2:
		request.FirstAvailable, request.Exactly = []resourcev1.DeviceSubRequest{
			{Name: "fast", DeviceClassName: string(cluster.GPUDriver), Count: 2, Selectors: cluster.Selectors(h100)},
			{Name: "many", DeviceClassName: string(cluster.GPUDriver), Count: 4},
		}, nil
	case 3:
		nics := nicDriver.Request(pick(d, 1, 2)).Requests[0]
		nics.Name = "nics"
		claim.Requests = append(claim.Requests, nics)
	}
	return deviceProbe{b.Share(name).Pod(), cluster.NewClaim(metav1.NamespaceDefault, name, claim)}
}

// cacheOf gives Muster's cache each object as the API server stored it.
func cacheOf(t *testing.T, objects []client.Object) *cache.Cache {
	c := cache.New([]corev1.ResourceName{cluster.GPU}, clock.RealClock{})
	var inventory devices.Inventory
	for _, object := range objects {
		switch o := object.(type) {
		case *corev1.Node:
			c.SetNode(cache.NodeOf(o))
		case *corev1.Pod:
			c.SetPod(cache.PodOf(o, gang.Defaults{}))
		case *resourcev1.ResourceClaim:
			c.SetClaim(client.ObjectKeyFromObject(o), devices.ClaimOf(o))
		case *resourcev1.DeviceClass:
			inventory.Classes = append(inventory.Classes, o)
		case *resourcev1.ResourceSlice:
			inventory.Slices = append(inventory.Slices, o)
		}
	}
	for c.RequestCatalog(); len(c.CatalogDue()) > 0; {
		<-c.CatalogDue()
		if err := c.UpdateCatalog(t.Context(), inventory); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func plannedWithDevices(c *cache.Cache, pod *corev1.Pod) (names []string) {
	m, planner := c.Pod(pod.UID).Member, c.Snapshot().Cluster
	for i := range nodes {
		if planner.Fits(place.Request{Members: []place.Member{{Shape: m.Shape, Demand: m.Demand, Only: []string{nodeName(i)}}}}) {
			names = append(names, nodeName(i))
		}
	}
	return names
}
