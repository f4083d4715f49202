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

const (
	// maxBindings is how many are in flight at once, so that a large gang does not flood the API server.
	// That asks the webhook about each, and keeps no more than 25 connections to it open.
	maxBindings = 20
	// requestTimeout is when the API server gives up on a request, by default.
	requestTimeout = time.Minute
	readInterval   = 500 * time.Millisecond
)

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

// write sends nothing once ctx has ended, but finds out what came of a Binding that it has sent.
// An error makes kube-scheduler give the room to the next pod, so it must mean that this one is not bound.
func (w *Writer) write(ctx context.Context, pod cache.PodRef, node string, annotations map[string]string) error {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
			Annotations: annotations, Labels: map[string]string{gang.LabelMember: "true"},
		},
		Target: corev1.ObjectReference{Kind: "Node", Name: node},
	}
	sent, err := w.send(ctx, binding)
	switch {
	case err == nil, sent && w.tookEffect(binding):
		metrics.Bindings.WithLabelValues("bound").Inc()
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	metrics.Bindings.WithLabelValues("failed").Inc()
	w.log.Error(err, "Binding failed", "namespace", pod.Namespace, "pod", pod.Name, "node", node)
	return fmt.Errorf("writing Muster's Binding: %w", err)
}

// send tries until the Binding is written, the retries are spent, or ctx has ended.
func (w *Writer) send(ctx context.Context, binding *corev1.Binding) (sent bool, err error) {
	for backoff := retries; ; w.clock.Sleep(backoff.Step()) {
		err = w.request(ctx, func(ctx context.Context) error {
			sent = true
			return w.pods(binding.Namespace).Bind(ctx, binding, metav1.CreateOptions{})
		})
		switch {
		case err == nil, ctx.Err() != nil, apierrors.IsNotFound(err), backoff.Steps <= 1:
			return sent, err
		case apierrors.IsConflict(err) && w.tookEffect(binding):
			return sent, nil
		}
		metrics.Bindings.WithLabelValues("retried").Inc()
	}
}

// tookEffect reports whether a try has succeeded although its reply was an error, or was lost.
func (w *Writer) tookEffect(binding *corev1.Binding) (bound bool) {
	for began := w.clock.Now(); w.clock.Since(began) < requestTimeout; w.clock.Sleep(readInterval) {
		err := w.request(context.Background(), func(ctx context.Context) error {
			pod, err := w.pods(binding.Namespace).Get(ctx, binding.Name, metav1.GetOptions{})
			bound = err == nil && pod.UID == binding.UID && pod.Spec.NodeName == binding.Target.Name
			return err
		})
		if err == nil || apierrors.IsNotFound(err) {
			break
		}
	}
	return bound
}

// request waits for its turn while ctx lasts. Once begun it is not cancelled, as the API server might still carry it out.
func (w *Writer) request(ctx context.Context, do func(context.Context) error) error {
	select {
	case w.inFlight <- struct{}{}:
		defer func() { <-w.inFlight }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	return do(ctx)
}
