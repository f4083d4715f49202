package member

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
)

// StopDeadline is the activeDeadlineSeconds that makes the kubelet stop a pod and keep its logs.
const StopDeadline = 1

// detailLimit bounds the text that a kubelet or a workload contributes to a message.
const detailLimit = 300

// Status is how far a member has come.
type Status struct {
	IP string
	// Started reports that every counted container has run.
	Started bool
	// Blocked says why a container cannot start.
	Blocked string
	// AwaitsValues reports that the kubelet found a required key missing.
	AwaitsValues bool
	// Done reports that every counted container has exited with 0.
	Done bool
	// Fault is nil for a member that is healthy or done.
	Fault *Fault
	// Lingers reports that a container runs, or will, unless the pod is stopped.
	Lingers bool
	// Stopping reports that the pod has the StopDeadline.
	Stopping bool
	// Terminal is the phase Succeeded or Failed.
	Terminal  bool
	Succeeded bool
	// Deleted pods are terminating. Gone ones have left the API.
	Deleted, Gone bool
	// GraceEnds is the deletion timestamp, or zero.
	GraceEnds time.Time
	// Grace is how long the pod may take to stop.
	Grace  time.Duration
	Health queue.Health
}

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

// After is m as the successor of an earlier version of its pod. The first
// outcome stands: a trainer that crashed is not "deleted" because it was then
// cleaned up, and one that finished has not failed because its sidecar was stopped.
func (m *Member) After(earlier *Member) *Member {
	if earlier == nil || (earlier.Fault == nil && !earlier.Done) {
		return m
	}
	next := *m
	next.Fault, next.Done = earlier.Fault, earlier.Done
	return &next
}

// Departed is the last version of a member whose pod has left the API.
func (m *Member) Departed(now time.Time) *Member {
	next := *m
	next.Gone, next.Deleted = true, true
	if next.Fault == nil && !next.Done {
		next.Fault = &Fault{Reason: gang.ReasonMemberDeleted, What: "was deleted", At: now.Truncate(time.Second)}
	}
	return &next
}

func statusOf(pod *corev1.Pod, counted []string, service bool) Status {
	s := Status{
		IP:        pod.Status.PodIP,
		Stopping:  ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == StopDeadline,
		Succeeded: pod.Status.Phase == corev1.PodSucceeded,
		Deleted:   pod.DeletionTimestamp != nil,
		Grace:     time.Duration(ptr.Deref(cmp.Or(pod.DeletionGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds), 0)) * time.Second,
	}
	if s.Health = queue.HealthOf(pod); s.Deleted {
		s.GraceEnds = pod.DeletionTimestamp.Time
	}
	s.Terminal = s.Succeeded || pod.Status.Phase == corev1.PodFailed
	s.Blocked, s.AwaitsValues = blocked(pod)
	s.Lingers = !s.Terminal && lingers(pod)

	exits := exitsOf(pod, counted, service)
	s.Started = exits.started || s.Succeeded || (pod.Status.Phase == corev1.PodRunning && len(pod.Status.ContainerStatuses) == 0)
	removal := removalOf(pod)
	// An exit after the pod was told to go is a consequence, whatever its code.
	// The kubelet reports its own evictions only afterwards, so their time says nothing.
	byKubelet := Condition(pod, corev1.DisruptionTarget).Reason == corev1.PodReasonTerminationByKubelet
	if removal != nil && (byKubelet || exits.at.IsZero() || !exits.at.Before(removal.At)) {
		s.Fault = removal
	} else if s.Fault = exits.crash; s.Fault == nil {
		s.Done = exits.done || (s.Succeeded && !service)
		if !s.Done && s.Terminal {
			s.Fault = failureOf(pod, exits.started)
		}
	}
	if s.Fault != nil {
		s.Fault.Order, _ = strconv.ParseUint(pod.ResourceVersion, 10, 64) // Only a tie-break: 0 will do.
	}
	return s
}

// exits sums up the counted containers.
type exits struct {
	started, done bool
	crash         *Fault
	// at is when the first crashed or the last finished.
	at time.Time
}

func exitsOf(pod *corev1.Pod, counted []string, service bool) exits {
	var e exits
	var started, finished int
	for _, c := range pod.Status.ContainerStatuses {
		if !slices.Contains(counted, c.Name) {
			continue
		}
		end := cmp.Or(c.LastTerminationState.Terminated, c.State.Terminated)
		if end == nil && c.RestartCount > 0 {
			end = &corev1.ContainerStateTerminated{ExitCode: -1}
		}
		if end != nil || c.State.Running != nil {
			started++
		}
		switch {
		case end == nil:
		case end.ExitCode == 0 && !service:
			finished++
			if end.FinishedAt.After(e.at) {
				e.at = end.FinishedAt.Time
			}
		case e.crash == nil || end.FinishedAt.Time.Before(e.crash.At):
			e.crash = crashOf(c.Name, end)
		}
	}
	e.started = started > 0 && started == len(counted)
	e.done = finished > 0 && finished == len(counted)
	if e.crash != nil {
		e.at = e.crash.At
	} else if !e.done {
		e.at = time.Time{}
	}
	return e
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
	leaving := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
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

// failureOf explains a pod that has ended although no counted container says why.
func failureOf(pod *corev1.Pod, started bool) *Fault {
	for _, c := range pod.Status.InitContainerStatuses {
		if end := c.State.Terminated; end != nil && end.ExitCode != 0 && pod.Status.Reason == "" {
			return crashOf(c.Name, end)
		}
	}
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

// blocked says what holds a container back, and whether it is a missing key.
func blocked(pod *corev1.Pod) (why string, awaitsValues bool) {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := c.State.Waiting
		if waiting == nil || waiting.Reason == "PodInitializing" {
			continue
		}
		awaitsValues = awaitsValues || waiting.Reason == "CreateContainerConfigError"
		if why == "" {
			why = gang.PlainText(fmt.Sprintf("container %s: %s %s", c.Name, waiting.Reason, waiting.Message), detailLimit)
		}
	}
	return why, awaitsValues
}

func lingers(pod *corev1.Pod) bool {
	if len(pod.Status.ContainerStatuses) < len(pod.Spec.Containers) || pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return true
	}
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		end := c.State.Terminated
		return end == nil || (end.ExitCode != 0 && pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure)
	})
}
