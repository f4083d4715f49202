package webhook

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/workload"
)

// MutatePod checks and wires a pod that is being created, given as JSON. On its
// own result it finds nothing to change. The error is for JSON that is no pod.
func (o Options) MutatePod(namespace string, raw []byte) (Verdict, error) {
	pod := &corev1.Pod{}
	if err := decode(raw, pod); err != nil {
		return Verdict{}, err
	}
	if !metav1.HasLabel(pod.ObjectMeta, gang.Label) {
		return Verdict{}, nil
	}
	pod.Namespace = namespace
	m, refusal := o.admitNew(pod)
	if refusal != nil {
		return Verdict{Refusal: refusal}, nil //nolint:nilerr // A refusal is an answer, not a failure.
	}
	m.gateless = len(pod.Spec.SchedulingGates) == 0 && o.Cluster != nil && o.Cluster.StartsAtOnce(m.admitted, o.dryRun)
	verdict := Verdict{Patch: m.patch(o.SchedulerName, raw)}
	if m.bare() {
		verdict.Warnings = o.advise(m)
	}
	return verdict, nil
}

// admitNew is admit for a pod that is being created.
func (o Options) admitNew(pod *corev1.Pod) (m *member, err error) {
	var membership *gang.Membership
	if o.Membership != nil {
		if membership, err = o.Membership(pod); err != nil {
			return nil, err
		}
	}
	if m, err = o.admit(pod, membership); err != nil {
		return nil, err
	}
	if !workload.KindOf(workload.OwnerOf(m.admitted)).IsWatched() && !isRestored(pod) {
		// Nobody has checked its template, and it may be the only pod of that.
		problems, _ := wire.Contradictions(m.admitted, m.spec, wire.Count{Gang: m.spec.Size, Template: 1})
		return m, append(problems, o.meshProblems(m, m.spec.Size)...).Err()
	}
	return m, nil
}

func (m *member) patch(scheduler string, raw []byte) patch {
	pod, p := m.pod, &patch{}
	p.setStrings("/metadata/labels", pod.Labels, m.labels)
	p.setStrings("/metadata/annotations", pod.Annotations, m.annotations)
	p.setString("/spec/schedulerName", pod.Spec.SchedulerName, scheduler)
	p.setString("/spec/hostname", pod.Spec.Hostname, m.hostname)
	p.setString("/spec/subdomain", pod.Spec.Subdomain, m.subdomain)
	if policy := pod.Spec.DNSPolicy; m.spec.Address == gang.DNS && pod.Spec.HostNetwork && (policy == "" || policy == corev1.DNSClusterFirst) {
		// On the host network, ClusterFirst means the node's resolver.
		p.add("/spec/dnsPolicy", corev1.DNSClusterFirstWithHostNet)
	}
	if gate := (corev1.PodSchedulingGate{Name: gang.Gate}); !m.gateless && !slices.Contains(pod.Spec.SchedulingGates, gate) {
		splice(p, "/spec/schedulingGates", pod.Spec.SchedulingGates, func(int) bool { return false }, nil, []corev1.PodSchedulingGate{gate})
	}
	if m.ofJob() {
		m.untrack(p)
	}
	for i := range pod.Spec.InitContainers {
		path, c := fmt.Sprintf("/spec/initContainers/%d", i), &pod.Spec.InitContainers[i]
		m.patchContainer(p, path, c)
		reportLog(p, path, c)
	}
	for i := range pod.Spec.Containers {
		path, c := fmt.Sprintf("/spec/containers/%d", i), &pod.Spec.Containers[i]
		if m.patchContainer(p, path, c); slices.Contains(m.spec.Containers, c.Name) {
			reportLog(p, path, c)
		}
	}
	var volumes []corev1.Volume
	if volume := m.wired[m.spec.Containers[0]].Volume; volume != nil {
		volumes = append(volumes, *volume)
	}
	splice(p, "/spec/volumes", pod.Spec.Volumes, func(i int) bool { return pod.Spec.Volumes[i].Name == wire.VolumeName }, volumes, nil)
	m.patchMarker(p, raw)
	return *p
}

// untrack keeps a Job from counting the pod's end or its containers' restarts: what those mean is for the gang to say.
func (m *member) untrack(p *patch) {
	if i := slices.Index(m.pod.Finalizers, batchv1.JobTrackingFinalizer); i >= 0 {
		p.remove(fmt.Sprintf("/metadata/finalizers/%d", i))
	}
	if m.pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		p.add("/spec/restartPolicy", corev1.RestartPolicyNever)
	}
}

// reportLog has the kubelet copy the end of a container's log to the pod's status if it fails, which is
// how Muster gets it. A container with a path of its own for that message has other plans for it.
func reportLog(p *patch, path string, c *corev1.Container) {
	if cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault) == corev1.TerminationMessagePathDefault {
		p.setString(path+"/terminationMessagePolicy", string(c.TerminationMessagePolicy), string(corev1.TerminationMessageFallbackToLogsOnError))
	}
}

// patchContainer also clears a container that an earlier admission wired and this one does not.
func (m *member) patchContainer(p *patch, path string, c *corev1.Container) {
	injection := m.wired[c.Name]
	splice(p, path+"/env", c.Env, wire.Injected(c.Env), injection.Before, injection.After)

	var ports []corev1.ContainerPort
	if c.Name == m.spec.Containers[0] {
		ports = wire.ContainerPorts(m.ports)
	}
	splice(p, path+"/ports", c.Ports, func(i int) bool { return wire.IsBlockPort(c.Ports[i]) }, nil, ports)

	// In front, where the mounts that later plugins append do not move it.
	var mounts []corev1.VolumeMount
	if injection.Volume != nil {
		mounts = append(mounts, corev1.VolumeMount{Name: wire.VolumeName, MountPath: wire.MountPath, ReadOnly: true})
	}
	splice(p, path+"/volumeMounts", c.VolumeMounts, func(i int) bool { return c.VolumeMounts[i].Name == wire.VolumeName }, mounts, nil)
}

// patchMarker sets the request and the limit, which the API wants equal for an extended resource.
func (m *member) patchMarker(p *patch, raw []byte) {
	containers := m.pod.Spec.Containers
	if slices.ContainsFunc(containers, func(c corev1.Container) bool { _, ok := c.Resources.Limits[gang.Marker]; return ok }) {
		return
	}
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == m.spec.Containers[0] })
	path, have := fmt.Sprintf("/spec/containers/%d/resources", i), containers[i].Resources
	if have.Limits == nil && have.Requests == nil && !hasResources(raw, i) {
		p.add(path, struct{}{})
	}
	mark := func(path string, list corev1.ResourceList) {
		if len(list) == 0 {
			p.add(path, corev1.ResourceList{gang.Marker: resource.Quantity{}})
		} else {
			p.add(path+"/"+escape(string(gang.Marker)), "0")
		}
	}
	mark(path+"/limits", have.Limits)
	mark(path+"/requests", have.Requests)
}

// hasResources tells what the typed pod cannot: an absent field from one that
// is empty, or that holds only fields unknown to this build.
func hasResources(raw []byte, container int) bool {
	var pod struct {
		Spec struct {
			Containers []struct {
				Resources *struct{} `json:"resources"`
			} `json:"containers"`
		} `json:"spec"`
	}
	err := json.UnmarshalCaseSensitivePreserveInts(raw, &pod)
	return err == nil && container < len(pod.Spec.Containers) && pod.Spec.Containers[container].Resources != nil
}
