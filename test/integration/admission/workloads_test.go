package admission

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestBarePodsKeepTheRanksTheyAskFor(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	member := s.Pod("").Gang("g").Set("size", "3")
	s.CreatePods(member.Name("a").Set("rank", "2").Pod(), member.Name("b").Pod(), member.Name("c").Set("rank", "0").Pod())
	pods := expectGang(s, "g", 3)
	if got := pods[0].Name + pods[1].Name + pods[2].Name; got != "cba" {
		t.Errorf("by rank the pods are %s", got)
	}
	expectEnv(s, pods[2], "MASTER_ADDR="+pods[0].Status.PodIP, "MASTER_PORT=29500", "RANK=2", "WORLD_SIZE=3")
}

func TestJobs(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*batchv1.Job){
		"indexed":     func(*batchv1.Job) {},
		"not indexed": func(j *batchv1.Job) { j.Spec.CompletionMode = nil },
		"work queue":  func(j *batchv1.Job) { j.Spec.CompletionMode, j.Spec.Completions = nil, nil },
		"on failure":  func(j *batchv1.Job) { j.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure },
	} {
		t.Run(name, func(t *testing.T) {
			s := clustertest.Parallel(t).WithNodes(1)
			job := s.Gang("train").Job(3, edit)
			s.Create(job)
			if perIndex := job.Spec.BackoffLimitPerIndex; *job.Spec.BackoffLimit != 6 || perIndex != nil {
				t.Errorf("backoffLimit is %d, and for each index %v", *job.Spec.BackoffLimit, perIndex)
			}
			for rank, pod := range expectGang(s, "train", 3) {
				if index, ok := pod.Annotations[batchv1.JobCompletionIndexAnnotation]; ok && index != fmt.Sprint(rank) {
					t.Errorf("index %s has rank %d", index, rank)
				}
				s.Exit(pod, 0)
			}
			s.WaitPhase("train", gang.Succeeded)
			s.WaitJob("train", batchv1.JobComplete)
		})
	}
}

func TestOverlappingRunsOfACronJobAreSeparateGangs(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	cron := &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "nightly"},
		Spec:       batchv1.CronJobSpec{Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{Spec: s.Gang("nightly").Job(2).Spec}},
	}
	s.Create(cron)
	// The controller makes up for the last run that it missed. So two schedules give two runs without a wait.
	s.Eventually(func() error {
		s.Refresh(cron)
		cron.Status.LastScheduleTime = &metav1.Time{Time: time.Now().AddDate(-2, 0, 0)}
		return s.Objects.Status().Update(t.Context(), cron)
	})
	runs := func(n int) (jobs batchv1.JobList) {
		s.Eventually(func() error {
			if err := s.Objects.List(t.Context(), &jobs, client.InNamespace(s.Namespace)); err != nil || len(jobs.Items) < n {
				return fmt.Errorf("%d Jobs, error %w", len(jobs.Items), err)
			}
			return nil
		})
		return jobs
	}
	runs(1)
	s.Patch(cron, func() { cron.Spec.Schedule = "* * * * *" })

	jobs := runs(2).Items
	first, second := expectGang(s, jobs[0].Name, 2), expectGang(s, jobs[1].Name, 2)
	expectEnv(s, first[1], "MASTER_ADDR="+first[0].Status.PodIP)
	expectEnv(s, second[1], "MASTER_ADDR="+second[0].Status.PodIP)
}

func TestAStatefulSetCountsRanksFromItsFirstOrdinal(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	s.Create(s.Gang("llm").Set("host-ports", "2").StatefulSet(3, func(set *appsv1.StatefulSet) { set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 9} }))
	pods := expectGang(s, "llm", 3)
	for rank, pod := range pods {
		if want := fmt.Sprint("llm-", 9+rank); pod.Name != want {
			t.Errorf("rank %d is %s, want %s", rank, pod.Name, want)
		}
	}
	expectEnv(s, pods[2], "MASTER_ADDR="+pods[0].Status.HostIP, fmt.Sprint("MASTER_PORT=", pods[0].Spec.Containers[0].Ports[0].HostPort))
}

// gangs waits until pods with n gang names exist, and gives those in the order of their pods' names.
func gangs(s *clustertest.Scope, n int) (names []string) {
	s.T.Helper()
	s.Eventually(func() error {
		names = nil
		for _, pod := range s.Pods() {
			if name := pod.Annotations[gang.AnnotationGang]; !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if len(names) != n {
			return fmt.Errorf("the gangs are %q", names)
		}
		return nil
	})
	return names
}

// TestEachAdmittedRolloutFinishes holds the webhook's arithmetic against the real Deployment controller.
func TestEachAdmittedRolloutFinishes(t *testing.T) {
	t.Parallel()
	for name, strategy := range map[string]appsv1.DeploymentStrategy{
		"recreate": {Type: appsv1.RecreateDeploymentStrategyType},
		"surge":    {RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("100%")), MaxUnavailable: new(intstr.FromInt32(0))}},
	} {
		t.Run(name, func(t *testing.T) {
			s := clustertest.Parallel(t).WithNodes(1)
			deployment := s.Gang("web").Deployment(3, func(d *appsv1.Deployment) { d.Spec.Strategy = strategy })
			s.Create(deployment)
			old := gangs(s, 1)[0]
			if owner := expectGang(s, old, 3)[0].OwnerReferences[0]; owner.Name != old {
				t.Errorf("the gang of %s %s is named %s", owner.Kind, owner.Name, old)
			}

			s.Patch(deployment, func() {
				deployment.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "REVISION", Value: "2"}}
			})
			s.WaitMembers(old, 0, clustertest.Exists)
			for _, pod := range expectGang(s, gangs(s, 1)[0], 3) {
				expectEnv(s, pod, "REVISION=2")
			}
		})
	}
}

func TestPodsOfAForeignController(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "operator-made"}}
	s.Create(owner)
	member := s.Gang("").Edit(func(p *corev1.Pod) {
		p.GenerateName, p.OwnerReferences = "x-", []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	})
	expectRefusal(s, member.Pod(), "muster.dev/size: required")
	s.CreatePods(member.Set("size", "2").Pod(), member.Set("size", "2").Pod())
	expectGang(s, "operator-made", 2)
}

func TestAGangBehindAnotherGateReservesNothing(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	kueue := corev1.PodSchedulingGate{Name: "kueue.x-k8s.io/admission"}
	held := s.Gang("held").GPUs(4).Edit(func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{kueue} }).Pods(2)
	s.CreatePods(held...)
	s.WaitReason("held", gang.Assembling, gang.ReasonForeignGate, kueue.Name)

	s.Create(s.Gang("later").GPUs(8).Job(1))
	s.Exit(s.WaitRunning("later", 1)[0], 0)
	s.WaitPhase("later", gang.Succeeded)

	for _, pod := range held {
		s.Must(s.NoneBound("held")())
		s.Patch(pod, func() {
			if !slices.Equal(pod.Spec.SchedulingGates, []corev1.PodSchedulingGate{kueue, {Name: gang.Gate}}) {
				t.Fatalf("the gates of %s are %v", pod.Name, pod.Spec.SchedulingGates)
			}
			pod.Spec.SchedulingGates = pod.Spec.SchedulingGates[1:]
		})
	}
	expectGang(s, "held", 2)
}

func TestNoAddressSurvivesIntoTheNextRun(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	seen := map[string]bool{}
	for range 2 {
		job := s.Gang("train").Job(2)
		s.Create(job)
		pods := expectGang(s, "train", 2)
		expectEnv(s, pods[1], "MASTER_ADDR="+pods[0].Status.PodIP, "MUSTER_ATTEMPT=0")
		seen[pods[0].Status.PodIP], seen[s.Env(pods[1])["MUSTER_RUN"]] = true, true
		s.Delete(job)
		s.WaitMembers("train", 0, clustertest.Exists)
	}
	if len(seen) != 4 {
		t.Errorf("two runs had the master addresses and IDs %v", seen)
	}
}
