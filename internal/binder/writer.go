package binder

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/metrics"
)

// maxBindings is how many are in flight at once, so that a large gang does not flood the API server.
// That asks the webhook about each, and keeps no more than 25 connections to it open.
const maxBindings = 20

// retries last about three seconds. Meanwhile kube-scheduler still holds the pod's room.
var retries = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 7}

// Pods is the part of a namespace's pod client that binding needs.
type Pods interface {
	Bind(context.Context, *corev1.Binding, metav1.CreateOptions) error
	Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.Pod, error)
}

// Writer writes the Bindings of all gangs.
type Writer struct {
	pods     func(namespace string) Pods
	clock    clock.Clock
	log      logr.Logger
	inFlight chan struct{}
}

// NewWriter gives a writer that takes its clients from pods.
func NewWriter(pods func(namespace string) Pods, clock clock.Clock, log logr.Logger) *Writer {
	return &Writer{pods: pods, clock: clock, log: log, inFlight: make(chan struct{}, maxBindings)}
}

// write sends nothing once ctx has ended.
func (w *Writer) write(ctx context.Context, pod cache.PodRef, node string, annotations map[string]string) error {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
			Annotations: annotations, Labels: map[string]string{gang.LabelMember: "true"},
		},
		Target: corev1.ObjectReference{Kind: "Node", Name: node},
	}
	for backoff := retries; ; w.clock.Sleep(backoff.Step()) {
		switch err := w.send(ctx, binding); {
		case err == nil:
			metrics.Bindings.WithLabelValues("bound").Inc()
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case apierrors.IsNotFound(err) || backoff.Steps <= 1:
			metrics.Bindings.WithLabelValues("failed").Inc()
			w.log.Error(err, "Binding failed", "namespace", pod.Namespace, "pod", pod.Name, "node", node)
			return fmt.Errorf("writing Muster's Binding: %w", err)
		}
		metrics.Bindings.WithLabelValues("retried").Inc()
	}
}

func (w *Writer) send(ctx context.Context, binding *corev1.Binding) error {
	w.inFlight <- struct{}{}
	defer func() { <-w.inFlight }()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	pods := w.pods(binding.Namespace)
	err := pods.Bind(ctx, binding, metav1.CreateOptions{})
	if apierrors.IsConflict(err) {
		// An earlier try may have succeeded, with its reply lost.
		if pod, getErr := pods.Get(ctx, binding.Name, metav1.GetOptions{}); getErr == nil && pod.UID == binding.UID && pod.Spec.NodeName == binding.Target.Name {
			return nil
		}
	}
	return err
}
