package wire

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// The volume through which a framework's files reach a container.
const (
	VolumeName = "muster-hostfile"
	MountPath  = "/etc/mpi"
)

// Injection is what one container gains at admission.
type Injection struct {
	// Before goes in front of the user's env, so that its entries and args can
	// use $(MUSTER_RANK). After holds the twins of entries that use $(...) themselves.
	Before, After []corev1.EnvVar
	// Volume, if not nil, is mounted at MountPath. It is the same for every container of a pod.
	Volume *corev1.Volume
}

// Inject wires one container of a pod that has the given block of host ports.
// The entries that Injected finds are taken to be removed.
func Inject(pod *corev1.Pod, container *corev1.Container, spec *gang.Spec, ports []int32) (Injection, error) {
	e := &env{Peer: Peer{Spec: spec, Ports: ports, Port: chosenPort(pod, spec)}, user: userEntries(container.Env), command: commandOf(container), hostNetwork: pod.Spec.HostNetwork}
	index, isOrdinal := workload.IndexOf(pod)
	e.shares = index > 0 && !isOrdinal && !gang.Declared(&pod.ObjectMeta, gang.KeyRank)
	if _, own := e.user[runVariable]; own {
		return Injection{}, fmt.Errorf("container %s sets %s, by which Muster holds it back until it is wired: remove the variable", gang.Quote(container.Name), runVariable)
	}
	commonEnv(e)
	frameworkOf(spec).env(e)
	e.set(runVariable, e.shared(keyRun))
	inTheWay := func(m corev1.VolumeMount) bool { return m.Name != VolumeName && path.Clean(m.MountPath) == MountPath }
	if len(e.files) > 0 && slices.ContainsFunc(container.VolumeMounts, inTheWay) {
		return Injection{}, fmt.Errorf("container %s mounts %s, where Muster puts the hostfile: use another mountPath", gang.Quote(container.Name), MountPath)
	}
	return Injection{Before: e.before, After: e.after, Volume: e.volume()}, nil
}

// volume requires its keys. An optional one would be filled only some time
// after the container had started.
func (e *env) volume() *corev1.Volume {
	if len(e.files) == 0 {
		return nil
	}
	record := &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: gang.RecordName(e.Spec.Name)},
		DefaultMode:          new(corev1.ConfigMapVolumeSourceDefaultMode),
	}
	for _, f := range e.files {
		record.Items = append(record.Items, corev1.KeyToPath{Key: f.key, Path: f.name})
	}
	return &corev1.Volume{Name: VolumeName, VolumeSource: corev1.VolumeSource{ConfigMap: record}}
}

// Advise gives warnings about wiring that is valid, but unlikely to work.
func Advise(pod *corev1.Pod, spec *gang.Spec) []string {
	var warnings []string
	port := chosenPort(pod, spec)
	switch {
	case port != 0 && spec.HostPorts > 0 && !declaresHostPort(pod):
		warnings = append(warnings, fmt.Sprintf("port %d from env is used instead of Muster's host port, and nothing reserves it on the node: remove the variable", port))
	case spec.Address == gang.NodeIP && spec.HostPorts == 0 && !pod.Spec.HostNetwork && !declaresHostPort(pod):
		warnings = append(warnings, fmt.Sprintf("%s: node-ip reaches no port of this pod: set %s or hostNetwork", gang.KeyAddress, gang.KeyHostPorts))
	}
	if f := frameworkOf(spec); f.advise != nil {
		warnings = append(warnings, f.advise(spec, pod)...)
	}
	return warnings
}

func declaresHostPort(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool {
			return (p.HostPort != 0 || pod.Spec.HostNetwork) && !IsBlockPort(p)
		})
	})
}
