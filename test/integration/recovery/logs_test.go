package recovery

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
)

var logs = scenarios{
	"a quota that refuses a deadline does not hold up a restart": func(s *scene) {
		s.nodes("n", 2)
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "none"}, Spec: corev1.ResourceQuotaSpec{
			Hard: corev1.ResourceList{corev1.ResourcePods: {}}, Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating},
		}}
		s.Create(quota, s.members(train).Container("istio-proxy").Job(2))
		pods := s.running(train, 0, 2)
		s.Eventually(func() error {
			deadline := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"activeDeadlineSeconds":1}}`))
			if err := s.Objects.Patch(s.T.Context(), pods[1].DeepCopy(), deadline, client.DryRunAll); err == nil || !strings.Contains(err.Error(), "exceeded quota") {
				return fmt.Errorf("the quota does not refuse a deadline: %w", err)
			}
			return nil
		})
		s.Must(s.Kubelet.Print(pods[1], "", "Traceback\n"))
		s.crash(pods[1])
		s.running(train, 1, 2)
		s.logs("Traceback\n", "--failed")
	},
	"the culprit's log outlives a restart beside a sidecar": keepsCulprit(func(b cluster.PodBuilder) client.Object { return b.Container("istio-proxy").Job(2) }),
	"the culprit's log outlives a restart with OnFailure": keepsCulprit(func(b cluster.PodBuilder) client.Object {
		return b.Job(2, func(j *batchv1.Job) { j.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure })
	}),
	"the culprit's log outlives a restart of a StatefulSet": keepsCulprit(func(b cluster.PodBuilder) client.Object { return b.StatefulSet(2) }),

	"rank 0's log outlives max-runtime, and its exit with 0 is no success": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.polite(train).Set("max-runtime", "20m").Job(2))
		s.running(train, 0, 2)
		s.advance(shortest)
		s.reached(train, 0, gang.Failed, gang.ReasonMaxRuntime)
		s.Equal("completions", s.WaitJob(train, batchv1.JobFailed).Status.Succeeded, int32(0))
		s.logs("step 0.0\nsaved\n", "--failed")
	},

	"rank 0's log outlives a preemption": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.polite(train).Job(2))
		s.running(train, 0, 2)
		urgent := s.members(rival).Priority(s.PriorityClass(100)).StatefulSet(2)
		s.Create(urgent)
		s.reached(train, 1, gang.Restarting, gang.ReasonPreempted)
		s.interrupt()
		s.running(rival, 0, 2)
		s.Delete(urgent)
		s.running(train, 1, 2)
		s.logs("step 0.0\nsaved\n", "--failed")
	},

	"the first and the latest pods are kept, and the end of each log": func(s *scene) {
		const crashes = 5
		s.nodes("n", 2)
		s.Create(s.members(train).Set("max-restarts", "9").Job(2))
		for attempt := range crashes {
			pod := s.running(train, attempt, 2)[1]
			s.Must(s.Kubelet.Print(pod, "", fmt.Sprintln("crash", attempt)))
			s.crash(pod)
			s.reached(train, attempt+1, gang.Restarting, gang.ReasonMemberFailed)
			if attempt == 2 {
				// That starts the delay afresh.
				s.running(train, attempt+1, 2)
				s.advance(shortest)
			}
		}
		s.running(train, crashes, 2)
		var attempts []string
		for _, pod := range s.WaitMembers(train, 3, clustertest.Ended) {
			attempts = append(attempts, pod.Annotations[gang.AnnotationAttempt])
		}
		slices.Sort(attempts)
		s.Equal("the attempts that have a pod left", attempts, []string{"0", "3", "4"})
		for attempt := range crashes {
			s.logs(fmt.Sprintln("crash", attempt), "--attempt", fmt.Sprint(attempt))
		}
		s.logs("crash 4\n", "--failed")
	},

	"a kept pod makes way under a quota that counts it": func(s *scene) {
		s.nodes("n", 2)
		s.Create(s.members(train).Job(2))
		pods := s.running(train, 0, 2)
		s.limit("count/pods", 2)
		s.Must(s.Kubelet.Print(pods[1], "", "Traceback\n"))
		s.unwatched(func() { s.crash(pods[1]) })
		s.running(train, 1, 2)
		s.logs("Traceback\n", "--failed")
	},
}

func keepsCulprit(build func(cluster.PodBuilder) client.Object) func(*scene) {
	return func(s *scene) {
		s.nodes("n", 2)
		s.Create(build(s.members(train)))
		pods := s.running(train, 0, 2)
		s.Must(s.Kubelet.Print(pods[1], "", "Traceback\n"))
		s.unwatched(func() { s.crash(pods[1]) })
		s.running(train, 1, 2)
		s.logs("Traceback\n", "--failed")
		s.logs("Traceback\n", "--attempt", "0")
	}
}

// logs waits until `muster logs` prints exactly some text.
func (s *scene) logs(want string, flags ...string) {
	s.T.Helper()
	s.Eventually(func() error {
		var notes bytes.Buffer
		command := exec.CommandContext(s.T.Context(), s.Muster.Binary, append([]string{"logs", train, "--kubeconfig", s.Kubeconfig, "-n", s.Namespace}, flags...)...)
		command.Stderr = &notes
		out, err := command.Output()
		return unless(err == nil && string(out) == want, "muster logs %v prints %q, want %q; %v: %s", flags, out, want, err, &notes)
	})
}
