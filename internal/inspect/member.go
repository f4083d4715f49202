package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/workload"
)

// Member is one pod of a gang.
type Member struct {
	// Rank is gang.NoIndex until the pod or its placement settles it.
	Rank    int    `json:"rank"`
	Role    string `json:"role,omitempty"`
	Pod     string `json:"pod"`
	Node    string `json:"node,omitempty"`
	Address string `json:"address,omitempty"`
	Ports   []int  `json:"ports,omitempty"`
	// State is one word, as in kubectl's STATUS column, and Detail what the pod says about it.
	State   string `json:"state"`
	Detail  string `json:"detail,omitempty"`
	Health  Health `json:"health"`
	Ready   bool   `json:"ready"`
	Attempt int    `json:"attempt"`
	// Earlier marks a pod that is left from an attempt before the current one.
	Earlier bool `json:"earlier,omitempty"`

	pod *corev1.Pod
	// spec is nil if the pod's keys cannot be read.
	spec *gang.Spec
	// done reports that the record has its rank as done.
	done bool
}

// Health sorts the open set of states into a few kinds.
type Health string

// The kinds of state.
const (
	Waiting Health = "waiting"
	Working Health = "working"
	Done    Health = "done"
	Broken  Health = "broken"
)

func memberOf(pod *corev1.Pod, record *gang.Record, gpus []corev1.ResourceName) Member {
	m := Member{Rank: gang.NoIndex, Pod: pod.Name, Node: pod.Spec.NodeName, pod: pod}
	if spec, err := wire.Parse(pod, gang.Defaults{GPUResources: gpus}); err == nil {
		m.spec = spec
		for _, port := range wire.PeerOf(pod, spec).Ports {
			m.Ports = append(m.Ports, int(port))
		}
		index, isOrdinal := workload.IndexOf(pod)
		if first, _ := gang.Layout(spec.Roles).Span(spec.Role); index != gang.NoIndex && !isOrdinal {
			m.Rank = first + index
		}
		if len(spec.Roles) > 0 {
			m.Role = plain(spec.Role)
		}
	}
	if record != nil {
		m.Attempt = record.Attempt
	}
	if rank, err := strconv.Atoi(pod.Annotations[gang.AnnotationRank]); err == nil {
		m.Rank = rank
	}
	if attempt, err := strconv.Atoi(pod.Annotations[gang.AnnotationAttempt]); err == nil {
		m.Attempt, m.Earlier = attempt, attempt < m.Attempt
	}
	m.done = record != nil && gang.Ranks(record.State.Done).Has(m.Rank)
	m.Address = m.address()
	state, health, detail := m.state()
	if state == "Gated" && record != nil && record.Phase.Active() && m.replacesDone(record) {
		state, detail = "Standby", "runs only if the gang restarts"
	}
	m.State, m.Health, m.Detail = plain(state), health, plain(detail)
	m.Ready = pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && member.Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
	return m
}

// replacesDone reports whether a pod that waits is the one that a Job makes in place of one that has succeeded.
func (m *Member) replacesDone(record *gang.Record) bool {
	if m.Rank == gang.NoIndex {
		return len(record.State.Done) > 0 && len(record.State.Vacancies) == 0
	}
	return m.done
}

// compareMembers orders by rank, with the unranked after them and earlier attempts last.
func compareMembers(a, b Member) int {
	order := func(m Member) int {
		switch {
		case m.Earlier:
			return 2
		case m.Rank == gang.NoIndex:
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(b.Attempt, a.Attempt), cmp.Compare(a.Rank, b.Rank),
		b.pod.CreationTimestamp.Compare(a.pod.CreationTimestamp.Time), cmp.Compare(a.Pod, b.Pod))
}

// address is the one at which the member's peers reach it.
func (m *Member) address() string {
	switch {
	case m.Node == "" || m.spec == nil:
		return ""
	case m.spec.Address == gang.DNS:
		return m.pod.Spec.Hostname + "." + m.pod.Spec.Subdomain
	case m.spec.Address == gang.NodeIP:
		return m.pod.Status.HostIP
	}
	return m.pod.Status.PodIP
}

// container is the one whose log and exit code speak for the member.
func (m *Member) container() string {
	if m.spec != nil && len(m.spec.Counted) > 0 {
		return m.spec.Counted[0]
	}
	return m.pod.Spec.Containers[0].Name
}

// status is empty for a container of which the kubelet has said nothing.
func (m *Member) status(container string) corev1.ContainerStatus {
	for _, s := range slices.Concat(m.pod.Status.ContainerStatuses, m.pod.Status.InitContainerStatuses) {
		if s.Name == container {
			return s
		}
	}
	return corev1.ContainerStatus{}
}

func (m *Member) state() (state string, health Health, detail string) {
	pod := m.pod
	main := m.status(m.container()).State
	switch {
	case main.Terminated != nil && main.Terminated.ExitCode == 0 && !m.wasCutShort():
		return "Completed", Done, ""
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason == "DeadlineExceeded":
		// This is how Muster stops a pod whose log is to be kept.
		if t := main.Terminated; t != nil {
			return "Stopped", Broken, fmt.Sprintf("exit code %d", t.ExitCode)
		}
		return "Stopped", Broken, ""
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "":
		return pod.Status.Reason, Broken, pod.Status.Message
	case pod.DeletionTimestamp != nil:
		return "Terminating", Waiting, ""
	case main.Terminated != nil:
		return cmp.Or(main.Terminated.Reason, "Error"), Broken, fmt.Sprintf("exit code %d", main.Terminated.ExitCode)
	case m.Node == "":
		return unboundState(pod)
	}
	if state, health, detail := startingState(pod); state != "" {
		return state, health, detail
	}
	switch pod.Status.Phase {
	case corev1.PodRunning:
		return "Running", Working, ""
	case corev1.PodSucceeded:
		return "Completed", Done, ""
	case corev1.PodFailed:
		return "Error", Broken, pod.Status.Message
	}
	return "Starting", Waiting, ""
}

// wasCutShort reports whether the main container may have exited only because its pod was told to go.
func (m *Member) wasCutShort() bool {
	return !m.done && (m.pod.DeletionTimestamp != nil || m.pod.Status.Reason != "")
}

func unboundState(pod *corev1.Pod) (state string, health Health, detail string) {
	if len(pod.Spec.SchedulingGates) == 0 {
		return "Scheduling", Waiting, member.Condition(pod, corev1.PodScheduled).Message
	}
	for _, gate := range pod.Spec.SchedulingGates {
		if gate.Name != gang.Gate {
			return "Gated", Waiting, "also by " + gate.Name
		}
	}
	return "Gated", Waiting, ""
}

// startingState names the first container that is held up, if there is one.
func startingState(pod *corev1.Pod) (state string, health Health, detail string) {
	for i, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		prefix := ""
		if i < len(pod.Status.InitContainerStatuses) {
			prefix = "Init:"
		}
		switch waiting, ended := s.State.Waiting, s.State.Terminated; {
		case prefix != "" && ended != nil && ended.ExitCode != 0:
			return prefix + cmp.Or(ended.Reason, "Error"), Broken, fmt.Sprintf("%s: exit code %d", s.Name, ended.ExitCode)
		case waiting == nil || waiting.Reason == "":
		case waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing":
			return waiting.Reason, Waiting, ""
		case waiting.Reason == "CreateContainerConfigError" && awaitsPeers(waiting.Message):
			return "AwaitingPeers", Waiting, ""
		default:
			return prefix + waiting.Reason, Broken, waiting.Message
		}
	}
	return "", "", ""
}

// awaitsPeers knows the kubelet's complaint that is no error: it holds a
// container back until the record has the addresses of its peers.
func awaitsPeers(message string) bool {
	return strings.Contains(message, "couldn't find key "+gang.ValuePrefix)
}
