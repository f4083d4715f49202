package member

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

// detailLimit bounds the text that a kubelet or a workload contributes to a message.
const detailLimit = 300

// Fault is the first thing that went wrong with a member.
type Fault struct {
	Reason gang.Reason
	// What continues a sentence about the pod: "exited with code 1".
	What      string
	Container string
	ExitCode  int32
	At        time.Time
	// Order is the resource version that first showed the fault. It orders faults within one second.
	Order uint64
}

// Infrastructure reports whether the workload is not to blame.
func (f *Fault) Infrastructure() bool {
	return f.Reason == gang.ReasonMemberEvicted || f.Reason == gang.ReasonMemberRejected || f.Reason == gang.ReasonNodeLost
}

// Compare orders faults from the first.
func (f *Fault) Compare(other *Fault) int {
	return cmp.Or(f.At.Compare(other.At), cmp.Compare(f.Order, other.Order))
}

func crashOf(container string, end *corev1.ContainerStateTerminated) *Fault {
	what := fmt.Sprintf("exited with code %d", end.ExitCode)
	switch {
	case end.ExitCode < 0:
		what = "restarted its container"
	case end.Reason != "" && end.Reason != "Error" && end.Reason != "Completed":
		what += " (" + gang.PlainText(end.Reason, detailLimit) + ")"
	}
	return &Fault{Reason: gang.ReasonMemberFailed, What: what, Container: container, ExitCode: end.ExitCode, At: end.FinishedAt.Time}
}

// removalOf is the fault of a pod that was evicted or deleted, or nil.
func removalOf(pod *corev1.Pod) *Fault {
	// An eviction that went no further leaves its condition behind, so the condition alone is no loss.
	leaving := pod.DeletionTimestamp != nil || HasEnded(pod)
	if c := Condition(pod, corev1.DisruptionTarget); leaving && c.Status == corev1.ConditionTrue {
		what := "was evicted (" + gang.PlainText(c.Reason, detailLimit) + ")"
		return &Fault{Reason: gang.ReasonMemberEvicted, What: what, At: c.LastTransitionTime.Time}
	}
	if pod.DeletionTimestamp == nil {
		return nil
	}
	asked := pod.DeletionTimestamp.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	return &Fault{Reason: gang.ReasonMemberDeleted, What: "was deleted", At: asked}
}

// failureOf explains a pod that has ended although no container's crash says why.
func failureOf(pod *corev1.Pod, started bool) *Fault {
	detail := gang.PlainText(pod.Status.Reason+" "+pod.Status.Message, detailLimit)
	switch reason := pod.Status.Reason; {
	case reason == "":
		return &Fault{Reason: gang.ReasonMemberFailed, What: "ended in phase " + string(pod.Status.Phase)}
	case reason == "Evicted":
		return &Fault{Reason: gang.ReasonMemberEvicted, What: "was evicted by the kubelet: " + detail}
	case reason != "DeadlineExceeded" && !started:
		return &Fault{Reason: gang.ReasonMemberRejected, What: "was rejected by the kubelet: " + detail}
	default:
		return &Fault{Reason: gang.ReasonMemberFailed, What: "failed: " + detail}
	}
}
