package gang

import (
	"cmp"
	"math"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Defaults are the server's settings that a pod's keys fall back on.
type Defaults struct {
	// GPUResources decide the default of procs-per-pod, and which container counts.
	GPUResources []corev1.ResourceName
}

// Parse reads the keys of a pod, with the same result before and after
// injection. The error is Problems, and each problem names its key.
//
// A pod with AnnotationGang has been admitted. What its keys need of an owner
// was checked then, and is not held against a pod that has been orphaned since.
//
// Callers outside internal/wire want wire.Parse, which adds what depends on the framework and the owner.
func Parse(pod *corev1.Pod, d Defaults, ownerTellsSize bool) (*Spec, error) {
	s := readSettings(&pod.ObjectMeta)
	spec, m := &Spec{}, MembershipOf(&pod.ObjectMeta)
	if s.identity(spec, pod, m); m.Operated() {
		s.operated(spec, m)
	} else {
		s.membership(spec)
	}
	s.containers(spec, pod, d)
	if s.wiring(spec, pod); m.Operated() {
		s.operatorsWiring(spec, m)
	}
	s.placement(spec)
	s.outcome(spec)
	s.times(spec, pod)
	if !metav1.HasAnnotation(pod.ObjectMeta, AnnotationGang) {
		s.ownership(spec, metav1.GetControllerOfNoCopy(pod), ownerTellsSize)
	}
	if err := s.problems.Err(); err != nil {
		return nil, err
	}
	return spec, nil
}

func (s *settings) identity(spec *Spec, pod *corev1.Pod, m *Membership) {
	name, labelled := pod.Labels[Label]
	spec.Auto = strings.EqualFold(name, Auto)
	owner := metav1.GetControllerOfNoCopy(pod)
	part := ""
	if m != nil {
		part = m.Part
	}
	if !m.Operated() {
		spec.Group = part
	}
	switch admitted := pod.Annotations[AnnotationGang]; {
	case !labelled:
		s.fail(Label, "required, as a label")
	case admitted != "":
		spec.Name = admitted
	case name == "" || len(validation.IsValidLabelValue(name)) > 0:
		s.fail(Label, "%s is neither auto nor a name of up to 63 letters, digits, '-', '_' and '.'", Quote(name))
	case !spec.Auto:
		spec.Name = PartName(name, part)
	case m.Operated():
		spec.Name = PartName(m.Operator.Name, part)
	case owner == nil || owner.Name == "":
		s.fail(Label, "auto names a gang after its controller, and this pod has none: write a name that the members share")
	default:
		spec.Name = PartName(owner.Name, part)
	}
}

func (s *settings) membership(spec *Spec) {
	spec.Size = s.number(KeySize, 1, MaxSize, 0)
	if spec.Roles = s.roles(); len(spec.Roles) > 0 {
		total, _ := Layout(spec.Roles).Span("")
		if spec.Size != 0 && spec.Size != total {
			s.fail(KeyRoles, "they add up to %d, but %s is %d: correct one, or remove the size", total, KeySize, spec.Size)
		}
		spec.Size = total
	}
	switch spec.MinSize = s.number(KeyMinSize, 1, MaxSize, 0); {
	case spec.MinSize == spec.Size:
		spec.MinSize = 0
	case spec.Size > 0 && spec.MinSize > spec.Size:
		s.fail(KeyMinSize, "%d is more than the gang's size of %d", spec.MinSize, spec.Size)
	case spec.Elastic() && len(spec.Roles) > 1:
		s.fail(KeyMinSize, "a gang with several roles cannot be elastic: remove this key or %s", KeyRoles)
	}
	s.role(spec)
	s.checkRank(spec)
}

func (s *settings) role(spec *Spec) {
	switch spec.Role = s.word(KeyRole, DefaultRole); {
	case spec.HasRole(spec.Role):
	case !s.has(KeyRoles):
		s.fail(KeyRole, "%s needs %s, which lists every role with its count, as in ps=2,worker=4", Quote(spec.Role), KeyRoles)
	case len(spec.Roles) == 0: // The fault is in roles, and has been noted.
	case s.has(KeyRole):
		s.problems = append(s.problems, NotOneOf(KeyRole, spec.Role, spec.roleNames()))
	case len(spec.Roles) == 1:
		spec.Role = spec.Roles[0].Name
	default:
		s.fail(KeyRole, "required, as one of %s", strings.Join(spec.roleNames(), ", "))
	}
}

func (s *Spec) roleNames() []string {
	var names []string
	for _, role := range s.Layout(1) {
		names = append(names, role.Name)
	}
	return names
}

func (s *settings) checkRank(spec *Spec) {
	_, count := spec.Layout(spec.Size).Span(spec.Role)
	s.number(KeyRank, 0, cmp.Or(count, MaxSize)-1, NoIndex)
}

// DeclaredRank reads the rank key.
func DeclaredRank(meta *metav1.ObjectMeta) (rank int, ok bool) {
	return ParseIndex(DeclaredValue(meta, KeyRank))
}

// DeclaredSize reads the size key. It is 0 if that is missing or wrong.
func DeclaredSize(meta *metav1.ObjectMeta) int {
	if size, ok := ParseIndex(DeclaredValue(meta, KeySize)); ok {
		return size
	}
	return 0
}

// DeclaredSegment reads the segment key of a template that admission has checked. It is zero if that is missing.
func DeclaredSegment(meta *metav1.ObjectMeta) Segment {
	return readSettings(meta).segment()
}

// ParseIndex reads a pod's number.
func ParseIndex(text string) (index int, ok bool) {
	if text == "" {
		return 0, false
	}
	return numberIn(text, 0, math.MaxInt32)
}

func (s *settings) wiring(spec *Spec, pod *corev1.Pod) {
	spec.Framework = Framework(s.word(KeyFramework, string(DefaultFramework)))
	spec.Mode = s.word(KeyMode, "")
	address := PodIP
	if pod.Spec.HostNetwork {
		spec.HostPorts = 1
	}
	if spec.HostPorts = s.number(KeyHostPorts, 0, MaxHostPorts, spec.HostPorts); spec.HostPorts > 0 || pod.Spec.HostNetwork {
		address = NodeIP
	}
	spec.Address = oneOf(s, KeyAddress, address, PodIP, NodeIP, DNS)
}

func (s *settings) placement(spec *Spec) {
	const levels = 8
	spec.Hosts = s.hosts()
	if len(spec.Hosts) > 0 && spec.Size > 0 && len(spec.Hosts) != spec.Size {
		s.fail(KeyHosts, "it places %d ranks, but the gang has %d", len(spec.Hosts), spec.Size)
	}
	if labels := s.nodeLabels(KeyTopology, levels); len(labels) > 1 {
		s.fail(KeyTopology, "takes one node label; %s takes several", KeyPreferTopology)
	} else if len(labels) == 1 {
		spec.Topology = labels[0]
	}
	spec.PreferTopology = s.nodeLabels(KeyPreferTopology, levels)
	if s.has(KeySegment) {
		spec.Segment = s.segment()
	}
	spec.Preemptible = oneOf(s, KeyPreemptible, "false", "true", "false") == "true"
}

func (s *settings) segment() Segment {
	count, label, _ := strings.Cut(s.values[KeySegment], ":")
	ranks, ok := numberIn(strings.TrimSpace(count), 1, MaxSize)
	if label = strings.TrimSpace(label); !ok || len(validation.IsQualifiedName(label)) > 0 {
		s.fail(KeySegment, "%s is not a number of ranks and a node label, as in 16:nvidia.com/gpu.clique", Quote(s.values[KeySegment]))
	}
	return Segment{ranks, label}
}

func (s *settings) outcome(spec *Spec) {
	spec.Success = SuccessAll
	if s.has(KeySuccess) && (len(spec.Roles) > 0 || !s.has(KeyRoles)) {
		spec.Success = oneOf(s, KeySuccess, SuccessAll, append([]string{SuccessAll, SuccessLeader}, spec.roleNames()...)...)
	}
	spec.OnFailure = oneOf(s, KeyOnFailure, "", Fail, Restart, Replace)
	if s.has(KeyMaxRestarts) {
		spec.MaxRestarts = new(s.number(KeyMaxRestarts, 0, 1_000_000, 0))
	}
	spec.Cleanup = oneOf(s, KeyCleanup, CleanupRunning, CleanupRunning, CleanupAll, CleanupNone, CleanupOnSuccess, CleanupOnFailure)
}

func (s *settings) times(spec *Spec, pod *corev1.Pod) {
	if s.has(KeyTTL) {
		spec.TTL = new(s.duration(KeyTTL, 0, 0))
	}
	spec.MaxRuntime = s.duration(KeyMaxRuntime, time.Second, 0)
	if deadline := pod.Spec.ActiveDeadlineSeconds; deadline != nil && *deadline != StopDeadline && !s.has(KeyMaxRuntime) {
		spec.MaxRuntime = time.Duration(min(*deadline, int64(maxDuration/time.Second))) * time.Second
		spec.RuntimeFromPod = true
	}
	spec.OnTimeout = oneOf(s, KeyOnTimeout, TimeoutFails, TimeoutFails, TimeoutRequeues)
	if spec.OnTimeout == TimeoutRequeues && !s.has(KeyMaxRuntime) && pod.Spec.ActiveDeadlineSeconds == nil {
		s.fail(KeyOnTimeout, "requeue needs %s, the length of a turn", KeyMaxRuntime)
	}
	if s.has(KeyCrashGrace) {
		// With a grace of 0 the API server would forget a pod while its containers still run.
		spec.CrashGrace = max(s.duration(KeyCrashGrace, 0, 0).Truncate(time.Second), time.Second)
	}
	spec.StartTimeout = s.duration(KeyStartTimeout, time.Second, 0)
	spec.AssembleTimeout = s.duration(KeyAssembleTimeout, time.Second, DefaultAssembleTimeout)
	spec.Window = s.window()
	spec.Progress = s.probe()
	spec.StallTimeout = s.duration(KeyStallTimeout, time.Second, 0)
	if s.has(KeyStallTimeout) && !s.has(KeyProgress) {
		s.fail(KeyStallTimeout, "needs %s, the port/path on rank 0 that reports steps", KeyProgress)
	}
}

// ownership checks what the keys ask of the pod's controller.
func (s *settings) ownership(spec *Spec, owner *metav1.OwnerReference, tellsSize bool) {
	switch {
	case s.has(KeySize) || s.has(KeyRoles) || tellsSize:
	case owner == nil:
		s.fail(KeySize, "required, as a pod without a controller cannot tell how many pods its gang has")
	default:
		s.fail(KeySize, "required, as Muster cannot tell it from this %s: add that annotation, with the number of pods that must start together", PlainText(owner.Kind, 64))
	}
	if owner != nil {
		return
	}
	const why = "bare pods cannot come back once they are taken down: use a Job or a StatefulSet"
	if spec.OnFailure == Restart {
		s.fail(KeyOnFailure, "restart is refused because %s, or write fail", why)
	}
	if spec.OnTimeout == TimeoutRequeues {
		s.fail(KeyOnTimeout, "requeue is refused because %s, or write fail", why)
	}
	if spec.Window != nil {
		s.fail(KeyStart, "a window with %s is refused because %s", KeyStop, why)
	}
}
