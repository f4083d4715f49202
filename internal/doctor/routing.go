package doctor

import (
	"context"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

const sharedGPUs = "two schedulers can give out the same GPUs"

// routing finds out whether unlabelled GPU pods go to the scheduler that members go to.
func (e *exam) routing(ctx context.Context) Finding {
	config, readErr := e.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, gang.RoutingWebhook, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(readErr):
		return e.withoutRouting(ctx)
	case readErr == nil && slices.ContainsFunc(config.Webhooks, failsClosed):
		return fault("Set failurePolicy: Ignore in MutatingWebhookConfiguration "+gang.RoutingWebhook+".",
			"the webhook fails closed, so no GPU pod can be created while Muster is down")
	}
	// A claim is routed whatever the cluster calls its GPUs, and counts against no quota.
	pod := probePod()
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "probe", ResourceClaimName: new(probeName)}}
	pod, err := e.Client.CoreV1().Pods(e.probeNamespace()).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err != nil:
		return e.cannotProbe(err)
	case pod.Spec.SchedulerName == gang.RoutedProfile(e.schedulerName):
		return e.routedProfile(ctx, pod.Spec.SchedulerName)
	case readErr != nil:
		return unreadable("webhook configurations", readErr)
	}
	return warning("Muster routes only while it answers and the bundled scheduler renews its Lease. "+e.readLogs(gang.BundledScheduler),
		"an unlabelled GPU pod in %s was left to the scheduler %q, so %s", pod.Namespace, pod.Spec.SchedulerName, sharedGPUs)
}

func failsClosed(hook admissionv1.MutatingWebhook) bool {
	return ptr.Deref(hook.FailurePolicy, admissionv1.Fail) == admissionv1.Fail
}

func (e *exam) withoutRouting(ctx context.Context) Finding {
	lease, err := e.Client.CoordinationV1().Leases(e.home).Get(ctx, gang.BundledScheduler, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && lapsed(lease, time.Now()):
		return ok("no bundled scheduler runs, so no pod needs routing")
	case err != nil:
		return unreadable("Leases in "+e.home, err)
	}
	return warning("Install with scheduler.routeGPUPods=true, or give unlabelled GPU pods the schedulerName "+gang.RoutedProfile(e.schedulerName)+" yourself.",
		"unlabelled GPU pods are not routed, so %s", sharedGPUs)
}

// routedProfile shows that the scheduler has the profile, with a pod that selects no node.
func (e *exam) routedProfile(ctx context.Context, profile string) Finding {
	pod := probePod()
	pod.Spec.SchedulerName, pod.Spec.NodeSelector = profile, map[string]string{probeName: "no-node"}
	return e.probe(ctx, pod, func(pod *corev1.Pod) Finding {
		if member.Refusal(pod) == "" {
			return fault("Apply the manifests of this version, and restart the bundled scheduler. "+e.readLogs(gang.BundledScheduler),
				"unlabelled GPU pods are routed to %q, but no scheduler of that name took a pod within %s", profile, e.Patience)
		}
		return ok("unlabelled GPU pods go to %q, which takes pods", profile)
	})
}
