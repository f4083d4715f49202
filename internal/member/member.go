// Package member reduces a gang's pod to what Muster decides by. It has no
// client, clock or logger.
package member

import (
	"cmp"
	"slices"
	"strconv"
	"time"
	"unique"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/workload"
)

// Member is one version of a gang's pod. It is never changed once it is shared.
type Member struct {
	Gang gang.Key
	Name string
	UID  types.UID
	// Version is the pod's resource version.
	Version string
	Created time.Time
	// Owner is zero for a bare pod.
	Owner gang.OwnerRef
	// Spec is shared with the other pods of its template. It is nil if the keys do not parse, and Problem then says why.
	Spec    *gang.Spec
	Problem string
	// Image is that of its first container.
	Image string
	// Index and IndexIsOrdinal are the results of workload.IndexOf.
	Index          int
	IndexIsOrdinal bool

	// Demand includes Devices.Resources.
	Demand        place.Demand
	Devices       Devices
	Priority      int32
	NeverPreempts bool
	// Peer lacks its address, which depends on where the pod runs.
	Peer                wire.Peer
	Hostname, Subdomain string
	// Tracked reports that a Job will count the pod when it ends, and HandedBack that this is so although Muster had untracked it.
	Tracked, HandedBack bool
	// Untracked reports that Muster has kept a Job from counting it.
	Untracked bool
	// RestartsInPlace reports that the kubelet starts some of its containers again if they fail.
	RestartsInPlace bool
	// Woken is the value of gang.AnnotationWake.
	Woken string

	Pending
	Binding
	Status
}

// Pending is what matters only until the pod is bound.
type Pending struct {
	// Shape is nil for a bound pod, which its methods allow for.
	Shape *place.Shape
	// Claims are the pod's PersistentVolumeClaims.
	Claims []string
	Gated  bool
	// Untried reports that it was admitted without any gate, and that kube-scheduler has yet to refuse it.
	Untried bool
	// OtherGate is a scheduling gate that is not Muster's.
	OtherGate string
	Nominated string
	// Refusal is kube-scheduler's last word on why the pod has no node.
	Refusal string
}

// Binding is what the pod was given with its node.
type Binding struct {
	Node    string
	Run     string
	Attempt int
	// Rank is gang.NoIndex unless Muster bound the pod.
	Rank int
}

// Is reports whether a pod opted in and passed the webhook.
func Is(pod *corev1.Pod) bool {
	return pod.Labels[gang.Label] != "" && pod.Annotations[gang.AnnotationGang] != ""
}

// GangOf is the gang of a pod for which Is holds.
func GangOf(pod *corev1.Pod) gang.Key {
	return gang.Key{Namespace: pod.Namespace, Name: pod.Annotations[gang.AnnotationGang]}
}

// Of reads a pod for which Is holds.
func Of(pod *corev1.Pod, defaults gang.Defaults) *Member {
	m := &Member{
		Gang:          GangOf(pod),
		Name:          pod.Name,
		UID:           pod.UID,
		Version:       pod.ResourceVersion,
		Created:       pod.CreationTimestamp.Time,
		Owner:         workload.OwnerOf(pod),
		Demand:        place.DemandOf(pod),
		Priority:      corev1helpers.PodPriority(pod),
		NeverPreempts: ptr.Deref(pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever,
		Hostname:      pod.Spec.Hostname,
		Subdomain:     pod.Spec.Subdomain,
		Woken:         pod.Annotations[gang.AnnotationWake],
		Tracked:       slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer),
		Binding:       bindingOf(pod),
	}
	m.Index, m.IndexIsOrdinal = workload.IndexOf(pod)
	if len(pod.Spec.Containers) > 0 {
		m.Image = unique.Make(pod.Spec.Containers[0].Image).Value()
	}
	marked := pod.Annotations[gang.AnnotationUntracked] != ""
	m.HandedBack, m.Untracked = marked && m.Tracked, marked && !m.Tracked
	m.RestartsInPlace = pod.Spec.RestartPolicy != corev1.RestartPolicyNever ||
		slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return gang.IsSidecar(&c) })
	if spec, err := wire.Parse(pod, defaults); err != nil {
		m.Problem = err.Error()
	} else {
		m.Spec = shared(spec)
		m.Peer = wire.PeerOf(pod, m.Spec)
	}
	if !m.Bound() {
		m.Pending = pendingOf(pod)
	}
	m.Status = statusOf(pod, cmp.Or(m.Spec, &gang.Spec{}), workload.IsService(m.Owner))
	return m
}

// Bound reports whether the pod has a node.
func (m *Member) Bound() bool { return m.Node != "" }

// Occupies reports whether the pod takes room on a node, as it does until its containers have stopped.
func (m *Member) Occupies() bool { return m.Bound() && !m.Terminal && !m.Gone }

// Waits reports whether the pod could still be given a node.
func (m *Member) Waits() bool { return !m.Bound() && !m.Terminal && !m.Deleted && !m.Gone }

// Bare reports whether no controller would replace the pod.
func (m *Member) Bare() bool { return m.Owner.UID == "" }

// ByAge orders members from the oldest.
func ByAge(a, b *Member) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

func bindingOf(pod *corev1.Pod) Binding {
	rank, badRank := strconv.Atoi(pod.Annotations[gang.AnnotationRank])
	attempt, badAttempt := strconv.Atoi(pod.Annotations[gang.AnnotationAttempt])
	if pod.Spec.NodeName == "" || badRank != nil || badAttempt != nil || rank < 0 || rank >= gang.MaxSize {
		return Binding{Node: pod.Spec.NodeName, Rank: gang.NoIndex}
	}
	return Binding{Node: pod.Spec.NodeName, Run: pod.Annotations[gang.AnnotationRun], Attempt: attempt, Rank: rank}
}

func pendingOf(pod *corev1.Pod) Pending {
	p := Pending{Shape: place.ShapeOf(pod), Nominated: pod.Status.NominatedNodeName, Refusal: Refusal(pod)}
	p.Untried = IsUntried(pod)
	for _, gate := range pod.Spec.SchedulingGates {
		if gate.Name == gang.Gate {
			p.Gated = true
		} else {
			p.OtherGate = gate.Name
		}
	}
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			p.Claims = append(p.Claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			p.Claims = append(p.Claims, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return p
}

// IsUntried is Pending.Untried. A gate, even one that has been removed, leaves the same condition as a refusal.
func IsUntried(pod *corev1.Pod) bool {
	return len(pod.Spec.SchedulingGates) == 0 && Condition(pod, corev1.PodScheduled).Type == ""
}

// Refusal is kube-scheduler's reason for leaving a pod without a node, or empty.
func Refusal(pod *corev1.Pod) string {
	c := Condition(pod, corev1.PodScheduled)
	if c.Status != corev1.ConditionFalse || c.Reason == corev1.PodReasonSchedulingGated {
		return ""
	}
	return c.Message
}

// Condition is a pod's condition of one type, or the zero value.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
