package member

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
)

// Status is how far a member has come.
type Status struct {
	IP string
	// Started reports that every counted container has run. Startup is zero from then on.
	Started bool
	Startup
	Outcome
	// Log is the end of the log of the container that crashed, or else of the first counted one if that failed.
	Log string
	// Lingers reports that a container runs, or will, unless the pod is stopped.
	Lingers bool
	// Stopping reports that the pod has gang.StopDeadline, and Disrupted that it has the condition DisruptionTarget.
	Stopping, Disrupted bool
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

// Outcome is zero while a member works. Otherwise it is done, awaits other containers, or has a fault.
type Outcome struct {
	// Done reports that every counted container has exited with 0 by itself, and that no other is waited for.
	Done bool
	// Awaits names the containers that may still finish, now that the counted ones have.
	Awaits []string
	// Finished is when the last counted container exited with 0, if that is known.
	Finished time.Time
	Fault    *Fault
}

// HasFinished reports whether the counted containers have done their work.
func (o *Outcome) HasFinished() bool { return o.Done || len(o.Awaits) > 0 }

// After is m as the successor of an earlier version of its pod. The first
// outcome stands: a trainer that crashed is not "deleted" because it was then
// cleaned up, and one that finished has not failed because its sidecar was stopped.
func (m *Member) After(earlier *Member) *Member {
	if earlier == nil || (earlier.Fault == nil && !earlier.Done) {
		return m
	}
	next := *m
	next.Outcome, next.Log = earlier.Outcome, cmp.Or(earlier.Log, m.Log)
	return &next
}

// Departed is the last version of a member whose pod has left the API.
func (m *Member) Departed(now time.Time) *Member {
	next := *m
	next.Gone, next.Deleted = true, true
	if next.Fault == nil && !next.Done {
		next.Outcome = Outcome{Fault: &Fault{Reason: gang.ReasonMemberDeleted, What: "was deleted", At: now.Truncate(time.Second)}}
	}
	return &next
}

func statusOf(pod *corev1.Pod, spec *gang.Spec, service bool) Status {
	s := Status{
		IP:        pod.Status.PodIP,
		Stopping:  ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == gang.StopDeadline,
		Disrupted: Condition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue,
		Terminal:  HasEnded(pod),
		Succeeded: pod.Status.Phase == corev1.PodSucceeded,
		Deleted:   pod.DeletionTimestamp != nil,
		Grace:     time.Duration(ptr.Deref(cmp.Or(pod.DeletionGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds), 0)) * time.Second,
	}
	if s.Health = queue.HealthOf(pod); s.Deleted {
		s.GraceEnds = pod.DeletionTimestamp.Time
	}
	s.Lingers = !s.Terminal && lingers(pod)

	exits := exitsOf(pod, spec, service)
	if s.Started = exits.started || s.Succeeded || (pod.Status.Phase == corev1.PodRunning && len(pod.Status.ContainerStatuses) == 0); !s.Started {
		s.Startup = startupOf(pod)
	}
	if s.Outcome, s.Log = s.outcomeOf(pod, exits, service), exits.log; spec.Operated {
		s.Outcome = s.asOperatorsSee(pod, exits, service)
	}
	if s.Fault != nil {
		s.Fault.Order, _ = strconv.ParseUint(pod.ResourceVersion, 10, 64) // Only a tie-break: 0 will do.
	}
	return s
}

// outcomeOf never takes an exit with 0 for success in a pod that was told to go. Its time cannot
// show that it came first, as the node's clock may be behind. If it did, After has the version that says so.
func (s *Status) outcomeOf(pod *corev1.Pod, exits exits, service bool) Outcome {
	removal := removalOf(pod)
	// The kubelet reports its own evictions only afterwards, so their time says nothing.
	byKubelet := Condition(pod, corev1.DisruptionTarget).Reason == corev1.PodReasonTerminationByKubelet
	switch endedByKubelet := s.Terminal && pod.Status.Reason != ""; {
	case exits.crash != nil && (removal == nil || !byKubelet && !exits.crash.At.IsZero() && exits.crash.At.Before(removal.At)):
		return Outcome{Fault: exits.crash}
	case removal != nil:
		return Outcome{Fault: removal}
	case s.Stopping:
		return Outcome{Fault: &Fault{Reason: gang.ReasonMemberDeleted, What: "was stopped"}}
	case exits.done && !s.Terminal:
		return Outcome{Done: len(exits.running) == 0, Awaits: exits.running, Finished: exits.finished}
	case (exits.done || s.Succeeded && !service) && !endedByKubelet:
		return Outcome{Done: true, Finished: exits.finished}
	case s.Terminal:
		return Outcome{Fault: failureOf(pod, exits.started)}
	}
	return Outcome{}
}

// asOperatorsSee goes by the pod's phase. What its containers do meanwhile is between the operator and the kubelet.
func (s *Status) asOperatorsSee(pod *corev1.Pod, exits exits, service bool) Outcome {
	switch {
	case !s.Terminal && !s.Deleted:
		return Outcome{}
	case s.Succeeded && !s.Deleted && !service:
		return Outcome{Done: true, Finished: exits.finished}
	case s.Fault != nil:
		return s.Outcome
	}
	return Outcome{Fault: failureOf(pod, exits.started)}
}

// HasEnded reports whether a pod has succeeded or failed.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func lingers(pod *corev1.Pod) bool {
	return len(pod.Status.ContainerStatuses) < len(pod.Spec.Containers) ||
		slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return willRun(pod, &c) })
}

// willRun reports whether an ordinary container runs, or has yet to.
func willRun(pod *corev1.Pod, c *corev1.ContainerStatus) bool {
	end, policy := c.State.Terminated, pod.Spec.RestartPolicy
	return end == nil || policy == corev1.RestartPolicyAlways || end.ExitCode != 0 && policy == corev1.RestartPolicyOnFailure
}
