package doctor

import (
	"bytes"
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// bindingsName is that of the policy on Bindings, and of the webhook configuration that completes it.
const bindingsName = "muster-bindings"

// registration finds the webhook configurations, and through them Muster's namespace.
func (e *exam) registration(ctx context.Context) Finding {
	config, err := e.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, installName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fault(applyManifests, "there is no MutatingWebhookConfiguration %s", installName)
	} else if err != nil {
		return unreadable("webhook configurations", err)
	}
	i := slices.IndexFunc(config.Webhooks, admitsPods)
	if i < 0 {
		return fault(applyManifests, "MutatingWebhookConfiguration %s has no webhook for pods", installName)
	}
	hook := config.Webhooks[i]
	e.hook = &hook.ClientConfig
	if service := e.hook.Service; service != nil {
		e.home = service.Namespace
	}
	if !failsClosed(hook) {
		return fault("Set failurePolicy: Fail on "+hook.Name+".", "the webhook fails open, so members start alone and unwired while Muster is down")
	}
	if finding := e.validating(ctx, installName, "a workload's mistakes do not show at kubectl apply"); finding.Verdict != OK {
		return finding
	}
	_, err = e.Client.AdmissionregistrationV1().ValidatingAdmissionPolicies().Get(ctx, bindingsName, metav1.GetOptions{})
	if err == nil {
		if finding := e.validating(ctx, bindingsName, "nothing keeps Muster from binding a pod that is in no gang"); finding.Verdict != OK {
			return finding
		}
	} else if !apierrors.IsNotFound(err) {
		return unreadable("admission policies", err)
	}
	if slices.ContainsFunc(config.ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == "admissionsenforcer" }) {
		return warning("Apply the manifests once with --force-conflicts. They tell AKS to leave them alone.", "AKS has rewritten the webhooks' namespaceSelector, so the next apply conflicts")
	}
	return ok("the webhook configurations exist")
}

// validating checks that a configuration exists, and trusts what the webhook for pods does. Only that one is proved by use.
func (e *exam) validating(ctx context.Context, name, without string) Finding {
	config, err := e.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return warning(applyManifests, "there is no ValidatingWebhookConfiguration %s, so %s", name, without)
	} else if err != nil {
		return unreadable("webhook configurations", err)
	}
	for _, hook := range config.Webhooks {
		if !bytes.Equal(hook.ClientConfig.CABundle, e.hook.CABundle) {
			return warning("Give all of Muster's webhook configurations the CA of its serving certificate. With cert-manager, see that its cainjector runs.",
				"%s in ValidatingWebhookConfiguration %s has another caBundle than the webhook for pods, so calls to one of them may fail", hook.Name, name)
		}
	}
	return Finding{Verdict: OK}
}

func admitsPods(hook admissionv1.MutatingWebhook) bool {
	return slices.ContainsFunc(hook.Rules, func(r admissionv1.RuleWithOperations) bool {
		return slices.Contains(r.Resources, "pods")
	})
}
