package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"

	"github.com/muster/muster/controller"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/manifests"
	"github.com/muster/muster/webhook"
)

// routingSettles is long enough for every API server to drop the webhook, and for calls under way to end.
const routingSettles = 3 * time.Second

// stopTimeout is longer than the grace period of Muster's pods, unless shutdownDelaySeconds is very long.
const stopTimeout = 3 * time.Minute

// uninstaller takes the steps that must come before Muster's objects are deleted. Each may be repeated.
// The chart's pre-delete hook has Muster's own rights, and those in templates/uninstall.yaml.
type uninstaller struct {
	client        kubernetes.Interface
	out           io.Writer
	namespace     string
	schedulerName string
	defaults      gang.Defaults
}

func newPrepareUninstall(streams genericiooptions.IOStreams) *cobra.Command {
	u := uninstaller{out: streams.Out, defaults: gang.Defaults{GPUResources: gang.DefaultGPUs()}}
	cmd := &cobra.Command{
		Use:   "prepare-uninstall",
		Short: "Take the first step of an uninstall",
		Long: `Stop routing unlabelled GPU pods, scale Muster to zero, and let each gang's Jobs count their pods again,
so that they finish without it. Then name the pods that still wait for the bundled scheduler:
a pod's scheduler cannot be changed, so these must be created again.

Run it before you delete Muster's manifests. helm uninstall runs it by itself.
--namespace is Muster's own, by default ` + manifests.DefaultNamespace + ".",
		Args: cobra.NoArgs,
	}
	kube := addKubeFlags(cmd)
	cmd.Flags().StringVar(&u.schedulerName, "scheduler-name", webhook.DefaultOptions().SchedulerName, "the chart's value scheduler.name")
	cmd.Flags().Var(&gang.GPUFlag{Names: &u.defaults.GPUResources}, "gpu-resources", "as for serve")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		u.namespace = cmp.Or(*kube.Namespace, manifests.DefaultNamespace)
		if u.client, _, err = connect(kube); err != nil {
			return err
		}
		for _, step := range []func(context.Context) error{u.stopRouting, u.stopMuster, u.handBackJobs, u.listStrandedPods} {
			if err := step(cmd.Context()); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func (u *uninstaller) stopRouting(ctx context.Context) error {
	err := u.client.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, gang.RoutingWebhook, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		_, err = fmt.Fprintln(u.out, "Routing is off already.")
		return err
	} else if err != nil {
		return fmt.Errorf("stopping routing: %w", err)
	}
	select {
	case <-ctx.Done():
	case <-time.After(routingSettles):
	}
	_, err = fmt.Fprintln(u.out, "Stopped routing: new GPU pods that are in no gang go to the cluster's own scheduler.")
	return errors.Join(err, ctx.Err())
}

// stopMuster keeps any more pods from being admitted or started without their Job's finalizer.
func (u *uninstaller) stopMuster(ctx context.Context) error {
	_, err := u.client.AppsV1().Deployments(u.namespace).Patch(ctx, gang.Manager, types.MergePatchType, []byte(`{"spec":{"replicas":0}}`), metav1.PatchOptions{}, "scale")
	if apierrors.IsNotFound(err) {
		_, err = fmt.Fprintf(u.out, "There is no Deployment %s in the namespace %s to stop. If Muster runs elsewhere, stop it and repeat this.\n", gang.Manager, u.namespace)
		return err
	} else if err != nil {
		return fmt.Errorf("stopping Muster: %w", err)
	}
	// A pod on a lost node never goes, but has lost its Lease long before its grace period is over.
	running := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + gang.Manager, FieldSelector: "status.phase=Running"}
	mayAct := func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp == nil || time.Now().Before(pod.DeletionTimestamp.Time)
	}
	err = wait.PollUntilContextTimeout(ctx, time.Second/4, stopTimeout, true, func(ctx context.Context) (bool, error) {
		pods, err := u.client.CoreV1().Pods(u.namespace).List(ctx, running)
		return err == nil && !slices.ContainsFunc(pods.Items, mayAct), err
	})
	if err != nil {
		return fmt.Errorf("waiting for Muster's pods to stop: %w", err)
	}
	_, err = fmt.Fprintln(u.out, "Stopped Muster: no gang starts or restarts any more.")
	return err
}

func (u *uninstaller) handBackJobs(ctx context.Context) error {
	pods, err := controller.HandBack(ctx, u.client, u.defaults)
	if err != nil {
		return fmt.Errorf("handing Jobs back: %w", err)
	}
	_, err = fmt.Fprintf(u.out, "Jobs count their pods again: %s got the tracking finalizer back.\n", gang.Plural(pods, "pod"))
	return err
}

func (u *uninstaller) listStrandedPods(ctx context.Context) error {
	profile := gang.RoutedProfile(u.schedulerName)
	unbound := fields.Set{"spec.schedulerName": profile, "spec.nodeName": "", "status.phase": string(corev1.PodPending)}
	pods, err := u.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: unbound.String()})
	if err != nil {
		return fmt.Errorf("listing routed pods: %w", err)
	}
	if len(pods.Items) == 0 {
		_, err = fmt.Fprintf(u.out, "No pod waits for the scheduler %s.\n", profile)
		return err
	}
	fmt.Fprintf(u.out, "These pods wait for the scheduler %s, and will stay Pending once it is gone:\n", profile)
	for _, pod := range pods.Items {
		remedy := "delete it and create it again"
		if owner := metav1.GetControllerOf(&pod); owner != nil {
			remedy = "delete it, for " + gang.PlainText(owner.Kind+" "+owner.Name, 300) + " to replace"
		}
		if _, err := fmt.Fprintf(u.out, "  %s/%s: %s\n", pod.Namespace, pod.Name, remedy); err != nil {
			return err
		}
	}
	return nil
}
