package cache

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/workload"
)

// systemPriority is where Kubernetes' own critical priority classes begin.
const systemPriority = 2_000_000_000

// Pod is all that is kept of a pod. The informer caches these in place of the
// API objects, which is what keeps 50,000 of them small.
type Pod struct {
	metav1.ObjectMeta
	// Member is nil for a pod that did not opt in.
	Member *member.Member
	// holder is set for such a pod while it takes room.
	holder *queue.Holder
	// nominated is the room that it is about to take, on the node that its scheduler has nominated.
	nominated *queue.Holder
	// Refusal is kube-scheduler's last word on why such a pod has no node.
	Refusal string
	claims
}

// PodRef identifies a pod.
type PodRef struct {
	Namespace, Name string
	UID             types.UID
}

// Ref identifies the pod.
func (p *Pod) Ref() PodRef { return PodRef{p.Namespace, p.Name, p.UID} }

// Pending reports whether an unlabelled pod has no room on a node.
func (p *Pod) Pending() bool { return p.Member == nil && p.holder == nil }

// PodOf reduces a pod.
func PodOf(pod *corev1.Pod, defaults gang.Defaults) *Pod {
	p := &Pod{ObjectMeta: Identity(pod)}
	switch {
	case member.Is(pod):
		p.Member = member.Of(pod, defaults)
	case member.HasEnded(pod):
	case pod.Spec.NodeName == "":
		p.Refusal = member.Refusal(pod)
		if node := pod.Status.NominatedNodeName; node != "" && pod.DeletionTimestamp == nil {
			p.nominated = holderOf(pod)
			p.nominated.Assignments[0].Node, p.nominated.Protected = node, true
		}
	default:
		p.holder = holderOf(pod)
	}
	p.uses = usesOf(pod, p.Member)
	return p
}

// Identity is the part of an object's metadata that an informer needs.
func Identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
	}
}

func holderOf(pod *corev1.Pod) *queue.Holder {
	h := &queue.Holder{
		ID: queue.ID(pod.UID), Namespace: pod.Namespace, Priority: corev1helpers.PodPriority(pod),
		Started: pod.CreationTimestamp.Time, Leaving: pod.DeletionTimestamp != nil,
		Protected: IsSystem(pod), Resident: isResident(pod),
		Assignments: []place.Assignment{{Node: pod.Spec.NodeName, Demand: place.DemandOf(pod), Pod: pod.UID}},
	}
	h.Service = workload.IsService(workload.OwnerOf(pod))
	if start := pod.Status.StartTime; start != nil {
		h.Started = start.Time
		if limit := pod.Spec.ActiveDeadlineSeconds; limit != nil {
			h.Ends = start.Add(time.Duration(*limit) * time.Second)
		}
	}
	if h.Leaving {
		h.Ends = pod.DeletionTimestamp.Time
	}
	if health := queue.HealthOf(pod); health != queue.Healthy {
		h.Unhealthy = map[types.UID]queue.Health{pod.UID: health}
	}
	return h
}

// IsSystem reports whether a pod is part of the cluster itself. Muster never holds or evicts those.
func IsSystem(pod *corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem || corev1helpers.PodPriority(pod) >= systemPriority || isResident(pod)
}

// isResident reports whether a pod comes with its node.
func isResident(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

// assignment is the room that the pod takes, if it takes any. The pod may be nil.
func (p *Pod) assignment() (place.Assignment, bool) {
	switch {
	case p == nil:
	case p.holder != nil:
		return p.holder.Assignments[0], true
	case p.Member != nil && p.Member.Occupies():
		return AssignmentOf(p.Member), true
	}
	return place.Assignment{}, false
}

// AssignmentOf is the room that a bound member takes.
func AssignmentOf(m *member.Member) place.Assignment {
	return place.Assignment{Rank: m.Rank, Node: m.Node, Demand: m.Demand, Pod: m.UID}
}
