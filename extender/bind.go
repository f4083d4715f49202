package extender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/metrics"
)

var errBindArgs = errors.New("the request needs PodName, PodNamespace, PodUID and Node")

const (
	// bindTimeout leaves room for the wait behind a large gang's other Bindings.
	bindTimeout = 10 * time.Minute
	// maxBindings is how many are in flight at once.
	maxBindings = 64
)

// bindRetries lasts about three seconds. Meanwhile kube-scheduler still holds the pod's room.
var bindRetries = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 7}

func (e *Extender) bind(ctx context.Context, body []byte) ([]byte, error) {
	args, err := decode[extenderv1.ExtenderBindingArgs](body)
	if err != nil {
		return nil, err
	}
	if args.PodName == "" || args.PodNamespace == "" || args.PodUID == "" || args.Node == "" {
		return nil, errBindArgs
	}
	var result extenderv1.ExtenderBindingResult
	if err := e.passBarrier(ctx, ledger.PodRef{Namespace: args.PodNamespace, Name: args.PodName, UID: args.PodUID}, args.Node); err != nil {
		result.Error = err.Error()
	}
	return json.Marshal(result)
}

func (e *Extender) passBarrier(ctx context.Context, pod ledger.PodRef, node string) (err error) {
	ticket, err := e.Ledger.Arrive(pod, node)
	if err != nil {
		return err
	}
	defer func() { ticket.Return(err == nil) }()
	annotations, err := ticket.Wait(ctx)
	if err != nil {
		return err
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
			Annotations: annotations, Labels: map[string]string{gang.LabelMember: "true"},
		},
		Target: corev1.ObjectReference{Kind: "Node", Name: node},
	}
	// Once the barrier is open the gang is finished, whether or not the caller still listens.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), bindTimeout)
	defer cancel()
	if err := e.write(ctx, ticket, binding); err != nil {
		metrics.Bindings.WithLabelValues("failed").Inc()
		e.Log.Error(err, "Binding failed", "namespace", pod.Namespace, "pod", pod.Name, "node", node)
		return fmt.Errorf("writing Muster's Binding: %w", err)
	}
	metrics.Bindings.WithLabelValues("bound").Inc()
	return nil
}

func (e *Extender) write(ctx context.Context, ticket *ledger.Ticket, binding *corev1.Binding) error {
	pods := e.Pods.Pods(binding.Namespace)
	for backoff := bindRetries; ; {
		err := e.send(ctx, ticket, binding)
		if apierrors.IsConflict(err) {
			// An earlier try may have succeeded, with its reply lost.
			if pod, getErr := pods.Get(ctx, binding.Name, metav1.GetOptions{}); getErr == nil && pod.UID == binding.UID && pod.Spec.NodeName == binding.Target.Name {
				return nil
			}
		}
		if err == nil || apierrors.IsNotFound(err) || ticket.Err() != nil || ctx.Err() != nil || backoff.Steps <= 1 {
			return err
		}
		metrics.Bindings.WithLabelValues("retried").Inc()
		time.Sleep(backoff.Step())
	}
}

// send keeps a large gang from flooding the API server, and from being bound after its plan was dropped.
func (e *Extender) send(ctx context.Context, ticket *ledger.Ticket, binding *corev1.Binding) error {
	e.inFlight <- struct{}{}
	defer func() { <-e.inFlight }()
	if err := ticket.Err(); err != nil {
		return err
	}
	return e.Pods.Pods(binding.Namespace).Bind(ctx, binding, metav1.CreateOptions{})
}
