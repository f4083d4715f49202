package place_test

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/place"
)

const gpu corev1.ResourceName = "nvidia.com/gpu"

// list reads "gpu=8 cpu=2".
func list(text string) corev1.ResourceList {
	l := corev1.ResourceList{}
	for name, value := range pairs(text) {
		if name == "gpu" {
			name = string(gpu)
		}
		l[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return l
}

func pairs(text string) map[string]string {
	m := map[string]string{}
	for _, field := range strings.Fields(text) {
		key, value, _ := strings.Cut(field, "=")
		m[key] = value
	}
	return m
}

func demand(text string, ports ...int32) place.Demand {
	d := place.Demand{Resources: place.ResourcesOf(list(text))}
	for _, port := range ports {
		d.Ports = append(d.Ports, place.HostPort{Protocol: corev1.ProtocolTCP, Port: port})
	}
	return d
}

// node has 8 GPUs, 64 CPUs and the hostname host-<name> unless told otherwise.
type node struct {
	name, has, labels, used string
	ports                   []int32
	taint                   corev1.TaintEffect
	cordoned                bool
}

func (n node) build() *place.Node {
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: pairs(corev1.LabelHostname + "=host-" + n.name + " " + n.labels)},
		Spec:       corev1.NodeSpec{Unschedulable: n.cordoned},
		Status:     corev1.NodeStatus{Allocatable: list("gpu=8 cpu=64 memory=512Gi pods=110 " + n.has)},
	}
	if n.taint != "" {
		object.Spec.Taints = []corev1.Taint{{Key: "special", Effect: n.taint}}
	}
	return place.NodeOf(object)
}

func clusterOf(nodes ...node) *place.Cluster {
	c := place.NewCluster([]corev1.ResourceName{gpu})
	for _, n := range nodes {
		if c.SetNode(n.build()); n.used != "" || n.ports != nil {
			c.Add(n.name, demand(n.used, n.ports...))
		}
	}
	return c
}

// racks has nodes named <rack><index> in each rack, with the given GPUs free. "z1/a" is rack a in zone z1.
func racks(free map[string][]int) (nodes []node) {
	for path, counts := range free {
		zone, rack, _ := strings.Cut(path, "/")
		for i, count := range counts {
			n := node{name: fmt.Sprint(rack, i), labels: "zone=" + zone + " rack=" + rack}
			if count < 8 {
				n.used = fmt.Sprint("gpu=", 8-count)
			}
			nodes = append(nodes, n)
		}
	}
	return nodes
}

type edit func(*corev1.Pod)

func member(resources string, edits ...edit) place.Member {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Labels: map[string]string{"app": "train"}},
		Spec:       corev1.PodSpec{Affinity: &corev1.Affinity{}, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list(resources)}}}},
	}
	for _, e := range edits {
		e(pod)
	}
	return place.Member{Shape: place.ShapeOf(pod), Demand: place.DemandOf(pod)}
}

func times(n int, m place.Member) []place.Member { return slices.Repeat([]place.Member{m}, n) }

func with(m place.Member, change func(*place.Member)) place.Member {
	change(&m)
	return m
}

func at(node string) place.Member {
	return with(member("gpu=8"), func(m *place.Member) { m.At = node })
}

func selects(labels string) edit { return func(p *corev1.Pod) { p.Spec.NodeSelector = pairs(labels) } }

func labelled(labels string) edit { return func(p *corev1.Pod) { p.Labels = pairs(labels) } }

func tolerates(key string) edit {
	return func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
	}
}

func port(n int32) edit {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Ports = append(p.Spec.Containers[0].Ports, corev1.ContainerPort{HostPort: n})
	}
}

func term(key string, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}}
}

func prefers(key, value string) edit {
	return func(p *corev1.Pod) {
		p.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: term(key, value)}},
		}
	}
}

func volumeIn(key string, values ...string) func(*place.Member) {
	return func(m *place.Member) {
		m.Volumes = []*corev1.NodeSelector{{NodeSelectorTerms: []corev1.NodeSelectorTerm{term(key, values...)}}}
	}
}

func podTerm(key, app string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: pairs("app=" + app)}}}
}

func avoids(key, app string) edit {
	return func(p *corev1.Pod) {
		p.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: podTerm(key, app)}
	}
}

func follows(key, app string) edit {
	return func(p *corev1.Pod) {
		if p.Spec.Affinity.PodAffinity == nil {
			p.Spec.Affinity.PodAffinity = &corev1.PodAffinity{}
		}
		terms := &p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, podTerm(key, app)...)
	}
}

func spreads(key string, skew int32) edit {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: skew, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: podTerm(key, "train")[0].LabelSelector,
		})
	}
}

// outcome is the nodes of a plan, with - for a member left out, or else its shortfall.
func outcome(p place.Placement, short *place.Shortfall) string {
	if short != nil {
		return short.String()
	}
	names := slices.Clone(p)
	for i := range names {
		if names[i] == "" {
			names[i] = "-"
		}
	}
	return strings.Join(names, " ")
}

func count(c *place.Cluster, r place.Request, p place.Placement) {
	for i, name := range p {
		c.Add(name, r.Members[i].Demand)
	}
}
