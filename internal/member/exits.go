package member

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// initRetries is how often the kubelet may start an init container again before its next crash is a loss.
const initRetries = 2

// exits sums up a pod's containers.
type exits struct {
	// started and done are true if they hold for every counted container. finished is when the last was done.
	started, done bool
	finished      time.Time
	// running are the awaited containers that have not ended.
	running []string
	// crash is the first that makes the member a loss, or nil.
	crash *Fault
	log   string
}

func exitsOf(pod *corev1.Pod, spec *gang.Spec, service bool) (e exits) {
	var started, finished int
	for i := range pod.Status.ContainerStatuses {
		c := &pod.Status.ContainerStatuses[i]
		if slices.Contains(spec.Awaited, c.Name) && willRun(pod, c) {
			e.running = append(e.running, c.Name)
		}
		counted, end := slices.Contains(spec.Counted, c.Name), firstEnd(c)
		if counted && (end != nil || c.State.Running != nil) {
			started++
		}
		switch {
		case end == nil:
		case counted && end.ExitCode == 0 && !service:
			finished++
			e.finished = latest(e.finished, end.FinishedAt.Time)
		case counted || end.ExitCode != 0 && slices.Contains(spec.Vital, c.Name):
			e.noteCrash(spec, c.Name, end)
		}
	}
	for i := range pod.Status.InitContainerStatuses {
		c := &pod.Status.InitContainerStatuses[i]
		if end := initCrash(pod, spec, c); end != nil {
			// The other containers of a pod that failed here are only reported as lost.
			if pod.Status.Phase != corev1.PodRunning && !isSidecar(pod, c.Name) {
				e.crash = nil
			}
			e.noteCrash(spec, c.Name, end)
		}
	}
	e.started = started > 0 && started == len(spec.Counted)
	e.done = finished > 0 && finished == len(spec.Counted)
	return e
}

// firstEnd is the earliest exit of a container that its status still shows, or nil.
func firstEnd(c *corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	end := cmp.Or(c.LastTerminationState.Terminated, c.State.Terminated)
	if end == nil && c.RestartCount > 0 {
		return &corev1.ContainerStateTerminated{ExitCode: -1}
	}
	return end
}

// initCrash is the exit of an init container that makes its member a loss, or nil.
func initCrash(pod *corev1.Pod, spec *gang.Spec, c *corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	switch {
	case slices.Contains(spec.Vital, c.Name):
		// A sidecar is killed when the others are done, so only an exit that it was restarted after counts.
		end = c.LastTerminationState.Terminated
	case pod.Status.Phase == corev1.PodPending && c.RestartCount >= initRetries && c.State.Running == nil:
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason == "" && !isSidecar(pod, c.Name) && end != nil && end.Reason != reasonNeverRan:
	default:
		return nil
	}
	if end == nil || end.ExitCode == 0 {
		return nil
	}
	return end
}

// reasonNeverRan is the kubelet's for a container of an ended pod of which it has no record.
const reasonNeverRan = "ContainerStatusUnknown"

func (e *exits) noteCrash(spec *gang.Spec, container string, end *corev1.ContainerStateTerminated) {
	if e.crash != nil && !end.FinishedAt.Time.Before(e.crash.At) {
		return
	}
	e.crash, e.log = crashOf(container, end), end.Message
	if !slices.Equal(spec.Counted, []string{container}) {
		e.crash.What += " in container " + container
	}
	if end.Reason == reasonNeverRan {
		e.log = ""
	}
}

func isSidecar(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name && gang.IsSidecar(&c) })
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
