package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cert-manager/cert-manager/internal/webhook"
	"github.com/cert-manager/cert-manager/pkg/webhook/options"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

const (
	webhookName = "webhook.cert-manager.io"
	webhookPort = 10260
)

// serveWebhook listens on every address, which in the sandbox leads nowhere.
func serveWebhook(ctx context.Context, kubeconfig string, client kubernetes.Interface) error {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	config, err := options.NewWebhookConfiguration()
	if err != nil {
		return err
	}
	config.KubeConfig, config.SecurePort, config.HealthzPort, config.MetricsListenAddress = kubeconfig, webhookPort, 0, "0"
	files, dir := &config.TLSConfig.Filesystem, filepath.Dir(kubeconfig)
	files.CertFile, files.KeyFile = filepath.Join(dir, "cert-manager.crt"), filepath.Join(dir, "cert-manager.key")
	if err := errors.Join(os.WriteFile(files.CertFile, chain, 0o600), os.WriteFile(files.KeyFile, key, 0o600), register(ctx, client, chain)); err != nil {
		return err
	}
	server, err := webhook.NewCertManagerWebhookServer(klog.Background(), *config)
	if err != nil {
		return err
	}
	return server.Run(ctx)
}

// register has the API server send what cert-manager's chart does.
func register(ctx context.Context, client kubernetes.Interface, ca []byte) error {
	at := func(path string) admissionv1.WebhookClientConfig {
		return admissionv1.WebhookClientConfig{URL: new(fmt.Sprintf("https://127.0.0.1:%d/%s", webhookPort, path)), CABundle: ca}
	}
	rules := func(resource string, operations ...admissionv1.OperationType) []admissionv1.RuleWithOperations {
		return []admissionv1.RuleWithOperations{{Operations: operations, Rule: admissionv1.Rule{
			APIGroups: []string{"cert-manager.io"}, APIVersions: []string{"v1"}, Resources: []string{resource},
		}}}
	}
	api, meta, none, v1 := client.AdmissionregistrationV1(), metav1.ObjectMeta{Name: webhookName}, new(admissionv1.SideEffectClassNone), []string{"v1"}
	_, mutating := api.MutatingWebhookConfigurations().Create(ctx, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.MutatingWebhook{{
		Name: webhookName, ClientConfig: at("mutate"), Rules: rules("certificaterequests", admissionv1.Create), SideEffects: none, AdmissionReviewVersions: v1,
	}}}, metav1.CreateOptions{})
	_, validating := api.ValidatingWebhookConfigurations().Create(ctx, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: webhookName, ClientConfig: at("validate"), Rules: rules("*/*", admissionv1.Create, admissionv1.Update), SideEffects: none, AdmissionReviewVersions: v1,
	}}}, metav1.CreateOptions{})
	return errors.Join(mutating, validating)
}
