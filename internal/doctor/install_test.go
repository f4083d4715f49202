package doctor

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/muster/muster/internal/gang"
)

func examOf(objects ...runtime.Object) *exam {
	return &exam{Doctor: Doctor{Client: fake.NewSimpleClientset(objects...)}, home: defaultNamespace}
}

func TestRefusedPodsGetTheRemedyOfTheirCluster(t *testing.T) {
	refused := func(name, message string) *exam {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: defaultNamespace}}
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: message}}
		return examOf(d)
	}
	for message, remedy := range map[string]string{
		"unable to validate against any security context constraint": "--api-versions security.openshift.io/v1",
		`violates PodSecurity "restricted:latest": host namespaces`:  "Pod Security level privileged",
	} {
		expect(t, refused(installName, message).replicas(t.Context()), Fault, remedy)
		expect(t, refused(gang.BundledScheduler, message).scheduler(t.Context()), Fault, remedy)
	}
}

func TestWebhooksThatAKSHasRewritten(t *testing.T) {
	managedBy := func(manager string) Finding {
		meta := metav1.ObjectMeta{Name: installName, ManagedFields: []metav1.ManagedFieldsEntry{{Manager: manager}}}
		hook := admissionv1.MutatingWebhook{FailurePolicy: new(admissionv1.Fail), Rules: []admissionv1.RuleWithOperations{{Rule: admissionv1.Rule{Resources: []string{"pods"}}}}}
		return examOf(
			&admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.MutatingWebhook{hook}},
			&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: meta},
		).registration(t.Context())
	}
	expect(t, managedBy("admissionsenforcer"), Warning, "--force-conflicts")
	expect(t, managedBy("kubectl"), OK, "configurations exist")
}
