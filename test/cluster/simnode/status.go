package simnode

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// reasonRejected is how a kubelet fails a pod whose devices it cannot allocate.
const reasonRejected = "UnexpectedAdmissionError"

// fillStatus writes the kubelet's part of the status into pod.
func (w *worker) fillStatus(pod *corev1.Pod) {
	status := &pod.Status
	status.Phase = w.phase(pod)
	if status.StartTime == nil {
		status.StartTime = new(metav1.NewTime(w.started))
	}
	if ended(status.Phase) && w.verdict.reason != "" {
		status.Reason, status.Message = w.verdict.reason, w.verdict.message
	}
	if w.verdict.reason == reasonRejected {
		return
	}
	if !w.frozen {
		w.fillAddresses(status)
	}
	status.InitContainerStatuses = w.statuses(w.init, status.InitContainerStatuses)
	status.ContainerStatuses = w.statuses(w.regular, status.ContainerStatuses)
	ready := !slices.ContainsFunc(w.regular, func(c *container) bool { return !c.running() })
	setCondition(status, corev1.PodScheduled, true)
	setCondition(status, corev1.PodReadyToStartContainers, !ended(status.Phase))
	setCondition(status, corev1.PodInitialized, w.initialized())
	setCondition(status, corev1.ContainersReady, ready)
	for _, gate := range pod.Spec.ReadinessGates {
		ready = ready && slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		})
	}
	setCondition(status, corev1.PodReady, ready)
}

func (w *worker) fillAddresses(status *corev1.PodStatus) {
	status.HostIP, status.HostIPs = w.hostIP, []corev1.HostIP{{IP: w.hostIP}}
	status.PodIP, status.PodIPs = w.podIP, []corev1.PodIP{{IP: w.podIP}}
}

func (w *worker) initialized() bool {
	return !slices.ContainsFunc(w.init, func(c *container) bool { return !c.passed() })
}

func (w *worker) phase(pod *corev1.Pod) corev1.PodPhase {
	switch {
	case !w.stopped() && slices.ContainsFunc(w.regular, func(c *container) bool { return c.starts == 0 }):
		return corev1.PodPending
	case !w.stopped():
		return corev1.PodRunning
	case w.verdict.reason != "" || slices.ContainsFunc(w.regular, func(c *container) bool { return !c.succeeded() }):
		return corev1.PodFailed
	case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && pod.DeletionTimestamp == nil:
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

// statuses keeps the exits and restarts that were patched into a frozen pod.
func (w *worker) statuses(containers []*container, patched []corev1.ContainerStatus) []corev1.ContainerStatus {
	var all []corev1.ContainerStatus
	for _, c := range containers {
		status := c.report(w.stopped())
		i := slices.IndexFunc(patched, func(s corev1.ContainerStatus) bool { return s.Name == status.Name })
		if w.frozen && i >= 0 {
			status.RestartCount = patched[i].RestartCount
			if patched[i].State.Terminated != nil {
				status = patched[i]
			}
		}
		all = append(all, status)
	}
	return all
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		next.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, next)
	} else if status.Conditions[i].Status != next.Status {
		status.Conditions[i] = next
	}
}

// fingerprint covers what only a kubelet writes. Conditions are left out: controllers write those too.
func fingerprint(status *corev1.PodStatus) string {
	var text strings.Builder
	fmt.Fprint(&text, status.Phase, " ", status.PodIP)
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		fmt.Fprintf(&text, "; %s %d %t", c.Name, c.RestartCount, c.State.Running != nil)
		if waiting := c.State.Waiting; waiting != nil {
			fmt.Fprintf(&text, " %s %s", waiting.Reason, waiting.Message)
		}
		if terminated := c.State.Terminated; terminated != nil {
			fmt.Fprintf(&text, " %s %d", terminated.Reason, terminated.ExitCode)
		}
	}
	return text.String()
}
