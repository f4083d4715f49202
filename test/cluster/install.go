package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/process"
)

// Namespace is where Muster is installed.
const Namespace = "muster-system"

const (
	musterAccount = "muster"
	startLimit    = 2 * time.Minute
)

// Output runs the muster command as an administrator.
func (m *Muster) Output(ctx context.Context, args ...string) ([]byte, error) {
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, m.Binary, args...)
	command.Env, command.Stderr = append(command.Environ(), "KUBECONFIG="+m.cluster.Kubeconfig), &complaints
	text, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("muster %s: %w: %s", args[0], err, &complaints)
	}
	return text, nil
}

// applyManifests applies what muster manifests prints, but for what runs pods
// or issues certificates: local processes and files stand in for those.
func (m *Muster) applyManifests(ctx context.Context) error {
	ca, err := os.ReadFile(m.certFile("ca.crt"))
	if err != nil {
		return err
	}
	args := []string{"manifests", "--set=scheduler.extenderURL=" + m.ExtenderURL}
	if m.cluster.options.OwnScheduler {
		args = []string{"manifests", "--set=scheduler.bundled=false"}
	}
	text, err := m.Output(ctx, append(args, m.cluster.options.ManifestFlags...)...)
	if err != nil {
		return err
	}
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var shipped unstructured.Unstructured
		if err := documents.Decode(&shipped.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("muster manifests: %w", err)
		}
		object, err := m.localize(&shipped, ca)
		if err == nil && object != nil {
			err = m.apply(ctx, object)
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", shipped.GetKind(), shipped.GetName(), err)
		}
	}
}

func (m *Muster) apply(ctx context.Context, object client.Object) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	return m.cluster.Objects.Apply(ctx, client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: fields}),
		client.FieldOwner("kubectl"), client.ForceOwnership)
}

// localize points webhooks at loopback, and returns nil for an object that is left out.
func (m *Muster) localize(shipped *unstructured.Unstructured, ca []byte) (client.Object, error) {
	kind := shipped.GroupVersionKind()
	if !scheme.Scheme.Recognizes(kind) || kind.Kind == "Deployment" || kind.Kind == "PodDisruptionBudget" {
		return nil, nil
	}
	object, err := scheme.Scheme.New(kind)
	if err != nil {
		return nil, err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(shipped.Object, object, true); err != nil {
		return nil, err
	}
	redirect := func(config *admissionv1.WebhookClientConfig) {
		*config = admissionv1.WebhookClientConfig{URL: new(m.WebhookURL + ptr.Deref(config.Service.Path, "")), CABundle: ca}
	}
	switch configuration := object.(type) {
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range configuration.Webhooks {
			redirect(&configuration.Webhooks[i].ClientConfig)
		}
		if configuration.Name == gang.RoutingWebhook && m.cluster.options.PatientFilter {
			configuration.Webhooks[0].TimeoutSeconds = new(int32(30))
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range configuration.Webhooks {
			redirect(&configuration.Webhooks[i].ClientConfig)
		}
	}
	return object.(client.Object), nil
}

// waitEnforced waits until the API server, which loads them in the background,
// calls the webhook and applies the policies.
func (m *Muster) waitEnforced(ctx context.Context) error {
	core, dryRun := m.cluster.Client.CoreV1(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	member := NewPod(metav1.NamespaceDefault, "probe").Gang("probe").Set("size", "1").Pod()
	record := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: gang.RecordName("probe"), Labels: map[string]string{gang.LabelManagedBy: gang.Manager}},
		Data:       map[string]string{"gang": "probe"},
	}
	return process.Poll(ctx, startLimit, func(ctx context.Context) error {
		admitted, err := core.Pods(member.Namespace).Create(ctx, member, dryRun)
		if err != nil {
			return fmt.Errorf("a member is not admitted: %w", err)
		}
		if admitted.Annotations[gang.AnnotationGang] == "" {
			return errors.New("a member is admitted without the webhook")
		}
		if err := m.checkRouting(ctx); err != nil {
			return err
		}
		_, err = core.ConfigMaps(member.Namespace).Create(ctx, record, dryRun)
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return nil
		}
		return errors.Join(errors.New("no admission policy guards the records"), err)
	})
}

// checkRouting fails while routing is installed but not yet at work.
func (m *Muster) checkRouting(ctx context.Context) error {
	_, err := m.cluster.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, gang.RoutingWebhook, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	pod := NewPod(metav1.NamespaceDefault, "probe").Pod()
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "probe", ResourceClaimName: new("probe")}}
	if err := m.cluster.Objects.Create(ctx, pod, client.DryRunAll); err != nil || pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		return err
	}
	return errors.New("an unlabelled pod with a device claim is not routed")
}
