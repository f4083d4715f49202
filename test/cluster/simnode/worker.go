package simnode

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// worker runs one pod, from its Binding until its object is gone.
type worker struct {
	kubelet *Kubelet
	ctx     context.Context
	cancel  context.CancelFunc
	wake    bell
	latest  atomic.Pointer[corev1.Pod]
	dir     string
	// republish restores the pod's conditions after its node was not ready.
	republish atomic.Bool

	mu            sync.Mutex
	init, regular []*container
	started       time.Time
	hostIP, podIP string
	// verdict is why the kubelet failed the pod, whatever its containers say.
	verdict struct{ reason, message string }
	// killAt is set once the pod is being stopped: the end of its grace period.
	killAt time.Time
	// own has the fingerprint of every status that the worker sent, even with no
	// reply. Any other status was patched in, and from then on the pod is frozen.
	own       sets.Set[string]
	published string
	frozen    bool
	removed   bool
}

func newWorker(k *Kubelet, pod *corev1.Pod) *worker {
	w := &worker{
		kubelet: k, wake: newBell(), dir: filepath.Join(k.dir, string(pod.UID)),
		own: sets.New(fingerprint(&corev1.PodStatus{Phase: corev1.PodPending})),
	}
	w.ctx, w.cancel = context.WithCancel(k.ctx)
	for _, spec := range pod.Spec.InitContainers {
		if spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			w.init = append(w.init, newContainer(w, spec, sidecar))
		} else {
			w.init = append(w.init, newContainer(w, spec, setup))
		}
	}
	for _, spec := range pod.Spec.Containers {
		w.regular = append(w.regular, newContainer(w, spec, workload))
	}
	return w
}

func (w *worker) containers() []*container { return slices.Concat(w.init, w.regular) }

func (w *worker) run() {
	w.wake.loop(w.ctx, w.step)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.containers() {
		c.exit(137)
	}
	os.RemoveAll(w.dir)
}

func (w *worker) step() (again time.Time) {
	pod := w.latest.Load()
	node, err := w.kubelet.node(pod.Spec.NodeName)
	if err != nil || node.ip.Load() == nil || node.silent.Load() {
		return time.Time{}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.started.IsZero() {
		w.admit(pod, node)
	}
	w.frozen = w.frozen || !w.own.Has(fingerprint(&pod.Status))
	for _, c := range w.containers() {
		c.reap()
	}
	again = w.enforceDeadline(pod)
	switch {
	case pod.DeletionTimestamp != nil || w.verdict.reason != "" || ended(pod.Status.Phase) || w.outcome(pod) != "":
		again = w.stop(pod)
	case !w.frozen:
		again = earliest(again, w.start(pod))
		if w.outcome(pod) != "" {
			again = w.stop(pod)
		}
	}
	if w.publish(pod) != nil || w.remove(pod) != nil {
		return time.Now().Add(retryEvery)
	}
	return again
}

func (w *worker) admit(pod *corev1.Pod, node *node) {
	w.started, w.hostIP = time.Now(), *node.ip.Load()
	for left := node.rejections.Load(); left > 0; left = node.rejections.Load() {
		if node.rejections.CompareAndSwap(left, left-1) {
			w.verdict.reason = reasonRejected
			w.verdict.message = "Pod was rejected: Allocate failed due to no healthy devices present, which is unexpected"
			return
		}
	}
	if w.podIP = w.hostIP; !pod.Spec.HostNetwork {
		w.podIP = w.kubelet.podIPs.next()
	}
}

func (w *worker) enforceDeadline(pod *corev1.Pod) time.Time {
	if pod.Spec.ActiveDeadlineSeconds == nil || !w.killAt.IsZero() || w.verdict.reason != "" {
		return time.Time{}
	}
	deadline := w.started.Add(time.Duration(*pod.Spec.ActiveDeadlineSeconds) * time.Second)
	if time.Now().Before(deadline) {
		return deadline
	}
	w.verdict.reason, w.verdict.message = "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
	return time.Time{}
}

// start runs the init containers in order, and then the others.
func (w *worker) start(pod *corev1.Pod) (again time.Time) {
	for i, c := range w.init {
		again = earliest(again, c.ensure(pod, &pod.Spec.InitContainers[i]))
		if !c.passed() {
			return again
		}
	}
	for i, c := range w.regular {
		again = earliest(again, c.ensure(pod, &pod.Spec.Containers[i]))
	}
	return again
}

// outcome is the phase that the containers have earned, or empty while they have work to do.
func (w *worker) outcome(pod *corev1.Pod) corev1.PodPhase {
	if slices.ContainsFunc(w.init, func(c *container) bool { return c.finished(pod) && !c.succeeded() }) {
		return corev1.PodFailed
	}
	phase := corev1.PodSucceeded
	for _, c := range w.regular {
		if !c.finished(pod) {
			return ""
		}
		if !c.succeeded() {
			phase = corev1.PodFailed
		}
	}
	return phase
}

// stop sends SIGTERM, to sidecars last, and SIGKILL at the end of the grace period.
func (w *worker) stop(pod *corev1.Pod) time.Time {
	grace := pod.Spec.TerminationGracePeriodSeconds
	if pod.DeletionGracePeriodSeconds != nil {
		grace = pod.DeletionGracePeriodSeconds
	}
	now := time.Now()
	w.killAt = earliest(w.killAt, now.Add(time.Duration(*grace)*time.Second))
	for _, group := range [][]*container{w.regular, w.init} {
		for _, c := range group {
			if now.Before(w.killAt) {
				c.signal(syscall.SIGTERM)
			} else {
				c.signal(syscall.SIGKILL)
			}
		}
		if slices.ContainsFunc(group, (*container).running) {
			return later(w.killAt, now.Add(retryEvery))
		}
	}
	return time.Time{}
}

func (w *worker) stopped() bool {
	return !w.killAt.IsZero() && !slices.ContainsFunc(w.containers(), (*container).running)
}

func (w *worker) publish(pod *corev1.Pod) error {
	if ended(pod.Status.Phase) || w.frozen && !w.stopped() {
		return nil
	}
	next := pod.DeepCopy()
	w.fillStatus(next)
	mark := fingerprint(&next.Status)
	if mark == w.published && !w.republish.Load() {
		return nil
	}
	w.own.Insert(mark)
	// The resource version makes this fail if somebody has patched the status since.
	if _, err := w.kubelet.client.CoreV1().Pods(pod.Namespace).UpdateStatus(w.ctx, next, metav1.UpdateOptions{}); err != nil {
		return err
	}
	w.published = mark
	w.republish.Store(false)
	return nil
}

// remove completes a graceful deletion, once the final status is in the API.
func (w *worker) remove(pod *corev1.Pod) error {
	if pod.DeletionTimestamp == nil || !ended(pod.Status.Phase) || !w.stopped() || w.removed {
		return nil
	}
	err := w.kubelet.client.CoreV1().Pods(pod.Namespace).Delete(w.ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	w.removed = true
	return nil
}

func ended(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
