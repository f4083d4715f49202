package clustertest

import (
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
)

// Submit creates a Job of n pods.
func (s *Scope) Submit(b cluster.PodBuilder, n int) *batchv1.Job {
	s.T.Helper()
	job := b.Job(n)
	s.Create(job)
	return job
}

// Run submits a gang and waits until it runs.
func (s *Scope) Run(b cluster.PodBuilder, n int) []*corev1.Pod {
	s.T.Helper()
	return s.WaitRunning(s.Submit(b, n).Name, n)
}

// Enqueue submits a gang and waits until it waits, for a reason and with a message that has all the parts.
func (s *Scope) Enqueue(b cluster.PodBuilder, n int, reason gang.Reason, parts ...string) *gang.Record {
	s.T.Helper()
	return s.WaitReason(s.Submit(b, n).Name, gang.Queued, reason, parts...)
}

// Evict removes a pod as a drain does.
func (s *Scope) Evict(pod *corev1.Pod) {
	s.T.Helper()
	s.Must(s.Client.CoreV1().Pods(pod.Namespace).EvictV1(s.T.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}))
}

// WaitLogged waits until a pod has printed something, as its script does once it has set a trap.
func (s *Scope) WaitLogged(pod *corev1.Pod) {
	s.T.Helper()
	s.Eventually(func() error {
		if s.Log(pod) == "" {
			return errors.New(pod.Name + " has printed nothing")
		}
		return nil
	})
}
