package gang

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// defaultContainer is the annotation by which kubectl picks a pod's main container.
const defaultContainer = "kubectl.kubernetes.io/default-container"

func (s *settings) containers(spec *Spec, pod *corev1.Pod, d Defaults) {
	switch {
	case s.has(KeyContainers):
		s.namedContainers(spec, pod)
	case len(pod.Spec.Containers) > MaxWired:
		s.fail(KeyContainers, "required, as the pod has more than the %d containers that can be wired", MaxWired)
	default:
		spec.Containers = containerNames(pod.Spec.Containers)
		spec.Counted = mainContainer(pod, d)
		otherContainers(spec, pod, d)
	}
	gpus, claims := 0, false
	for i := range pod.Spec.Containers {
		if c := &pod.Spec.Containers[i]; slices.Contains(spec.Containers, c.Name) {
			gpus, claims = gpus+d.GPUs(c), claims || len(c.Resources.Claims) > 0
		}
	}
	if spec.HasGPUs = gpus > 0 || claims; claims && !s.has(KeyProcs) {
		spec.ClaimsProcs, spec.RequestedGPUs = true, gpus
		if bound, err := strconv.Atoi(pod.Annotations[AnnotationProcs]); err == nil && pod.Spec.NodeName != "" {
			gpus = bound
		}
	}
	spec.Procs = s.number(KeyProcs, 1, MaxProcs, procsFor(gpus))
}

func procsFor(gpus int) int { return min(max(gpus, 1), MaxProcs) }

// WithClaimedGPUs is the spec of a pod whose wired containers get so many GPUs through ResourceClaims.
func (s *Spec) WithClaimedGPUs(gpus int) *Spec {
	if !s.ClaimsProcs {
		return s
	}
	counted := *s
	counted.Procs = procsFor(s.RequestedGPUs + gpus)
	return &counted
}

// namedContainers may wire init containers too. Those never count, and go
// last so that the first, which declares the ports, runs for the pod's life.
func (s *settings) namedContainers(spec *Spec, pod *corev1.Pod) {
	regular, initial := containerNames(pod.Spec.Containers), containerNames(pod.Spec.InitContainers)
	var early []string
	for _, name := range s.list(KeyContainers, MaxWired) {
		switch {
		case slices.Contains(spec.Counted, name) || slices.Contains(early, name):
			s.fail(KeyContainers, "%s is named twice", Quote(name))
		case slices.Contains(regular, name):
			spec.Counted = append(spec.Counted, name)
		case slices.Contains(initial, name):
			early = append(early, name)
		default:
			s.problems = append(s.problems, NotOneOf(KeyContainers, name, slices.Concat(regular, initial)))
			return
		}
	}
	if len(early) > 0 && len(spec.Counted) == 0 {
		s.fail(KeyContainers, "names only init containers: add the one that does the work")
	}
	spec.Containers = slices.Concat(spec.Counted, early)
}

func containerNames(containers []corev1.Container) []string {
	names := make([]string, len(containers))
	for i := range containers {
		names[i] = containers[i].Name
	}
	return names
}

// mainContainer is the one whose exit ends the pod's work, whatever its sidecars do.
func mainContainer(pod *corev1.Pod, d Defaults) []string {
	for _, suits := range []func(*corev1.Container) bool{
		func(c *corev1.Container) bool { return c.Name == pod.Annotations[defaultContainer] },
		func(c *corev1.Container) bool { return d.GPUs(c) > 0 },
		func(c *corev1.Container) bool { return len(c.Resources.Claims) > 0 },
		func(c *corev1.Container) bool { return !isMeshProxy(c.Name) },
		func(*corev1.Container) bool { return true },
	} {
		for i := range pod.Spec.Containers {
			if c := &pod.Spec.Containers[i]; suits(c) {
				return []string{c.Name}
			}
		}
	}
	return nil
}

// otherContainers guesses what the containers that do not count are for. One may be a second trainer, or upload the result.
func otherContainers(spec *Spec, pod *corev1.Pod, d Defaults) {
	for i, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		ordinary := i < len(pod.Spec.Containers)
		if slices.Contains(spec.Counted, c.Name) || !ordinary && !IsSidecar(&c) {
			continue
		}
		if d.GPUs(&c) > 0 || len(c.Resources.Claims) > 0 {
			spec.Vital = append(spec.Vital, c.Name)
		}
		if ordinary && !isMeshProxy(c.Name) {
			spec.Awaited = append(spec.Awaited, c.Name)
		}
	}
}

// IsSidecar reports whether an init container runs for as long as its pod does.
func IsSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func isMeshProxy(name string) bool {
	switch name {
	case "istio-proxy", "linkerd-proxy", "envoy", "envoy-sidecar", "kuma-sidecar", "consul-dataplane", "daprd":
		return true
	}
	return false
}

// GPUs is how many accelerators a container asks for. In a template, only the limit need be set.
func (d Defaults) GPUs(c *corev1.Container) (gpus int) {
	for i, list := range []corev1.ResourceList{c.Resources.Limits, c.Resources.Requests} {
		for name, quantity := range list {
			if _, limited := c.Resources.Limits[name]; (i == 0 || !limited) && d.IsAccelerator(name) {
				gpus += int(min(max(quantity.Value(), 0), MaxProcs))
			}
		}
	}
	return gpus
}
