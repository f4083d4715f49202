package install

import (
	"errors"
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/manifests"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/rendered"
)

func TestMusterIsConfinedOnJobs(t *testing.T) {
	s := clustertest.Parallel(t)
	muster := clientFor(s.Muster.Config)
	// A suspended Job's template can be changed, so only the policy stands in the way.
	suspended := func(j *batchv1.Job) { j.Spec.Suspend = new(true) }
	optedIn, other := s.Gang("train").Job(2, suspended), s.Pod("other").Job(2, suspended)
	s.Create(optedIn, other)
	s.WaitJob("train", batchv1.JobSuspended)

	const (
		resume change = `{"spec":{"suspend":false}}`
		fail   change = `status {"status":{"conditions":[{"type":"FailureTarget","status":"True"}]}}`
	)
	tryAll(s, muster, optedIn, map[change]string{
		resume: allowed,
		fail:   allowed,
		`{"spec":{"backoffLimit":99},"metadata":{"annotations":{"status.muster.dev/suspended":"true"}}}`: allowed,
		`{"spec":{"parallelism":1}}`:                                          "Job's spec",
		`{"spec":{"ttlSecondsAfterFinished":0}}`:                              "Job's spec",
		`{"spec":{"template":{"spec":{"nodeSelector":{"a":"b"}}}}}`:           "Job's spec",
		`{"metadata":{"labels":{"a":"b"}}}`:                                   "Job's metadata",
		`status {"metadata":{"annotations":{"a":"b"}}}`:                       "Job's metadata",
		`status {"status":{"failed":1,"succeeded":1,"completedIndexes":"0"}}`: allowed,
		`status {"status":{"active":1}}`:                                      "Job's status",
		`status {"status":{"conditions":[{"type":"Other","status":"True"}]}}`: "Job's status",
	})
	const onlyOptedIn = "only Jobs whose pod template has the label"
	tryAll(s, muster, other, map[change]string{resume: onlyOptedIn, fail: onlyOptedIn})
	expect(t, "deleting a Job", muster.Delete(t.Context(), optedIn, client.DryRunAll), "cannot delete")
}

func managed(s *clustertest.Scope, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Labels: map[string]string{gang.LabelManagedBy: gang.Manager}}
}

func TestMusterWritesOnlyItsOwnConfigMapsAndServices(t *testing.T) {
	s := clustertest.Parallel(t)
	muster, ctx := client.NewDryRunClient(clientFor(s.Muster.Config)), t.Context()
	service := func(edit func(*corev1.Service)) *corev1.Service {
		service := &corev1.Service{ObjectMeta: managed(s, "workers"), Spec: corev1.ServiceSpec{
			ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{gang.LabelSubdomain: "workers"},
		}}
		edit(service)
		return service
	}
	theirMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "muster-theirs"}}
	theirService := service(func(s *corev1.Service) { s.Name, s.Labels = "theirs", nil })
	s.Create(theirMap, theirService)
	adopted := theirMap.DeepCopy()
	adopted.Labels = managed(s, "").Labels

	const labelled, headless = "only ConfigMaps and Services labelled", "must be headless"
	expect(t, "a record", muster.Create(ctx, &corev1.ConfigMap{ObjectMeta: managed(s, "muster-a")}), allowed)
	expect(t, "another name", muster.Create(ctx, &corev1.ConfigMap{ObjectMeta: managed(s, "coredns")}), "must start with muster-")
	expect(t, "no label", muster.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "muster-a"}}), labelled)
	expect(t, "adopting a ConfigMap", muster.Update(ctx, adopted), labelled)
	expect(t, "deleting their ConfigMap", muster.Delete(ctx, theirMap), labelled)
	expect(t, "deleting their Service", muster.Delete(ctx, theirService), labelled)
	expect(t, "a headless Service", muster.Create(ctx, service(func(*corev1.Service) {})), allowed)
	for what, edit := range map[string]func(*corev1.Service){
		"a cluster IP":      func(s *corev1.Service) { s.Spec.ClusterIP, s.Spec.Ports = "", []corev1.ServicePort{{Port: 80}} },
		"an external IP":    func(s *corev1.Service) { s.Spec.ExternalIPs = []string{"192.0.2.1"} },
		"no selector":       func(s *corev1.Service) { s.Spec.Selector = nil },
		"another selector":  func(s *corev1.Service) { s.Spec.Selector = map[string]string{"app": "database"} },
		"another subdomain": func(s *corev1.Service) { s.Name = "database" },
		"an external name": func(s *corev1.Service) {
			s.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "example.com"}
		},
	} {
		expect(t, what, muster.Create(ctx, service(edit)), headless)
	}
}

func TestOnlyMusterWritesRecords(t *testing.T) {
	s := clustertest.Parallel(t)
	s.Create(s.Gang("train").Job(2))
	s.WaitPhase("train", gang.Queued)
	record := &corev1.ConfigMap{ObjectMeta: managed(s, gang.RecordName("train"))}

	const refused = "only Muster writes the record"
	for _, as := range []client.Client{tenant(s), s.Objects} {
		tryAll(s, as, record, map[change]string{
			`{"data":{"phase":"Running"}}`:                     refused,
			`{"binaryData":{"a":"YQ=="}}`:                      refused,
			`{"immutable":true}`:                               refused,
			`{"metadata":{"labels":null}}`:                     refused,
			`{"metadata":{"finalizers":["example.com/keep"]}}`: refused,
			`{"metadata":{"ownerReferences":null}}`:            allowed,
		})
		expect(t, "forging one", as.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: managed(s, "muster-forged")}, client.DryRunAll), refused)
		expect(t, "deleting one", as.Delete(t.Context(), record, client.DryRunAll), allowed)
	}
}

// A warning means that an expression names a field which this Kubernetes lacks.
func TestPoliciesPassTheTypeCheck(t *testing.T) {
	s := clustertest.Parallel(t)
	var policies admissionv1.ValidatingAdmissionPolicyList
	s.Eventually(func() error {
		s.Must(s.Objects.List(t.Context(), &policies))
		for _, policy := range policies.Items {
			if policy.Status.TypeChecking == nil {
				return fmt.Errorf("%s is not checked yet", policy.Name)
			}
		}
		if len(policies.Items) == 0 {
			return errors.New("no policies")
		}
		return nil
	})
	for _, policy := range policies.Items {
		for _, warning := range policy.Status.TypeChecking.ExpressionWarnings {
			t.Errorf("%s, %s: %s", policy.Name, warning.FieldRef, warning.Warning)
		}
	}
}

func TestShippedPodsMeetTheRestrictedStandard(t *testing.T) {
	s := clustertest.Parallel(t)
	var pod *corev1.Pod
	for _, object := range must(rendered.Objects(manifests.Options{})) {
		if object.GetKind() != "Deployment" {
			continue
		}
		var deployment appsv1.Deployment
		s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment))
		pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name}, Spec: deployment.Spec.Template.Spec}
		expect(t, "the Deployment "+pod.Name, s.Objects.Create(t.Context(), &deployment, client.DryRunAll), allowed)
		expect(t, "a pod of "+pod.Name, s.Objects.Create(t.Context(), pod.DeepCopy(), client.DryRunAll), allowed)
	}
	pod.Spec.SecurityContext = nil
	expect(t, "without the security context", s.Objects.Create(t.Context(), pod, client.DryRunAll), "restricted")
}
