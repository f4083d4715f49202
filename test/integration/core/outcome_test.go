package core

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

func inPhase(s *ct.Scope, name string, phase gang.Phase) func() error {
	return func() error {
		record, err := s.Record(name)
		if err == nil && record.Phase != phase {
			err = fmt.Errorf("the gang is %s: %s", record.Phase, record.Message)
		}
		return err
	}
}

// onlyThese is a check that the namespace has no pod but some of the given ones.
func onlyThese(s *ct.Scope, pods []*corev1.Pod) func() error {
	return func() error {
		known := distinct(each(pods, uidOf))
		if all := distinct(append(each(s.Pods(), uidOf), known...)); len(all) > len(known) {
			return fmt.Errorf("there are new pods among %v", each(s.Pods(), (*corev1.Pod).GetName))
		}
		return nil
	}
}

func TestSuccessIsCountedAgainstTheDeclaredSize(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	s.CreatePods(s.Gang("train").Pods(3)...)
	members := s.WaitRunning("train", 3)
	s.ExitAll(members[:2], 0)
	s.WaitRecord("train", func(r *gang.Record) error {
		if len(r.State.Done) != 2 {
			return fmt.Errorf("ranks %v are done", r.State.Done)
		}
		return nil
	})
	s.Delete(members[0], members[1])
	s.Consistently(moment, inPhase(s, "train", gang.Running))
	s.Exit(members[2], 0)
	s.WaitReason("train", gang.Succeeded, gang.ReasonCompleted, "3 of 3")
}

func TestPodsAreKeptWhenTheirJobIsSeenToEndFirst(t *testing.T) {
	for code, want := range map[int]gang.Reason{0: gang.ReasonCompleted, 7: gang.ReasonMemberFailed} {
		t.Run(string(want), func(t *testing.T) {
			s := ct.Serial(t).WithNodes(1)
			s.Create(s.Gang("train").Job(1, noRetries))
			pod := s.WaitRunning("train", 1)[0]
			s.Must(s.Kubelet.Print(pod, "", "last words\n"))
			s.Inject(faults.Rule{Match: faults.Request{Resource: "pods"}, Lag: 3 * time.Second})
			s.Exit(pod, code)
			s.WaitRecord("train", func(r *gang.Record) error {
				if r.Reason != want {
					return fmt.Errorf("the reason is %s", r.Reason)
				}
				return nil
			})
			s.Consistently(moment, func() error { return s.Objects.Get(t.Context(), client.ObjectKeyFromObject(pod), &corev1.Pod{}) })
			s.Equal("the log", s.Log(pod), "last words\n")
		})
	}
}

func TestLeaderDecidesSuccess(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*batchv1.Job){
		"indexed":     func(*batchv1.Job) {},
		"not indexed": func(job *batchv1.Job) { job.Spec.CompletionMode = nil },
		"no retries":  noRetries,
	} {
		t.Run(name, func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(3)
			s.Create(s.Gang("train").GPUs(8).Set("success", "leader").Job(3, edit))
			members := s.WaitRunning("train", 3)
			s.Must(s.Kubelet.Print(members[0], "", "trained\n"))
			s.Exit(members[0], 0)
			s.WaitPhase("train", gang.Succeeded)
			s.WaitJob("train", batchv1.JobComplete)
			s.Consistently(moment, onlyThese(s, members))
			s.Equal("the leader's log", s.Log(members[0]), "trained\n")
			proveFree(s, 3)
		})
	}
}

func TestSidecarDoesNotKeepTheGangRunning(t *testing.T) {
	t.Parallel()
	type builder = cluster.PodBuilder
	for name, tc := range map[string]struct {
		sidecar func(builder) builder
		edits   []func(*batchv1.Job)
	}{
		"left out of containers":        {sidecar: func(b builder) builder { return b.Container("exporter", "sleep", "1000").Set("containers", "main") }},
		"a mesh proxy, with no retries": {func(b builder) builder { return b.Container("istio-proxy") }, []func(*batchv1.Job){noRetries}},
		"native sidecar":                {sidecar: func(b builder) builder { return b.Sidecar("exporter", "sleep", "1000") }},
	} {
		t.Run(name, func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(2)
			s.Create(tc.sidecar(s.Gang("train").GPUs(8).Shell("echo trained $RANK")).Job(2, tc.edits...))
			s.WaitPhase("train", gang.Succeeded)
			s.Equal("completions", s.WaitJob("train", batchv1.JobComplete).Status.Succeeded, int32(2))
			members := s.WaitMembers("train", 2, ct.Ended)
			s.Consistently(moment, onlyThese(s, members))
			s.Equal("logs", each(members, s.Log), []string{"trained 0\n", "trained 1\n"})
			proveFree(s, 2)
		})
	}
}

func TestFailureStopsTheSurvivorsAndKeepsTheCulprit(t *testing.T) {
	t.Parallel()
	type builder = cluster.PodBuilder
	for name, build := range map[string]func(builder) *batchv1.Job{
		"backoffLimit 0":  func(b builder) *batchv1.Job { return b.Job(3, noRetries) },
		"on-failure fail": func(b builder) *batchv1.Job { return b.Set("on-failure", "fail").Job(3) },
		"beside a sidecar": func(b builder) *batchv1.Job {
			return b.Set("on-failure", "fail").Container("exporter").Job(3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(3)
			s.Create(build(s.Gang("train").GPUs(8)))
			members := s.WaitRunning("train", 3)
			culprit := members[1]
			s.Must(s.Kubelet.Print(culprit, "", "out of memory\n"))
			s.Exit(culprit, 42)

			failure := s.WaitReason("train", gang.Failed, gang.ReasonMemberFailed, culprit.Name, "42").Failure
			s.Equal("pod, rank and exit code", fmt.Sprint(failure.Pod, failure.Rank, failure.ExitCode), fmt.Sprint(culprit.Name, 1, 42))
			s.Equal("type of the event", s.WaitEvent(gang.ReasonMemberFailed, culprit.Name, "42").Type, corev1.EventTypeWarning)
			s.WaitJob("train", batchv1.JobFailed)
			s.WaitMembers("train", 0, ct.HoldsRoom)
			s.Consistently(moment, onlyThese(s, members))
			s.Equal("the culprit's log", s.Log(culprit), "out of memory\n")
			proveFree(s, 3)
		})
	}
}

func TestBareGangFailsWhenAMemberIsDeleted(t *testing.T) {
	s := ct.Parallel(t).WithNodes(2)
	s.CreatePods(s.Gang("train").GPUs(8).Pods(2)...)
	members := s.WaitRunning("train", 2)
	s.Delete(members[1])
	s.WaitReason("train", gang.Failed, gang.ReasonMemberDeleted, "rank 1")
	proveFree(s, 2)
}

// Rank 0 decides the outcome and so has ended by itself, while rank 1 still runs.
func TestCleanup(t *testing.T) {
	t.Parallel()
	const succeeds, fails = 0, 1
	for _, tc := range []struct {
		cleanup  string
		exitCode int
		left     []int
	}{
		{"running", succeeds, []int{0}}, {"running", fails, []int{0}},
		{"all", succeeds, nil}, {"all", fails, nil},
		{"none", succeeds, []int{0, 1}}, {"none", fails, []int{0, 1}},
		{"on-success", succeeds, nil}, {"on-success", fails, []int{0}},
		{"on-failure", succeeds, []int{0}}, {"on-failure", fails, nil},
	} {
		t.Run(fmt.Sprint(tc.cleanup, " after exit code ", tc.exitCode), func(t *testing.T) {
			s := ct.Parallel(t).WithNodes(1)
			s.Create(s.Gang("train").Set("success", "leader").Set("on-failure", "fail").Set("cleanup", tc.cleanup).Job(2))
			s.Exit(s.WaitRunning("train", 2)[0], tc.exitCode)
			s.WaitPhase("train", []gang.Phase{gang.Succeeded, gang.Failed}[tc.exitCode])
			s.WaitJob("train", []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed}[tc.exitCode])
			s.WaitMembers("train", len(tc.left), ct.Exists)
			s.Consistently(moment/2, func() error {
				members := s.Members("train")
				if left := each(ct.Where(members, ct.Ended), ct.Rank); fmt.Sprint(left) != fmt.Sprint(tc.left) || len(members) != len(left) {
					return fmt.Errorf("%d pods are left, and ranks %v have ended; want %v", len(members), left, tc.left)
				}
				return nil
			})
		})
	}
}

func TestTimeToLive(t *testing.T) {
	s := alone(t, 1)
	job := s.Gang("short").Set("ttl", "1h").Command("true").Job(2)
	s.Create(job)
	s.CreatePods(s.Gang("default").Command("true").Pods(1)...)
	s.WaitJob("short", batchv1.JobComplete)
	s.WaitPhase("short", gang.Succeeded)
	s.WaitPhase("default", gang.Succeeded)

	s.Muster.Advance(50 * time.Minute)
	s.Must(s.Muster.Restart(t.Context()))
	s.Consistently(moment, inPhase(s, "short", gang.Succeeded))
	s.Equal("pods before the ttl", len(s.Pods()), 3)
	s.Muster.Advance(11 * time.Minute)
	waitNoRecord(s, "short")
	s.WaitMembers("short", 0, ct.Exists)
	s.Refresh(job)

	t.Log("without a ttl the pods stay, and the record goes a day after the last")
	s.Muster.Advance(72 * time.Hour)
	s.Consistently(moment/2, inPhase(s, "default", gang.Succeeded))
	s.Delete(s.WaitMembers("default", 1, ct.Ended)[0])
	s.WaitRecord("default", func(r *gang.Record) error {
		if r.State.Emptied.IsZero() {
			return errors.New("the end of the last pod is not noted")
		}
		return nil
	})
	s.Muster.Advance(23 * time.Hour)
	s.Consistently(moment/2, inPhase(s, "default", gang.Succeeded))
	s.Muster.Advance(61 * time.Minute)
	waitNoRecord(s, "default")
}

func TestDeletingAQueuedJobLeavesNothing(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	job := s.Gang("train").GPUs(8).Job(2)
	s.Create(job)
	s.WaitPhase("train", gang.Queued)
	s.Delete(job)
	waitNoRecord(s, "train")
	s.WaitMembers("train", 0, ct.Exists)
}

func TestGangNameThatIsNoObjectName(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	for i, name := range []string{"Run_1", "run.1_" + strings.Repeat("x", 57)} {
		s.CreatePods(s.Pod(fmt.Sprint("p", i)).Gang(name).Set("size", "2").Pods(2)...)
		s.Equal("MUSTER_GANG", s.Env(s.WaitRunning(name, 2)[0])["MUSTER_GANG"], name)
	}
}

func TestARecordGoesWithItsOwner(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	s.Create(s.Gang("minutely").Job(1))
	s.ExitAll(s.WaitRunning("minutely", 1), 0)
	job := s.WaitJob("minutely", batchv1.JobComplete)
	s.Consistently(time.Second, func() error { _, err := s.Record("minutely"); return err })
	s.Delete(job)
	s.Eventually(func() error {
		if _, err := s.Record("minutely"); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("the record has outlived Job %s", job.Name), err)
		}
		return nil
	})
}
