package install

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/manifests"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/rendered"
)

// Each stage takes more of Muster away, so they share a cluster of their own, in order.
func TestWithoutMuster(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Options{})
	var scopes [3]*clustertest.Scope
	for i := range scopes {
		s := clustertest.NewScope(t, c)
		s.AddNodes(s.Node("n").GPUs(8).Nodes(2)...)
		s.Create(s.Gang("running").GPUs(8).Set("address", "dns").Job(2))
		s.WaitRunning("running", 2)
		s.Create(s.Gang("waiting").GPUs(8).Job(2), s.Gang("service").GPUs(8).StatefulSet(2))
		s.WaitPhase("waiting", gang.Queued)
		s.WaitPhase("service", gang.Queued)
		scopes[i] = s
	}
	c.Muster.Kill()

	for i, stage := range []struct {
		name string
		run  func(*clustertest.Scope)
	}{
		{"garbage is collected while it is down", collectGarbage},
		{"only what opted in depends on it", callWebhooks},
		{"uninstalling leaves no pod undeletable", uninstall},
	} {
		t.Run(stage.name, func(t *testing.T) {
			stage.run(&clustertest.Scope{Cluster: c, T: t, Namespace: scopes[i].Namespace})
		})
	}
}

func waitGone(s *clustertest.Scope, objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Eventually(func() error {
			if err := s.Objects.Get(s.T.Context(), client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
				return errors.Join(fmt.Errorf("%T %s is still there", object, object.GetName()), err)
			}
			return nil
		})
	}
}

func named(s *clustertest.Scope, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}

func collectGarbage(s *clustertest.Scope) {
	for object, policy := range map[client.Object]metav1.DeletionPropagation{
		&batchv1.Job{ObjectMeta: named(s, "running")}:                       metav1.DeletePropagationOrphan,
		&batchv1.Job{ObjectMeta: named(s, "waiting")}:                       metav1.DeletePropagationForeground,
		&appsv1.StatefulSet{ObjectMeta: named(s, "service")}:                metav1.DeletePropagationForeground,
		&corev1.ConfigMap{ObjectMeta: named(s, gang.RecordName("running"))}: metav1.DeletePropagationForeground,
	} {
		s.Must(s.Objects.Delete(s.T.Context(), object, client.PropagationPolicy(policy)))
		waitGone(s, object)
	}
	s.WaitMembers("running", 2, clustertest.Running)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Delete(namespace)
	waitGone(s, namespace)
}

// callWebhooks finds out which webhook a request reaches: with Muster down and
// every webhook made to fail closed, the error names it.
func callWebhooks(s *clustertest.Scope) {
	cron := func(job *batchv1.Job) *batchv1.CronJob {
		return &batchv1.CronJob{ObjectMeta: named(s, "nightly"), Spec: batchv1.CronJobSpec{
			Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: job.Labels}, Spec: job.Spec},
		}}
	}
	plain, optedIn := s.Pod("new"), s.Gang("new")
	misplace := func(j *batchv1.Job) { j.Labels = map[string]string{gang.Label: gang.Auto} }
	bare := func(j *batchv1.Job) { j.Spec.Template.ObjectMeta = metav1.ObjectMeta{} }
	service, misplaced := &appsv1.StatefulSet{ObjectMeta: named(s, "service")}, plain.Name("misplaced").Deployment(2)
	misplaced.Labels = map[string]string{gang.Label: gang.Auto}
	s.Create(misplaced)
	create := func(object client.Object) func() error {
		return func() error {
			return s.Objects.Create(s.T.Context(), object.DeepCopyObject().(client.Object), client.DryRunAll)
		}
	}
	update := func(object client.Object, c change) func() error {
		return func() error { return c.try(s, s.Objects, object) }
	}
	const none, newImage = "", `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"other"}]}}}}`
	requests := []struct {
		what    string
		send    func() error
		webhook string
	}{
		{"a pod", create(plain.Pod()), none},
		{"a Job", create(plain.Job(2)), none},
		{"a Job whose template has no metadata", create(plain.Job(2, bare)), none},
		{"a CronJob", create(cron(plain.Job(2, bare))), none},
		{"a StatefulSet", create(plain.StatefulSet(2)), none},
		{"a Deployment", create(plain.Deployment(2)), none},
		{"a labelled pod in kube-system", create(cluster.NewPod(metav1.NamespaceSystem, "new").Gang("a").Pod()), none},
		{"a labelled Job in Muster's namespace", create(cluster.NewPod(cluster.Namespace, "new").Gang("a").Job(2)), none},
		{"scaling down", update(service, `{"spec":{"replicas":0}}`), none},
		{"annotating", update(service, `{"metadata":{"annotations":{"a":"b"}}}`), none},
		{"suspending", update(&batchv1.Job{ObjectMeta: named(s, "running")}, `{"spec":{"suspend":true}}`), none},
		{"scaling a misplaced label down", update(misplaced, `{"spec":{"replicas":0}}`), none},
		{"a member", create(optedIn.Pods(1)[0]), "pods"},
		{"a gang's Job", create(optedIn.Job(2)), "workloads"},
		{"a gang's CronJob", create(cron(optedIn.Job(2))), "workloads"},
		{"a gang's Deployment", create(optedIn.Deployment(2)), "workloads"},
		{"scaling up", update(service, `{"spec":{"replicas":3}}`), "updates"},
		{"a new template", update(service, newImage), "updates"},
		{"a new strategy", update(service, `{"spec":{"updateStrategy":{"type":"OnDelete","rollingUpdate":null}}}`), "updates"},
		{"the label on a Job", create(plain.Job(2, misplace)), "misplaced"},
		{"the label on a CronJob's Job", create(cron(plain.Job(2, misplace))), "misplaced"},
		{"a key without the label", create(plain.Set("size", "2").Job(2)), "misplaced"},
		{"a new template under a misplaced label", update(misplaced, newImage), "misplaced"},
	}
	reaches := func(send func() error, webhook string) error {
		if err := send(); webhook == none {
			return err
		} else if err == nil || !strings.Contains(err.Error(), `failed calling webhook "`+webhook+`.muster.dev"`) {
			return errors.Join(fmt.Errorf("it does not reach the webhook %s", webhook), err)
		}
		return nil
	}
	for _, r := range requests {
		if slices.Contains([]string{"updates", "misplaced"}, r.webhook) {
			expect(s.T, r.what+", as shipped", r.send(), allowed)
		}
	}

	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "muster"}}
	s.Patch(validating, func() {
		for i := range validating.Webhooks {
			validating.Webhooks[i].FailurePolicy = new(admissionv1.Fail)
		}
	})
	s.Eventually(func() error { return reaches(update(service, newImage), "updates") })
	for _, r := range requests {
		expect(s.T, r.what, reaches(r.send, r.webhook), allowed)
	}
}

func uninstall(s *clustertest.Scope) {
	_, err := s.Muster.Output(s.T.Context(), "prepare-uninstall")
	s.Must(err)
	s.MusterScheduler.Kill()
	for _, object := range must(rendered.Objects(manifests.Options{})) {
		if scheme.Scheme.Recognizes(object.GroupVersionKind()) {
			s.Must(client.IgnoreNotFound(s.Objects.Delete(s.T.Context(), object)))
		}
	}

	for _, pod := range s.WaitMembers("running", 2, clustertest.Running) {
		s.Exit(pod, 0)
	}
	s.WaitJob("running", batchv1.JobComplete)

	// A member that waits goes on waiting. Its replacement is an ordinary pod.
	s.WaitMembers("waiting", 2, clustertest.Waits)
	gated := s.WaitMembers("service", 2, clustertest.Waits)[0]
	s.Eventually(func() error { return s.Objects.Create(s.T.Context(), s.Gang("new").Pods(1)[0], client.DryRunAll) })
	s.Delete(gated)
	s.WaitPod(gated.Name, clustertest.Running)

	s.Must(s.Objects.DeleteAllOf(s.T.Context(), &corev1.ConfigMap{}, client.InNamespace(s.Namespace), client.MatchingLabels{gang.LabelManagedBy: gang.Manager}))
	s.Delete(&batchv1.Job{ObjectMeta: named(s, "running")}, &batchv1.Job{ObjectMeta: named(s, "waiting")}, &appsv1.StatefulSet{ObjectMeta: named(s, "service")})
	s.Eventually(func() error {
		if pods := s.Pods(); len(pods) > 0 {
			return fmt.Errorf("%s is left, with the finalizers %v", pods[0].Name, pods[0].Finalizers)
		}
		return nil
	})
}
