package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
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
	musterAccount    = "muster"
	schedulerAccount = "muster-scheduler"
	startLimit       = 2 * time.Minute
)

// applyManifests creates what muster manifests prints, but for what runs pods
// or issues certificates: local processes and files stand in for those.
func (m *Muster) applyManifests(ctx context.Context, flags []string, ca []byte) error {
	var complaints bytes.Buffer
	render := exec.CommandContext(ctx, m.Binary, append([]string{"manifests"}, flags...)...)
	render.Env, render.Stderr = append(render.Environ(), "KUBECONFIG="+m.cluster.Kubeconfig), &complaints
	text, err := render.Output()
	if err != nil {
		return fmt.Errorf("muster manifests: %w: %s", err, &complaints)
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
			err = m.cluster.Objects.Create(ctx, object)
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", shipped.GetKind(), shipped.GetName(), err)
		}
	}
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
		if len(admitted.Spec.SchedulingGates) == 0 {
			return errors.New("a member is admitted without the webhook")
		}
		_, err = core.ConfigMaps(member.Namespace).Create(ctx, record, dryRun)
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return nil
		}
		return errors.Join(errors.New("no admission policy guards the records"), err)
	})
}
