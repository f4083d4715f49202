package webhook

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/workload"
)

const labelVeleroRestore = "velero.io/restore-name"

// member is all that admission decides about one pod.
type member struct {
	// pod is the pod as it came. It may have been admitted before: the API
	// server calls again after other webhooks, and users copy pods.
	pod *corev1.Pod
	// admitted is that pod with the labels and annotations below.
	admitted *corev1.Pod
	spec     *gang.Spec
	index    int

	labels, annotations map[string]string
	hostname, subdomain string
	ports               []int32
	// gateless reports that its gang is expected to start at once.
	gateless bool
	// wired is by container name.
	wired map[string]wire.Injection
}

// admit checks a labelled pod and decides what it gains. The pod is not changed.
func (o Options) admit(pod *corev1.Pod, membership *gang.Membership) (*member, error) {
	m := &member{pod: pod, labels: withoutStatus(pod.Labels), annotations: withoutStatus(pod.Annotations), wired: map[string]wire.Injection{}}
	fresh := *pod
	fresh.Labels, fresh.Annotations = m.labels, m.annotations
	m.admitted = &fresh
	switch {
	case membership != nil:
		m.annotations[gang.AnnotationMembership] = membership.String()
	case isRestored(pod):
		m.keep(gang.AnnotationGang, gang.AnnotationMembership)
	}
	spec, err := wire.Parse(&fresh, o.Defaults)
	problems := o.unschedulable(pod)
	if err != nil || len(problems) > 0 {
		return nil, append(gang.ProblemsOf(err), problems...)
	}
	m.spec = spec
	m.index, _ = workload.IndexOf(&fresh)
	m.annotations[gang.AnnotationGang] = spec.Name
	if m.ofJob() {
		m.annotations[gang.AnnotationUntracked] = "true"
	}
	m.deterAutoscalers()
	m.chooseNames()
	if err := o.checkLists(m, spec.Size); err != nil {
		return nil, err
	}
	if m.ports, err = m.choosePorts(o.Ports); err != nil {
		return nil, err
	}
	if len(m.ports) > 0 {
		m.annotations[gang.AnnotationPorts] = wire.FormatPorts(m.ports)
	}
	if err := m.wire(&fresh); err != nil {
		return nil, err
	}
	return m, nil
}

// isRestored reports whether a pod comes from a backup that has dropped its controller, which is about to adopt it.
func isRestored(pod *corev1.Pod) bool {
	return metav1.HasLabel(pod.ObjectMeta, labelVeleroRestore) && pod.Annotations[gang.AnnotationGang] != "" && metav1.GetControllerOfNoCopy(pod) == nil
}

func (m *member) keep(annotations ...string) {
	for _, key := range annotations {
		if value, ok := m.pod.Annotations[key]; ok {
			m.annotations[key] = value
		}
	}
}

func withoutStatus(keys map[string]string) map[string]string {
	kept := make(map[string]string, len(keys)+3)
	maps.Copy(kept, keys)
	maps.DeleteFunc(kept, func(key, _ string) bool { return strings.HasPrefix(key, gang.StatusPrefix) })
	return kept
}

// unschedulable finds what would take a pod past Muster, or keep it from ever arriving.
func (o Options) unschedulable(pod *corev1.Pod) (problems gang.Problems) {
	if name := pod.Spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName && name != o.SchedulerName {
		problems = append(problems, fmt.Errorf("schedulerName: %s would not start the gang together: remove the field, and Muster sets it to %q", gang.Quote(name), o.SchedulerName))
	}
	if name := pod.Spec.NodeName; name != "" {
		problems = append(problems, fmt.Errorf("nodeName: %s would start this pod without its gang: remove the field, and name hosts in %s or a nodeSelector", gang.Quote(name), gang.KeyHosts))
	}
	if len(pod.Spec.Containers) == 0 {
		problems = append(problems, errors.New("containers: there is none to wire"))
	}
	return problems
}

func (m *member) wire(fresh *corev1.Pod) error {
	for _, containers := range [][]corev1.Container{fresh.Spec.InitContainers, fresh.Spec.Containers} {
		for i := range containers {
			c := &containers[i]
			if !slices.Contains(m.spec.Containers, c.Name) {
				continue
			}
			injection, err := wire.Inject(fresh, c, m.spec, m.ports)
			if err != nil {
				return err
			}
			m.wired[c.Name] = injection
		}
	}
	return nil
}

func (m *member) ofJob() bool { return workload.IsBatch(workload.OwnerOf(m.admitted)) }

// bare reports whether a person, not a controller, gets the pod's warnings.
func (m *member) bare() bool { return metav1.GetControllerOfNoCopy(m.pod) == nil }
