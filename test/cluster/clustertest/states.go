package clustertest

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// Rank is a bound member's rank, and -1 for any other pod.
func Rank(pod *corev1.Pod) int {
	rank, err := strconv.Atoi(pod.Annotations[gang.AnnotationRank])
	if err != nil {
		return -1
	}
	return rank
}

// Where keeps the pods that are in a state.
func Where(pods []*corev1.Pod, state func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool { return !state(p) })
}

// Exists is the state of every pod.
func Exists(*corev1.Pod) bool { return true }

// Gated is the state of a pod with Muster's gate.
func Gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: gang.Gate})
}

// Waits is the state of a pod that could still get a node, with or without a gate.
func Waits(pod *corev1.Pod) bool { return !Bound(pod) && !Ended(pod) && pod.DeletionTimestamp == nil }

// Bound is the state of a pod with a node.
func Bound(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }

// Running is the state of a pod that runs and is not being deleted.
func Running(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

// Stopping is the state of a pod that has been told to end, by a deletion or a deadline.
func Stopping(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Spec.ActiveDeadlineSeconds != nil
}

// Ended is the state of a pod that has succeeded or failed.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// HoldsRoom is the state of a pod that counts against its node.
func HoldsRoom(pod *corev1.Pod) bool { return Bound(pod) && !Ended(pod) }
