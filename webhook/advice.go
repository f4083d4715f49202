package webhook

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
)

// advise gives the warnings about a pod that is admitted.
func (o Options) advise(m *member) []string {
	pod, spec := m.pod, m.spec
	warnings := wire.Advise(pod, spec)
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		if gpus := o.Defaults.GPUs(c); gpus > 1 && !pod.Spec.HostIPC && !mountsSharedMemory(c) {
			warn("container %s has %d GPUs and the default 64 MiB of /dev/shm, too little for NCCL: mount an emptyDir with medium: Memory there", gang.Quote(c.Name), gpus)
		}
	}
	if spec.Address == gang.DNS && pod.Spec.DNSPolicy == corev1.DNSDefault {
		warn("dnsPolicy: Default uses the node's resolver, which may not know the members' names: remove the field")
	}
	if policy := pod.Spec.RestartPolicy; m.bare() && (policy == "" || policy == corev1.RestartPolicyAlways) {
		warn("with restartPolicy: Always, the default, a finished container starts again and the gang cannot succeed: write restartPolicy: Never")
	}
	if w := spec.Window; w != nil {
		if start, stop := w.Zones(); start != stop {
			warn("%s is in %s but %s in %s: each needs its own CRON_TZ", gang.KeyStart, start, gang.KeyStop, stop)
		}
	}
	return warnings
}

func mountsSharedMemory(c *corev1.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool {
		at := path.Clean(mount.MountPath)
		return at == "/dev/shm" || at == "/dev"
	})
}

// advisePodSecurity warns of what the API server cannot, as it sees a template without the ports that Muster will add.
func (o Options) advisePodSecurity(m *member) []string {
	if len(m.ports) == 0 || o.NamespaceLabels == nil {
		return nil
	}
	level := o.NamespaceLabels(m.pod.Namespace)["pod-security.kubernetes.io/enforce"]
	if level != "baseline" && level != "restricted" {
		return nil
	}
	return []string{fmt.Sprintf("namespace %s enforces the Pod Security level %s, which will refuse these pods' host ports: remove %s and hostNetwork, or use a privileged namespace",
		m.pod.Namespace, level, gang.KeyHostPorts)}
}
