package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func expectRefusal(s *clustertest.Scope, object client.Object, want string) {
	s.T.Helper()
	if got := fmt.Sprint(s.Objects.Create(s.T.Context(), object)); !strings.Contains(got, "muster.dev\" denied the request") || !strings.Contains(got, want) {
		s.T.Errorf("got %s, want Muster to refuse with %q", got, want)
	}
}

// warnings are those that kubectl would print.
type warnings []string

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*w = append(*w, text)
}

// listening is a client that notes its warnings.
func listening(s *clustertest.Scope) (client.Client, *warnings) {
	s.T.Helper()
	config, heard := rest.CopyConfig(s.Config), &warnings{}
	config.WarningHandlerWithContext = heard
	c, err := client.New(config, client.Options{Mapper: s.Objects.RESTMapper()})
	s.Must(err)
	return c, heard
}

func cronJobOf(job *batchv1.Job) *batchv1.CronJob {
	return &batchv1.CronJob{ObjectMeta: job.ObjectMeta, Spec: batchv1.CronJobSpec{Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{Spec: job.Spec}}}
}

func TestMistakesAreRefusedAtApply(t *testing.T) {
	s := clustertest.Parallel(t)
	b := s.Gang("w")
	for want, object := range map[string]client.Object{
		"did you mean muster.dev/size?":       b.Set("sise", "2").Job(2),
		`unknown time zone "Mars/Olympus"`:    cronJobOf(b.Set("start", "CRON_TZ=Mars/Olympus @daily").Set("stop", "0 6 * * *").Job(2)),
		"write parallelism: 4":                b.Job(4, func(j *batchv1.Job) { j.Spec.Parallelism = nil }),
		"write podManagementPolicy: Parallel": b.StatefulSet(2, func(set *appsv1.StatefulSet) { set.Spec.PodManagementPolicy = "" }),
		"remove rollingUpdate.partition": b.StatefulSet(2, func(set *appsv1.StatefulSet) {
			set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
		}),
		"or strategy: {type: Recreate}":            b.Deployment(4, func(d *appsv1.Deployment) { d.Spec.Strategy = appsv1.DeploymentStrategy{} }),
		"write auto, or concurrencyPolicy: Forbid": cronJobOf(b.Gang("g").Job(2)),
		`schedulerName: "volcano"`:                 b.Edit(func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" }).Job(2),
		`nodeName: "n"`:                            b.Edit(func(p *corev1.Pod) { p.Spec.NodeName = "n" }).Deployment(2),
		"so they do not add up":                    b.Gang("g").Set("roles", "ps=1,worker=4").Job(2),
		"limits a variable to 128 KiB":             b.Set("framework", "tensorflow").Set("address", "dns").Job(8000),
		"bare pods cannot come back":               b.Set("on-failure", "restart").Pods(2)[0],
	} {
		expectRefusal(s, object, want)
	}
}

func TestLikelyMistakesAreWarnedOf(t *testing.T) {
	s := clustertest.Parallel(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Patch(namespace, func() {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, "pod-security.kubernetes.io/enforce", "baseline")
	})
	c, heard := listening(s)
	b := s.Gang("w")
	onTheJob := func(j *batchv1.Job) { j.Labels = map[string]string{gang.Label: gang.Auto} }
	for want, object := range map[string]client.Object{
		"is on the Job and not on its pod template":     s.Pod("w").Job(2, onTheJob),
		"is on the CronJob and not on its pod template": cronJobOf(s.Pod("w").Job(2, onTheJob)),
		"have no effect without the label":              s.Pod("w").Set("gang", "auto").Deployment(2),
		"also runs while the gang is queued":            b.Job(2, func(j *batchv1.Job) { j.Spec.ActiveDeadlineSeconds = new(int64(60)) }),
		"64 MiB of /dev/shm":                            b.GPUs(8).StatefulSet(2),
		"enforces the Pod Security level baseline":      b.Set("host-ports", "1").Job(2),
		"backoffLimit: 2 does not limit":                b.Job(2, func(j *batchv1.Job) { j.Spec.BackoffLimit = new(int32(2)) }),
	} {
		*heard = nil
		if s.Must(c.Create(t.Context(), object, client.DryRunAll)); len(*heard) != 1 || !strings.Contains((*heard)[0], want) {
			t.Errorf("got %q, want one warning with %q", *heard, want)
		}
	}
}

func TestScalingDownAndDeletingAreNeverBlocked(t *testing.T) {
	s := clustertest.Parallel(t)
	set, job := s.Gang("set").Set("size", "3").StatefulSet(3), s.Gang("job").Job(3)
	s.Create(set, job)

	grown := set.DeepCopy()
	grown.Spec.Replicas = new(int32(4))
	if err := s.Objects.Patch(t.Context(), grown, client.MergeFrom(set)); !strings.Contains(fmt.Sprint(err), "does not divide") {
		t.Errorf("scaling past the size gave %v", err)
	}
	s.Patch(set, func() { set.Spec.Replicas, set.Spec.Template.Spec.Containers[0].Image = new(int32(2)), "other" })
	s.Patch(set, func() { set.Spec.Replicas = new(int32(0)) })
	s.Patch(job, func() { job.Spec.Parallelism = new(int32(1)) })
	s.Delete(set, job)
	gangs(s, 0)
}

func TestADryRunShowsTheInjectionAndLeavesNothing(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	pod := s.Gang("dry").HostNetwork().Set("address", "dns").Pods(1)[0]
	s.Must(s.Objects.Create(t.Context(), pod, client.DryRunAll))
	if c := pod.Spec.Containers[0]; !clustertest.Gated(pod) || len(c.Ports) != 1 || c.Env[0].Name != "MUSTER_GANG" {
		t.Errorf("got %+v", pod.Spec)
	}
	s.CreatePods(s.Gang("real").Pods(1)...)
	s.WaitRunning("real", 1)
	if record, err := s.Record("dry"); err == nil {
		t.Errorf("there is a record: %+v", record)
	}
}

func TestACopyOfABoundMemberJoinsItsOwnGang(t *testing.T) {
	s := clustertest.Parallel(t).WithNodes(1)
	s.CreatePods(s.Gang("first").Set("host-ports", "2").Set("address", "dns").Env("MASTER_PORT", "1234").Pods(1)...)
	original := expectGang(s, "first", 1)[0]

	copied := original.DeepCopy()
	copied.Name, copied.ResourceVersion, copied.Labels[gang.Label] = "second-0", "", "second"
	expectRefusal(s, copied.DeepCopy(), "nodeName")
	copied.Spec.NodeName = ""
	s.Create(copied)
	if _, kept := copied.Annotations[gang.AnnotationRank]; kept {
		t.Error("the copy kept its rank")
	}

	c, was := expectGang(s, "second", 1)[0].Spec.Containers[0], original.Spec.Containers[0]
	expectEnv(s, copied, "MASTER_ADDR=second-0.muster-second."+s.Namespace+".svc."+clusterDomain, "PET_MASTER_PORT=1234", "MUSTER_MASTER_PORT=1234")
	if len(c.Env) != len(was.Env) || len(c.Ports) != 2 || slices.Equal(c.Ports, was.Ports) {
		t.Errorf("the copy has %d variables and the ports %v, the original %d and %v", len(c.Env), c.Ports, len(was.Env), was.Ports)
	}
}
