package doctor

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
)

const (
	probeName        = "muster-check"
	anotherNamespace = "Name a namespace in which you can create pods, with -n."
)

// webhook sends a gang of one through admission as a dry run.
func (e *exam) webhook(ctx context.Context) Finding {
	pod, err := e.dryRun(ctx, "1")
	switch {
	case err == nil && pod.Annotations[gang.AnnotationGang] == "":
		return fault("If Muster is installed, take this namespace out of the webhook's namespaceSelector. If not, install it with Helm or `muster manifests`.",
			"a labelled pod in %s was admitted unchanged", pod.Namespace)
	case err == nil:
		e.answered, e.schedulerName = true, pod.Spec.SchedulerName
		return ok("wired a pod in %s (a dry run)", pod.Namespace)
	case strings.Contains(err.Error(), "failed calling webhook"):
		return fault(e.mendCall(err.Error()), "%v", err)
	}
	// A quota or a policy refused the pod. Those come after Muster, so a pod
	// that Muster itself must refuse still shows whether it answers.
	if _, refusal := e.dryRun(ctx, "none"); refusal != nil && strings.Contains(refusal.Error(), gang.KeySize) {
		e.answered = true
		return ok("refused a bad setting in %s (a dry run)", e.probeNamespace())
	}
	return e.cannotProbe(err)
}

func (e *exam) dryRun(ctx context.Context, size string) (*corev1.Pod, error) {
	pod := probePod()
	pod.Labels = map[string]string{gang.Label: probeName}
	pod.Annotations = map[string]string{gang.KeySize: size}
	return e.Client.CoreV1().Pods(e.probeNamespace()).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// mendCall tells from the API server's error which link of the call is broken.
func (e *exam) mendCall(message string) string {
	switch {
	case !strings.Contains(message, "muster.dev"):
		return "The webhook that fails is not Muster's, but it blocks these pods too. Mend it first."
	case strings.Contains(message, "x509"):
		return "The API server does not trust Muster's certificate. Make the caBundle of the webhook configuration the CA of the serving certificate."
	case strings.Contains(message, "no endpoints"), strings.Contains(message, "connection refused"):
		return "No replica is serving. " + e.readLogs(installName)
	case strings.Contains(message, "not found"):
		return applyManifests
	}
	return "Let the API server reach the webhook's port of Muster's pods, and look at NetworkPolicies. " +
		"On a private GKE cluster set ports.webhook=10250, and on EKS with an overlay network hostNetwork=true."
}

func (e *exam) cannotProbe(err error) Finding {
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot create resource") {
		return unchecked(anotherNamespace, "you may not create pods in %s", e.probeNamespace())
	}
	return unchecked(anotherNamespace, "the probe pod was refused: %v", err)
}

// probeNamespace avoids the namespaces that the webhook leaves alone by design.
func (e *exam) probeNamespace() string {
	if e.Namespace == e.home || e.Namespace == metav1.NamespaceSystem {
		return metav1.NamespaceDefault
	}
	return e.Namespace
}

// probePod passes restricted Pod Security and a quota that demands requests.
// It cannot run even if it is bound: its image is nowhere, and is never pulled.
func probePod() *corev1.Pod {
	little := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: probeName + "-"},
		Spec: corev1.PodSpec{
			RestartPolicy:                corev1.RestartPolicyNever,
			AutomountServiceAccountToken: ptr.To(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot:   ptr.To(true),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name:            "probe",
				Image:           probeName + ":never-pulled",
				ImagePullPolicy: corev1.PullNever,
				Resources:       corev1.ResourceRequirements{Requests: little, Limits: little.DeepCopy()},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: ptr.To(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}
