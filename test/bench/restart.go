package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/operator"
	"github.com/muster/muster/test/cluster/process"
)

const restartSize = 256

// restart is the time from one pod's crash until all of the next attempt are bound. Muster restarts a Job
// itself, and Kubernetes' own gangs leave that to a JobSet. Pods have no grace period, so none takes time to stop.
func restart(ctx context.Context, r *rig) (seconds float64, err error) {
	job := cluster.NewPod(r.namespace, "train").GPUs(8).Job(restartSize)
	work := r.gang("train", restartSize)
	template := &job.Spec.Template
	template.Labels, template.Spec = work.pods[0].Labels, work.pods[0].Spec
	template.Spec.TerminationGracePeriodSeconds = new(int64)
	var owner client.Object = job
	if r.Muster == nil {
		controller, err := operator.JobSet.Start(ctx, r.ControlPlane, nil)
		if controller != nil {
			defer controller.Kill()
		}
		if err := errors.Join(err, r.create(ctx, []batch{{group: work.group}})); err != nil {
			return 0, err
		}
		if owner, err = jobSetOf(job); err != nil {
			return 0, err
		}
	}
	_, err = r.timeBindings(ctx, restartSize, func(ctx context.Context) error {
		// The API server learns of the operator's webhooks in the background.
		return process.Poll(ctx, patience, func(ctx context.Context) error { return r.Objects.Create(ctx, owner) })
	})
	if err != nil {
		return 0, err
	}
	culprit, err := r.runPods(ctx)
	if err != nil {
		return 0, err
	}
	r.settle()
	times, err := r.timeBindings(ctx, restartSize, func(ctx context.Context) error {
		return r.report(ctx, culprit, corev1.PodFailed, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: metav1.Now()}})
	})
	return times.bound.Sub(times.began).Seconds(), err
}

func jobSetOf(job *batchv1.Job) (client.Object, error) {
	job.Spec.BackoffLimit = new(int32)
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&job.Spec)
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
		"metadata": map[string]any{"namespace": job.Namespace, "name": job.Name},
		"spec": map[string]any{
			"failurePolicy":  map[string]any{"maxRestarts": int64(3)},
			"replicatedJobs": []any{map[string]any{"name": "worker", "template": map[string]any{"spec": spec}}},
		},
	}}, err
}

// runPods reports every pod of the namespace as running, and gives one of them.
func (r *rig) runPods(ctx context.Context) (*corev1.Pod, error) {
	pods, err := r.Client.CoreV1().Pods(r.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(creators)
	for i := range pods.Items {
		group.Go(func() error {
			return r.report(ctx, &pods.Items[i], corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}})
		})
	}
	return &pods.Items[restartSize/2], group.Wait()
}

// report stands in for the pod's kubelet.
func (r *rig) report(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) error {
	before, running := client.MergeFrom(pod.DeepCopy()), state.Running != nil
	pod.Status.Phase, pod.Status.PodIP, pod.Status.StartTime = phase, "127.0.0.1", &pod.CreationTimestamp
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: state, Ready: running, Started: &running}}
	if err := r.Objects.Status().Patch(ctx, pod, before); err != nil {
		return fmt.Errorf("the status of pod %s: %w", pod.Name, err)
	}
	return nil
}
