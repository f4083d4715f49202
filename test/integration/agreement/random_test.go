package agreement_test

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
)

// dice draw from few values, so that pods often fit exactly or miss by one.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

const (
	fpga      corev1.ResourceName = "example.com/fpga"
	hugePages corev1.ResourceName = "hugepages-2Mi"
)

var effects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule}

func nodeName(i int) string { return fmt.Sprint("node-", i) }

func (d dice) node(i int) *corev1.Node {
	b := cluster.NewNode(nodeName(i)).GPUs(pick(d, 0, 4, 8, 8)).
		Capacity(corev1.ResourceCPU, pick(d, "3900m", "8", "16")).
		Capacity(corev1.ResourceMemory, pick(d, "8Gi", "16G", "32Gi")).
		Capacity(corev1.ResourceEphemeralStorage, pick(d, "10Gi", "100Gi")).
		Capacity(corev1.ResourcePods, pick(d, "12", "110", "110", "110")).
		Capacity(hugePages, pick(d, "0", "64Mi")).
		Label(corev1.LabelHostname, fmt.Sprint("host-", i)).
		Label("generation", pick(d, "1", "2", "3", "new"))
	for _, key := range []string{"zone", "rack"} {
		if !d.oneIn(8) {
			b = b.Label(key, pick(d, "a", "b", "c"))
		}
	}
	if d.oneIn(2) {
		b = b.Capacity(fpga, "2")
	}
	node := b.Node()
	if node.Spec.Unschedulable = d.oneIn(10); d.oneIn(3) {
		node.Spec.Taints = []corev1.Taint{{Key: pick(d, "team", "spot"), Value: pick(d, "", "x"), Effect: pick(d, effects...)}}
	}
	if node.Spec.Unschedulable {
		// As the node lifecycle controller would.
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}

func (d dice) resources(names ...corev1.ResourceName) corev1.ResourceList {
	amounts := map[corev1.ResourceName][]string{
		corev1.ResourceCPU: {"0", "100m", "1", "1900m", "2"}, corev1.ResourceMemory: {"1G", "1Gi", "4Gi"},
		corev1.ResourceEphemeralStorage: {"5Gi"}, cluster.GPU: {"1", "2", "4"}, fpga: {"0", "1"}, hugePages: {"32Mi"}, gang.Marker: {"0"},
	}
	list := corev1.ResourceList{}
	for _, name := range names {
		if name == corev1.ResourceCPU || d.oneIn(4) {
			list[name] = resource.MustParse(pick(d, amounts[name]...))
		}
	}
	return list
}

// demanding gives a pod containers of every kind, with requests and host ports.
func (d dice) demanding(pod *corev1.Pod) {
	podLevel := d.oneIn(8)
	ports := d.Perm(6)
	container := func() corev1.Container {
		c := corev1.Container{Name: fmt.Sprint("c", len(ports)), Image: "none"}
		if !podLevel {
			c.Resources.Limits = d.resources(corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, cluster.GPU, fpga, hugePages, gang.Marker)
		}
		if port := int32(8000 + ports[0]); d.oneIn(2) {
			c.Ports = []corev1.ContainerPort{{
				ContainerPort: port, HostPort: pick(d, port, port, 0),
				HostIP: pick(d, "", "0.0.0.0", "127.0.0.2", "127.0.0.3"), Protocol: pick(d, "", corev1.ProtocolTCP, corev1.ProtocolUDP),
			}}
		}
		ports = ports[1:]
		return c
	}
	pod.Spec.Containers = nil
	for range 1 + d.IntN(2) {
		pod.Spec.Containers = append(pod.Spec.Containers, container())
	}
	for range pick(d, 0, 0, 1, 2) {
		c := container()
		if d.oneIn(2) {
			c.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
	}
	if podLevel {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: d.resources(corev1.ResourceCPU, corev1.ResourceMemory)}
	}
	if d.oneIn(6) {
		pod.Spec.RuntimeClassName = ptr.To(runtimeClass)
	}
}

func (d dice) term() (term corev1.NodeSelectorTerm) {
	if d.oneIn(6) {
		operator := pick(d, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
		term.MatchFields = []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: operator, Values: []string{nodeName(d.IntN(nodes))}}}
	}
	for range d.IntN(3) {
		term.MatchExpressions = append(term.MatchExpressions, pick(d, []corev1.NodeSelectorRequirement{
			{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"a", "b"}},
			{Key: "rack", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"a"}},
			{Key: "zone", Operator: corev1.NodeSelectorOpExists},
			{Key: "rack", Operator: corev1.NodeSelectorOpDoesNotExist},
			{Key: "generation", Operator: corev1.NodeSelectorOpGt, Values: []string{"1"}},
			{Key: "generation", Operator: corev1.NodeSelectorOpLt, Values: []string{"3"}},
		}...))
	}
	return term
}

func (d dice) nodeSelector() *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{d.term(), d.term()}[d.IntN(2):]}
}

// choosy gives a pod selectors, node affinity and tolerations.
func (d dice) choosy(pod *corev1.Pod) {
	if d.oneIn(6) {
		pod.Spec.NodeSelector = map[string]string{"zone": pick(d, "a", "b")}
	}
	if d.oneIn(3) {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: d.nodeSelector()}
	}
	for range d.IntN(3) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, pick(d, []corev1.Toleration{
			{Operator: corev1.TolerationOpExists},
			{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists},
			{Key: pick(d, "team", "spot"), Operator: corev1.TolerationOpExists, Effect: pick(d, effects...)},
			{Key: pick(d, "team", "spot"), Value: pick(d, "", "x")},
		}...))
	}
}

// unsociable gives a pod anti-affinity and spread, which select pods of its own gang only.
func (d dice) unsociable(pod *corev1.Pod) {
	selector := func() *metav1.LabelSelector {
		s := &metav1.LabelSelector{MatchLabels: map[string]string{cluster.AppLabel: pod.Labels[cluster.AppLabel]}}
		if d.oneIn(3) {
			s.MatchLabels["role"] = pick(d, roles...)
		}
		return s
	}
	keys := []string{"zone", "rack", corev1.LabelHostname}
	if d.oneIn(3) {
		term := corev1.PodAffinityTerm{TopologyKey: pick(d, keys...), LabelSelector: selector()}
		term.Namespaces = pick(d, nil, nil, []string{"elsewhere"}, []string{pod.Namespace})
		term.NamespaceSelector = pick(d, nil, nil, &metav1.LabelSelector{})
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}
	}
	for _, key := range keys {
		if !d.oneIn(4) {
			continue
		}
		policy := func() *corev1.NodeInclusionPolicy {
			return pick(d, nil, ptr.To(corev1.NodeInclusionPolicyHonor), ptr.To(corev1.NodeInclusionPolicyIgnore))
		}
		c := corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: pick[int32](d, 1, 1, 2), WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector(),
			NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
		}
		if !d.oneIn(5) {
			c.WhenUnsatisfiable, c.MinDomains = corev1.DoNotSchedule, pick(d, nil, nil, ptr.To[int32](3), ptr.To[int32](4))
		}
		if c.LabelSelector.MatchLabels["role"] == "" && d.oneIn(4) {
			c.MatchLabelKeys = []string{"role"}
		}
		pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, c)
	}
}

var roles = []string{"ps", "worker"}

// pod starts a pod of some gang, and lets some of the dice's methods shape it.
func (d dice) pod(app, name string, shapers ...func(*corev1.Pod)) *corev1.Pod {
	pod := cluster.NewPod(metav1.NamespaceDefault, app).Name(name).Label("role", pick(d, roles...)).Pod()
	pod.Labels[cluster.AppLabel], pod.Spec.SchedulerName, pod.Spec.Affinity = app, schedulerName, &corev1.Affinity{}
	for _, shape := range shapers {
		shape(pod)
	}
	return pod
}
