package recovery

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

var outcomes = scenarios{
	"trainers that exit with 0 when they are drained run again":     drained(3),
	"a gang of one that exits with 0 when it is drained runs again": drained(1),

	"an exit with 0 after an eviction is no success for a gang that cannot restart": func(s *scene) {
		s.nodes("n", 1)
		s.Create(s.polite(train).Set("on-failure", "fail").Job(1))
		pod := s.running(train, 0, 1)[0]
		s.unwatched(func() { s.drain(pod) })
		s.reached(train, 0, gang.Failed, gang.ReasonMemberEvicted)
		s.Equal("completions", s.WaitJob(train, batchv1.JobFailed).Status.Succeeded, int32(0))
	},

	"a leader that exits with 0 because a peer was evicted has not succeeded": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.stubborn(train).Set("success", "leader").Job(2))
		pods := s.running(train, 0, 2)
		s.unwatched(func() {
			s.Evict(pods[1])
			s.finish(pods[0])
		})
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberEvicted)
		s.letGo(pods...)
		s.running(train, 1, 2)
	},

	"a rank that has finished runs again with the others":     rerunsFinishedRank(indexed),
	"a finished rank runs again in a Job that is not Indexed": rerunsFinishedRank(notIndexed),
	"a finished pod that is deleted still counts":             countsDeletedPod(indexed),
	"a deleted pod counts in a Job that is not Indexed":       countsDeletedPod(notIndexed),
	"a deleted pod counts in a Job without completions":       countsDeletedPod(func(j *batchv1.Job) { j.Spec.CompletionMode, j.Spec.Completions = nil, nil }),

	"a role whose Job has completed is left out of later attempts": func(s *scene) {
		s.nodes("n", 3)
		role := func(name string) cluster.PodBuilder {
			return s.members(name).Gang(train).Set("framework", "none").Set("roles", "prep=1,worker=2").Set("role", name)
		}
		prep := role("prep").Container("istio-proxy").Job(1)
		s.Create(prep, role("worker").Job(2))
		pods := s.running(train, 0, 3)
		s.unwatched(func() { s.finish(pods[0]) })
		s.Equal("completions of prep", s.WaitJob("prep", batchv1.JobComplete).Status.CompletedIndexes, "0")
		s.stays(train, 0, gang.Running)

		s.unwatched(func() { s.Evict(pods[1]) })
		s.Equal("hosts", hosts(s.running(train, 1, 2)), hosts(pods[1:]))
		s.Delete(prep)
		s.crash(s.running(train, 1, 2)[0])
		s.finish(s.running(train, 2, 2)...)
		s.says(s.reached(train, 2, gang.Succeeded, gang.ReasonCompleted), "3 of 3")
		s.Equal("completions of worker", s.WaitJob("worker", batchv1.JobComplete).Status.Succeeded, int32(2))
	},

	"a gang that finishes does not run again if its record is lost": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Job(2))
		pods := s.running(train, 0, 2)
		s.unwatched(func() {
			s.Delete(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: gang.RecordName(train)}})
			s.finish(pods...)
		})
		s.completed(2)
		s.Equal("pods that were bound", uids(s.past.pods(train, clustertest.Bound)), uids(pods))
	},

	"a Job that is applied again is left as it was written": func(s *scene) {
		s.nodes("n", 1)
		job := s.stubborn(train).GPUs(1).Job(8, func(j *batchv1.Job) {
			j.Spec.BackoffLimit, j.Spec.ActiveDeadlineSeconds = new(int32(1)), new(int64(86400))
		})
		s.Create(job)
		pods := s.running(train, 0, 8)
		written := job.Spec.DeepCopy()
		s.Refresh(job)
		started := job.Status.StartTime
		s.Patch(job, func() { job.Spec = *written })
		s.unwatched(func() { s.crash(pods...) })
		s.finish(s.running(train, 1, 8)...)
		job = s.completed(8)
		s.Equal("the spec and its generation", []any{job.Spec, job.Generation}, []any{*written, int64(1)})
		s.Equal("the start of its own deadline", job.Status.StartTime, started)
		s.Equal("failed pods", job.Status.Failed, int32(0))
		s.Must(unless(!slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobSuspended }), "it has been suspended"))
	},

	"a namespace with a running and a queued Job can be deleted": func(s *scene) {
		s.nodes("n", 1)
		s.Create(s.members(train).Job(1), s.members(rival).Job(3))
		s.running(train, 0, 1)
		s.reached(rival, 0, gang.Queued, "")
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
		s.unwatched(func() { s.Delete(namespace) })
		s.Eventually(func() error {
			err := s.Objects.Get(s.T.Context(), client.ObjectKeyFromObject(namespace), namespace)
			return unless(apierrors.IsNotFound(err), "the namespace is still there: %v", namespace.Status.Conditions)
		})
		s.eventsAreGone = true
	},
}

func indexed(*batchv1.Job)      {}
func notIndexed(j *batchv1.Job) { j.Spec.CompletionMode = nil }

// polite describes members that say so, and exit with 0, when they get SIGTERM.
func (s *scene) polite(name string) cluster.PodBuilder {
	return s.members(name).Shell("trap 'echo saved; exit 0' TERM; echo step $MUSTER_ATTEMPT.$MUSTER_RANK; sleep 3600 & wait")
}

func drained(size int) func(*scene) {
	return func(s *scene) {
		s.nodes("n", size+1)
		s.Create(s.polite(train).Job(size))
		pods := s.running(train, 0, size)
		s.unwatched(func() { s.drain(pods[0]) })
		s.reached(train, 1, gang.Restarting, gang.ReasonMemberEvicted)
		s.finish(s.running(train, 1, size)...)
		s.completed(size)
		s.spent(0)
	}
}

func rerunsFinishedRank(edit func(*batchv1.Job)) func(*scene) {
	return func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Job(3, edit))
		pods := s.running(train, 0, 3)
		s.limitPods(3)
		s.finish(pods[1])
		s.waitForNewPods(1)
		s.interrupt()
		s.stays(train, 0, gang.Running)
		s.Equal("the reason, and the pods that wait", fmt.Sprint(s.record(train).Reason, len(s.past.pods(train, clustertest.Gated))), fmt.Sprint(gang.ReasonStarted, 1))

		s.unwatched(func() { s.crash(pods[2]) })
		s.finish(s.running(train, 1, 3)...)
		s.completed(3)
	}
}

func countsDeletedPod(edit func(*batchv1.Job)) func(*scene) {
	return func(s *scene) {
		s.nodes("n", 3)
		s.Create(s.members(train).Job(3, edit))
		pods := s.running(train, 0, 3)
		s.finish(pods[1])
		s.waitDone(1)
		s.unwatched(func() {
			s.Delete(pods[1])
			s.finish(pods[0], pods[2])
		})
		s.completed(3)
		s.Equal("pods that were bound and are left", uids(s.past.pods(train, clustertest.Bound)), uids([]*corev1.Pod{pods[0], pods[2]}))
	}
}

// drain empties a pod's node, and waits until the pod has gone.
func (s *scene) drain(pod *corev1.Pod) {
	s.T.Helper()
	s.cordon(pod.Spec.NodeName)
	s.Evict(pod)
	s.Eventually(func() error {
		return unless(!slices.Contains(uids(s.past.pods(train, clustertest.Exists)), pod.UID), "%s is still there", pod.Name)
	})
}

func (s *scene) waitDone(ranks int) {
	s.T.Helper()
	s.WaitRecord(train, func(r *gang.Record) error {
		return unless(len(r.State.Done) == ranks, "ranks %v are done", r.State.Done)
	})
}

// completed waits for the Job to be Complete, with so many completions.
func (s *scene) completed(pods int) *batchv1.Job {
	s.T.Helper()
	job := s.WaitJob(train, batchv1.JobComplete)
	s.Equal("completions", int(job.Status.Succeeded), pods)
	s.WaitPhase(train, gang.Succeeded)
	return job
}
