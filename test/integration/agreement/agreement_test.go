// Package agreement_test gives the same random nodes and pods to the planner
// and to the real kube-scheduler. For each pod they must name the same nodes.
package agreement_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the random nodes and pods")
	probes = flag.Int("probes", 300, "number of pods to ask about")
)

const (
	// kube-scheduler looks at all nodes if there are fewer than 100.
	nodes         = 60
	residents     = 60
	schedulerName = "witness"
	runtimeClass  = "heavy"
)

// probe is a pod that waits, with the members of its gang that run already.
type probe struct {
	pod      *corev1.Pod
	siblings []*corev1.Pod
	volume   *corev1.NodeSelector
}

func TestPlannerAndSchedulerAgreeOnFit(t *testing.T) {
	c := clustertest.Start(t, cluster.Options{NoMuster: true, NoKubelet: true, ControlPlane: controlplane.Options{NoNodeLifecycle: true}})
	d := dice{rand.New(rand.NewPCG(*seed, 0))}
	planner, all := populate(t, c, d)
	offers := listen(t, c)

	verdicts := map[bool]int{}
	for _, p := range all {
		want, got := offers(p.pod), p.planned(planner)
		verdicts[true], verdicts[false] = verdicts[true]+len(want), verdicts[false]+nodes-len(want)
		if diff := cmp.Diff(want, got); diff != "" {
			spec, _ := yaml.Marshal(p.pod.Spec)
			t.Errorf("seed %d, pod %s %v (-kube-scheduler +planner):\n%s\n%s", *seed, p.pod.Name, p.pod.Labels, diff, spec)
		}
	}
	t.Logf("%d pairs of pod and node fit, and %d do not", verdicts[true], verdicts[false])
	if min(verdicts[true], verdicts[false]) < nodes*len(all)/10 {
		t.Error("the cases are one-sided")
	}
}

// planned lists the nodes on which the planner would put the pod.
func (p probe) planned(planner *place.Cluster) (names []string) {
	members := []place.Member{{Shape: place.ShapeOf(p.pod), Demand: place.DemandOf(p.pod)}}
	if p.volume != nil {
		members[0].Volumes = []*corev1.NodeSelector{p.volume}
	}
	for _, sibling := range p.siblings {
		members = append(members, place.Member{Shape: place.ShapeOf(sibling), At: sibling.Spec.NodeName})
	}
	for i := range nodes {
		members[0].Only = []string{nodeName(i)}
		if placement, short := planner.Plan(place.Request{Members: members}); short == nil {
			names = append(names, placement[0])
		}
	}
	slices.Sort(names)
	return names
}

// populate creates everything, and gives the planner each object as the API server stored it.
func populate(t *testing.T, c *cluster.Cluster, d dice) (*place.Cluster, []probe) {
	objects := []client.Object{&nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: runtimeClass}, Handler: runtimeClass,
		Overhead: &nodev1.Overhead{PodFixed: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("1Gi")}},
	}}
	for i := range nodes {
		objects = append(objects, d.node(i))
	}
	// Without the toleration, a NoExecute taint would evict the pod in the middle of the test.
	somewhere := func(pod *corev1.Pod) {
		pod.Spec.NodeName, pod.Spec.Tolerations = nodeName(d.IntN(nodes)), []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	for i := range residents {
		objects = append(objects, d.pod("resident", fmt.Sprint("resident-", i), d.demanding, somewhere))
	}
	all := make([]probe, *probes)
	for i := range all {
		name, p := fmt.Sprint("probe-", i), &all[i]
		p.pod = d.pod(name, name, d.demanding, d.choosy)
		if d.oneIn(2) {
			d.unsociable(p.pod)
			for n := range d.IntN(6) {
				p.siblings = append(p.siblings, d.pod(name, fmt.Sprint(name, "-", n), d.unsociable, somewhere))
				objects = append(objects, p.siblings[n])
			}
		}
		if d.oneIn(8) {
			p.volume = d.nodeSelector()
			objects = append(objects, mount(p.pod, p.volume)...)
		}
		objects = append(objects, p.pod)
	}
	create(t, c, objects[:1])
	create(t, c, objects[1:])
	// A claim that the volume controller sees before its volume is Lost until the next resync.
	clustertest.Eventually(t, func() error {
		claims, err := c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(t.Context(), metav1.ListOptions{})
		if err == nil && slices.ContainsFunc(claims.Items, func(claim corev1.PersistentVolumeClaim) bool { return claim.Status.Phase != corev1.ClaimBound }) {
			return errors.New("not every claim is bound")
		}
		return err
	})

	planner := place.NewCluster([]corev1.ResourceName{cluster.GPU})
	for _, object := range objects {
		switch o := object.(type) {
		case *corev1.Node:
			planner.SetNode(place.NodeOf(o))
		case *corev1.Pod:
			if o.Spec.NodeName != "" {
				planner.Add(o.Spec.NodeName, place.DemandOf(o))
			}
		}
	}
	return planner, all
}

func create(t *testing.T, c *cluster.Cluster, objects []client.Object) {
	var group errgroup.Group
	group.SetLimit(8)
	for _, object := range objects {
		group.Go(func() error { return c.Objects.Create(t.Context(), object) })
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

// mount gives a pod a claim that is bound to a volume with some node affinity.
func mount(pod *corev1.Pod, affinity *corev1.NodeSelector) []client.Object {
	for i := range affinity.NodeSelectorTerms {
		// kube-scheduler matches volumes against labels alone.
		affinity.NodeSelectorTerms[i].MatchFields = nil
	}
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}}}}
	return []client.Object{
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Spec: corev1.PersistentVolumeSpec{
			AccessModes: modes, Capacity: size, NodeAffinity: &corev1.VolumeNodeAffinity{Required: affinity},
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
		}},
		&corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Annotations: map[string]string{volume.AnnBindCompleted: "yes"}},
			Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: pod.Name, Resources: corev1.VolumeResourceRequirements{Requests: size}},
		},
	}
}

// listen starts a scheduler whose extender notes the nodes that passed the
// scheduler's own filters and refuses them all, so that no probe affects
// another. It starts last, and so knows every object before it looks at a pod.
func listen(t *testing.T, c *cluster.Cluster) (offers func(*corev1.Pod) []string) {
	var mu sync.Mutex
	offered := map[string][]string{}
	extender := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var args extenderv1.ExtenderArgs
		if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		offered[args.Pod.Name] = slices.Sorted(slices.Values(*args.NodeNames))
		fmt.Fprint(w, `{"NodeNames": []}`)
	}))
	t.Cleanup(extender.Close)
	scheduler, err := c.NewScheduler(schedulerName, fmt.Appendf(nil,
		`{profiles: [{schedulerName: %s}], extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, httpTimeout: 1m}]}`,
		schedulerName, extender.URL), nil)
	if err == nil {
		err = scheduler.Start(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return func(pod *corev1.Pod) []string {
		clustertest.Eventually(t, func() error {
			stored, err := c.Client.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
			if err == nil && !slices.ContainsFunc(stored.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
				return fmt.Errorf("%s has no verdict: %v", pod.Name, stored.Status.Conditions)
			}
			return err
		})
		mu.Lock()
		defer mu.Unlock()
		return offered[pod.Name]
	}
}
