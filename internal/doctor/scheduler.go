package doctor

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// scheduler asks for a pod to be bound that Muster never planned. No API shows
// a scheduler's configuration, but Muster's refusal can reach the pod's status
// only if the profile, the extender entry and both certificates are right.
func (e *exam) scheduler(ctx context.Context) Finding {
	if bundled, err := e.Client.AppsV1().Deployments(e.home).Get(ctx, gang.BundledScheduler, metav1.GetOptions{}); err == nil {
		if finding, refused := refusedPods(bundled); refused {
			return finding
		}
	}
	pod := probePod()
	pod.Spec.SchedulerName = e.schedulerName
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	// With nothing requested it fits a full node, and so never preempts.
	nothing := corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}, gang.Marker: {}}
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: nothing, Limits: nothing}
	return e.probe(ctx, pod, e.judgeProbe)
}

// probe creates a pod, has it judged once a scheduler has answered or patience has run out, and deletes it.
func (e *exam) probe(ctx context.Context, pod *corev1.Pod, judge func(*corev1.Pod) Finding) (finding Finding) {
	namespace := e.probeNamespace()
	if !mayDeletePods(ctx, e.Client, namespace) {
		return unchecked(anotherNamespace, "you may not create and delete a probe pod in %s", namespace)
	}
	// An interrupt must not leave the pod behind, nor lose the reply that names it.
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*e.Patience)
	defer cancel()
	pods := e.Client.CoreV1().Pods(namespace)
	pod, err := pods.Create(lasting, pod, metav1.CreateOptions{})
	if err != nil {
		return e.cannotProbe(err)
	}
	defer func() {
		if err := pods.Delete(lasting, pod.Name, *metav1.NewDeleteOptions(0)); err != nil {
			finding.Remedy = strings.TrimSpace(fmt.Sprintf("%s Remove the probe: `kubectl -n %s delete pod %s`.", finding.Remedy, namespace, pod.Name))
		}
	}()
	// Running out of time is one of the answers.
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, e.Patience, true, func(ctx context.Context) (bool, error) {
		if latest, err := pods.Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
			pod = latest
		}
		return pod.Spec.NodeName != "" || member.Refusal(pod) != "", nil
	})
	return judge(pod)
}

func (e *exam) judgeProbe(pod *corev1.Pod) Finding {
	const merge = "run `muster scheduler-config --merge FILE` on its configuration and restart it."
	message := member.Refusal(pod)
	called := strings.Contains(message, `Post "`)
	switch {
	case pod.Spec.NodeName != "":
		return fault("The scheduler lacks Muster's extender entries, or has them as ignorable: "+merge,
			"scheduler %q bound a pod without asking Muster", e.schedulerName)
	case message == "":
		return fault("With the bundled scheduler: "+e.readLogs(gang.BundledScheduler)+" With the cluster's own: "+merge,
			"no scheduler named %q took a pod within %s", e.schedulerName, e.Patience)
	case called && (strings.Contains(message, "x509") || strings.Contains(message, "tls:")):
		return fault("Give the scheduler Muster's CA and a current client certificate from it (tlsConfig of the extender entries), and restart it.",
			"the scheduler and Muster do not accept each other's certificates: %s", message)
	case called:
		return fault("Make the urlPrefix of the extender entries an address of Muster that the scheduler can reach. A static pod cannot resolve Service names.",
			"the scheduler cannot reach Muster: %s", message)
	case strings.Contains(message, "with extender at URL"), strings.Contains(message, "does not lead"):
		return fault(e.readLogs(installName), "Muster answers the scheduler with an error: %s", message)
	case strings.Contains(message, "Muster"):
		return ok("%q takes pods, and asks Muster over mutual TLS", e.schedulerName)
	}
	return warning("Run the check again when a node has room for one more pod.",
		"%q takes pods, but had no node to ask Muster about: %s", e.schedulerName, message)
}

func mayDeletePods(ctx context.Context, client kubernetes.Interface, namespace string) bool {
	review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "delete", Resource: "pods"},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed
}
