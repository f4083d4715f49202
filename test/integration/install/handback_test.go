package install

import (
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

// jobsAtUninstall brings Jobs into each state that an uninstall can find them in, and stops Muster.
// The function that it gives removes the webhook, and checks that they all complete with no pod run twice.
func jobsAtUninstall(s *clustertest.Scope) (finish func()) {
	plain := func(j *batchv1.Job) { j.Spec.CompletionMode = nil }
	jobs := []*batchv1.Job{
		s.Gang("running").Job(2), s.Gang("half").Job(2), s.Gang("half-plain").Job(2, plain), s.Gang("half-deleted").Job(2, plain),
		s.Gang("ended").Job(2, plain), s.Gang("led").Set("success", "leader").Job(2),
	}
	pods := map[string][]*corev1.Pod{}
	for _, job := range jobs {
		s.Create(job)
		pods[job.Name] = s.WaitRunning(job.Name, 2)
	}
	for _, name := range []string{"half", "half-plain", "half-deleted"} {
		s.Exit(pods[name][1], 0)
		s.WaitMembers(name, 1, clustertest.Waits)
		s.WaitRecord(name, func(r *gang.Record) error {
			if len(r.State.Done) == 0 {
				return errors.New("no rank is done")
			}
			return nil
		})
	}
	s.Delete(pods["half-deleted"][1])
	s.Muster.Kill()
	s.T.Cleanup(func() { s.Must(s.Muster.Start(context.Background())) })
	s.ExitAll(append(pods["ended"], pods["led"][0]), 0)
	s.WaitMembers("ended", 2, clustertest.Ended)
	s.WaitMembers("led", 1, clustertest.Ended)

	return func() {
		s.Delete(&admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "muster"}})
		s.ExitAll(append(pods["running"], pods["half"][0], pods["half-plain"][0], pods["half-deleted"][0]), 0)
		for _, job := range jobs {
			want := int32(2)
			if job.Name == "led" {
				want = 1
			}
			s.Equal("completions of "+job.Name, s.WaitJob(job.Name, batchv1.JobComplete).Status.Succeeded, want)
		}
		for _, pod := range s.Pods() {
			if pod.Labels[gang.Label] != "" && pod.Annotations[gang.AnnotationRank] == "" {
				s.T.Errorf("a Job has made the pod %s", pod.Name)
			}
		}
	}
}
