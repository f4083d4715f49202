package place

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Demand is what one pod takes from a node, besides one of its pod slots.
type Demand struct {
	Resources Resources
	Ports     []HostPort
	// Traits are nil for room that no rule between pods concerns.
	Traits *Traits
	// Allocations say which devices a bound pod has, of those that Resources counts.
	Allocations []Allocation
}

// HostPort is a port on a node. An empty IP stands for all its addresses.
type HostPort struct {
	IP       string
	Protocol corev1.Protocol
	Port     int32
}

// DemandOf counts a pod as kube-scheduler does: with init containers, sidecars
// and overhead, and once it is bound with any resize that is under way.
func DemandOf(pod *corev1.Pod) Demand {
	bound := pod.Spec.NodeName != ""
	d := Demand{Resources: ResourcesOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: bound,
		InPlacePodLevelResourcesVerticalScalingEnabled: bound,
	}))}
	d.Traits = traitsOf(pod)
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			d.Ports = appendHostPorts(d.Ports, c)
		}
	}
	for i := range pod.Spec.Containers {
		d.Ports = appendHostPorts(d.Ports, &pod.Spec.Containers[i])
	}
	return d
}

func appendHostPorts(ports []HostPort, c *corev1.Container) []HostPort {
	for _, p := range c.Ports {
		if p.HostPort <= 0 {
			continue
		}
		if p.HostIP == "0.0.0.0" {
			p.HostIP = ""
		}
		ports = append(ports, HostPort{IP: p.HostIP, Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP), Port: p.HostPort})
	}
	return ports
}

// Equal reports whether both take the same.
func (d Demand) Equal(other Demand) bool {
	return d.Resources.Equal(other.Resources) && slices.Equal(d.Ports, other.Ports) && d.Traits.equal(other.Traits) &&
		slices.Equal(d.Allocations, other.Allocations)
}

// Expected is the demand of room that is kept for a pod which is not there. Anti-affinity holds for
// such room, so that the pod can come. It meets no affinity and counts for no spread, as kube-scheduler cannot see it.
func (d Demand) Expected() Demand {
	if d.Traits != nil {
		d.Traits = new(*d.Traits)
		d.Traits.presence = expected
	}
	d.Allocations = nil
	return d
}

// String reads "20417/TCP".
func (p HostPort) String() string { return fmt.Sprintf("%d/%s", p.Port, p.Protocol) }

func (p HostPort) clashes(other HostPort) bool {
	return p.Port == other.Port && p.Protocol == other.Protocol && (p.IP == "" || other.IP == "" || p.IP == other.IP)
}

// portSet is the ports in use on a node, by number. It is never changed in
// place, so that the clones of a Cluster can share it.
type portSet []HostPort

func byNumber(a, b HostPort) int { return cmp.Compare(a.Port, b.Port) }

// clash finds the first of the wanted ports that is in use.
func (s portSet) clash(wanted []HostPort) (HostPort, bool) {
	if len(s) == 0 {
		return HostPort{}, false
	}
	for _, p := range wanted {
		for i, _ := slices.BinarySearchFunc(s, p, byNumber); i < len(s) && s[i].Port == p.Port; i++ {
			if s[i].clashes(p) {
				return p, true
			}
		}
	}
	return HostPort{}, false
}

func (s portSet) with(ports []HostPort) portSet {
	if len(ports) == 0 {
		return s
	}
	s = slices.Concat(s, ports)
	slices.SortFunc(s, byNumber)
	return s
}

func (s portSet) without(ports []HostPort) portSet {
	if len(ports) == 0 {
		return s
	}
	s = slices.Clone(s)
	for _, p := range ports {
		if i := slices.Index(s, p); i >= 0 {
			s = slices.Delete(s, i, i+1)
		}
	}
	return s
}
