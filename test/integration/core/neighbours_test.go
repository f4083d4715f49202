package core

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

// The test makes Kueue's writes: it admits a Job to a flavor, evicts it, and admits it to another.
func TestAJobThatKueueAdmitsAndSuspends(t *testing.T) {
	s := clustertest.Parallel(t)
	job := s.Gang("train").GPUs(8).Set("max-restarts", "0").Job(2, func(j *batchv1.Job) { j.Spec.Suspend = new(true) })
	s.Create(job)
	var pods []*corev1.Pod
	for _, flavor := range []string{"spot", "reserved"} {
		nodes := s.AddNodes(s.Node(flavor).Label("flavor", flavor).Nodes(2)...)
		if pods != nil {
			s.Patch(job, func() { job.Spec.Suspend = new(true) })
			s.WaitMembers("train", 0, clustertest.HoldsRoom)
			s.Eventually(func() error {
				s.Refresh(job)
				job.Status.StartTime = nil
				return s.Objects.Status().Update(t.Context(), job)
			})
		}
		s.Patch(job, func() {
			job.Spec.Suspend, job.Spec.Template.Spec.NodeSelector["flavor"] = new(false), flavor
			metav1.SetMetaDataAnnotation(&job.Spec.Template.ObjectMeta, "kueue.x-k8s.io/workload", "job-train")
		})
		pods = s.WaitRunning("train", 2)
		s.Equal("the nodes", []string{pods[0].Spec.NodeName, pods[1].Spec.NodeName}, nodes)
	}
	s.ExitAll(pods, 0)
	s.WaitJob("train", batchv1.JobComplete)
}

// Velero restores pods before their controller, without their owner references, nodes and status.
func TestMembersThatVeleroRestoresAreAdopted(t *testing.T) {
	backup, s := clustertest.Parallel(t).WithNodes(4), clustertest.NewScope(t, clustertest.Shared(t))
	set := backup.Gang("serve").GPUs(8).StatefulSet(2)
	backup.Create(set.DeepCopy())
	var pods []*corev1.Pod
	for _, pod := range backup.WaitRunning("serve", 2) {
		restored := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
		restored.Labels["velero.io/restore-name"], restored.Spec.NodeName = "nightly", ""
		s.Create(restored)
		pods = append(pods, restored)
	}
	// With any other template the StatefulSet would replace them, as pods of an old revision.
	set.Namespace = s.Namespace
	s.Create(set)
	for rank, pod := range s.WaitRunning("serve", 2) {
		s.Equal("the UID of "+pod.Name, pod.UID, pods[rank].UID)
	}
	s.Equal("the size", s.WaitPhase("serve", gang.Running).Size, 2)
}
