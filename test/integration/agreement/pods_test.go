package agreement_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
)

// tiers has the label of each namespace.
var tiers = map[string]string{"red": "prod", "green": "prod", "blue": "dev"}

const (
	outsiders  = 150
	indexLabel = "example.com/index"
)

func TestPlannerAndSchedulerAgreeOnOtherPods(t *testing.T) {
	c := clustertest.Start(t, cluster.Options{NoMuster: true, NoKubelet: true, ControlPlane: controlplane.Options{NoNodeLifecycle: true}})
	d := dice{rand.New(rand.NewPCG(*seed, 1))}
	planner := populateWithOutsiders(t, c, d)
	var waiting []client.Object
	for i := range *probes {
		waiting = append(waiting, d.neighbour(fmt.Sprint("probe-", i), d.sociable))
	}
	create(t, c, waiting)
	offers := listen(t, c)

	fit, barred := 0, 0
	for _, object := range waiting {
		p := probe{pod: object.(*corev1.Pod)}
		want := offers(p.pod)
		fit, barred = fit+len(want), barred+len(p.planned(planner.Empty()))-len(want)
		if diff := cmp.Diff(want, p.planned(planner)); diff != "" {
			spec, _ := yaml.Marshal(p.pod.Spec)
			t.Errorf("seed %d, pod %s/%s %v (-kube-scheduler +planner):\n%s\n%s", *seed, p.pod.Namespace, p.pod.Name, p.pod.Labels, diff, spec)
		}
	}
	t.Logf("%d pairs of pod and node fit, and %d would but for other pods", fit, barred)
	if min(fit, barred) < nodes*len(waiting)/10 {
		t.Error("the cases are one-sided")
	}
}

// populateWithOutsiders creates namespaces, nodes and bound pods, of which some terminate, and gives them to a planner as they are stored.
func populateWithOutsiders(t *testing.T, c *cluster.Cluster, d dice) *place.Cluster {
	planner := place.NewCluster([]corev1.ResourceName{cluster.GPU})
	var objects []client.Object
	for name, tier := range tiers {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"tier": tier}}})
	}
	for i := range nodes {
		objects = append(objects, d.node(i))
	}
	create(t, c, objects)
	for _, object := range objects {
		if node, ok := object.(*corev1.Node); ok {
			planner.SetNode(place.NodeOf(node))
			continue
		}
		planner.SetNamespace(object.GetName(), object.GetLabels())
		clustertest.Eventually(t, func() error {
			return c.Objects.Create(t.Context(), cluster.NewPod(object.GetName(), "trial").Pod(), client.DryRunAll)
		})
	}

	var pods []client.Object
	for i := range outsiders {
		pods = append(pods, d.neighbour(fmt.Sprint("outsider-", i), func(pod *corev1.Pod) {
			pod.Spec.NodeName, pod.Spec.Tolerations = nodeName(d.IntN(nodes)), []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			if d.oneIn(6) {
				pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: d.podTerms()}
			}
		}))
	}
	create(t, c, pods)
	for _, pod := range pods {
		// No kubelet confirms the end, so the pod stays.
		if d.oneIn(5) {
			if err := c.Objects.Delete(t.Context(), pod, client.GracePeriodSeconds(3600)); err != nil {
				t.Fatal(err)
			}
		}
		stored, err := c.Client.CoreV1().Pods(pod.GetNamespace()).Get(t.Context(), pod.GetName(), metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		planner.Add(stored.Spec.NodeName, place.DemandOf(stored))
	}
	return planner
}

func (d dice) namespace() string { return pick(d, "red", "green", "blue") }

func (d dice) app() string { return pick(d, "web", "db", "cache", "train", "serve") }

// neighbour is a pod with labels that other pods' rules select.
func (d dice) neighbour(name string, shape func(*corev1.Pod)) *corev1.Pod {
	pod := d.pod(d.app(), name)
	pod.Namespace, pod.Labels[indexLabel] = d.namespace(), pick(d, "0", "1")
	shape(pod)
	return pod
}

func (d dice) podSelector() *metav1.LabelSelector {
	if d.oneIn(20) {
		return pick(d, nil, &metav1.LabelSelector{})
	}
	s := &metav1.LabelSelector{MatchLabels: map[string]string{cluster.AppLabel: d.app()}}
	if d.oneIn(4) {
		s.MatchLabels, s.MatchExpressions = nil, []metav1.LabelSelectorRequirement{
			{Key: cluster.AppLabel, Operator: pick(d, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), Values: []string{d.app(), d.app()}[d.IntN(2):]},
		}
	}
	return s
}

func (d dice) podTerms() (terms []corev1.PodAffinityTerm) {
	for range pick(d, 1, 1, 2) {
		term := corev1.PodAffinityTerm{TopologyKey: pick(d, "zone", "rack", corev1.LabelHostname, corev1.LabelHostname), LabelSelector: d.podSelector()}
		term.Namespaces = pick(d, nil, nil, []string{d.namespace()}, []string{"red", "blue"})
		term.NamespaceSelector = pick(d, nil, nil, nil, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"tier": pick(d, "prod", "dev")}})
		if term.LabelSelector != nil {
			term.MatchLabelKeys, term.MismatchLabelKeys = pick(d, nil, nil, []string{"role"}), pick(d, nil, nil, []string{indexLabel})
		}
		terms = append(terms, term)
	}
	return terms
}

// sociable gives a pod affinity, anti-affinity and spread, which select any pods.
func (d dice) sociable(pod *corev1.Pod) {
	if d.oneIn(3) {
		d.choosy(pod)
	}
	if d.oneIn(3) {
		terms := d.podTerms()
		if d.oneIn(4) {
			// It is the first of its kind.
			pod.Labels[cluster.AppLabel] = "new"
			terms[0].LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{cluster.AppLabel: "new"}}
		}
		pod.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	}
	if d.oneIn(4) {
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: d.podTerms()}
	}
	if d.oneIn(2) {
		spread := d.pod(pod.Labels[cluster.AppLabel], pod.Name, d.unsociable)
		pod.Spec.TopologySpreadConstraints = spread.Spec.TopologySpreadConstraints
	}
}
