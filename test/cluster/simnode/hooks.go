package simnode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// In the hooks below, an empty container name means the pod's first container.

// Exit ends a running container with the given code.
func (k *Kubelet) Exit(pod *corev1.Pod, containerName string, code int) error {
	return k.worker(pod).with(containerName, func(c *container) error {
		if !c.running() {
			return fmt.Errorf("container %s of pod %s does not run: %s", c.status.Name, pod.Name, &c.status.State)
		}
		c.exit(code)
		c.worker.wake.ring()
		return nil
	})
}

// Env is the environment that a container was last started with.
func (k *Kubelet) Env(pod *corev1.Pod, containerName string) (env Env, err error) {
	err = k.worker(pod).with(containerName, func(c *container) error {
		env = maps.Clone(c.env)
		return c.mustHaveStarted()
	})
	return env, err
}

// Print adds text to the log of a container that has started.
func (k *Kubelet) Print(pod *corev1.Pod, containerName, text string) error {
	return k.worker(pod).with(containerName, func(c *container) error {
		if err := c.mustHaveStarted(); err != nil {
			return err
		}
		_, err := io.WriteString(c.log, text)
		return err
	})
}

// Reject makes a node fail the next n pods that are bound to it, as a kubelet does that cannot give them their devices.
func (k *Kubelet) Reject(nodeName string, n int) error {
	node, err := k.node(nodeName)
	if err == nil {
		node.rejections.Store(int32(n))
	}
	return err
}

// Health is a state that a node can be put in.
type Health int

const (
	// Ready is a working node.
	Ready Health = iota
	// NotReady reports Ready=False, but goes on running and deleting pods.
	NotReady
	// Unreachable starts, stops and reports nothing, so a deleted pod stays Terminating.
	// Ready=Unknown is written at once, to spare the node lifecycle controller's grace period.
	Unreachable
)

// SetHealth puts a node in a state until the next call.
func (k *Kubelet) SetHealth(ctx context.Context, nodeName string, health Health) error {
	node, err := k.node(nodeName)
	if err != nil {
		return err
	}
	node.silent.Store(health == Unreachable)
	nodes := k.client.CoreV1().Nodes()
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := nodes.Get(ctx, nodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		switch health {
		case Ready:
			setReady(object, corev1.ConditionTrue, "KubeletReady")
		case NotReady:
			setReady(object, corev1.ConditionFalse, "KubeletNotReady")
		case Unreachable:
			setReady(object, corev1.ConditionUnknown, reasonSilent)
		}
		_, err = nodes.UpdateStatus(ctx, object, metav1.UpdateOptions{})
		return err
	})
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.pods {
		if health == Ready && w.latest.Load().Spec.NodeName == nodeName {
			w.republish.Store(true)
		}
		w.wake.ring()
	}
	return err
}

// Adopted returns nil once a node runs the pods that are bound to it.
func (k *Kubelet) Adopted(nodeName string) error {
	node, err := k.node(nodeName)
	if err == nil && node.ip.Load() == nil {
		return fmt.Errorf("node %s has no status yet", nodeName)
	}
	return err
}

func (k *Kubelet) worker(pod *corev1.Pod) *worker {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.pods[pod.UID]
}

// with calls use under the worker's lock. A nil worker is a pod that no node has.
func (w *worker) with(containerName string, use func(*container) error) error {
	if w == nil {
		return errors.New("the pod is on no simulated node")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if containerName == "" {
		return use(w.regular[0])
	}
	for _, c := range w.containers() {
		if c.status.Name == containerName {
			return use(c)
		}
	}
	return fmt.Errorf("pod %s has no container %s", w.latest.Load().Name, containerName)
}

func (c *container) mustHaveStarted() error {
	if c.starts == 0 {
		return fmt.Errorf("container %s of pod %s has not started: %s", c.status.Name, c.worker.latest.Load().Name, c.status.State.Waiting)
	}
	return nil
}
