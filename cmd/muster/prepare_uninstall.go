package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/webhook"
)

// routingSettles is long enough for every API server to drop the webhook, and for calls under way to end.
const routingSettles = 3 * time.Second

// uninstaller takes the steps that must come before Muster's objects are deleted. Each may be
// repeated. The chart's pre-delete hook has just the rights that they need, in templates/uninstall.yaml.
type uninstaller struct {
	client        kubernetes.Interface
	out           io.Writer
	schedulerName string
}

func newPrepareUninstall(streams genericiooptions.IOStreams) *cobra.Command {
	u := uninstaller{out: streams.Out}
	cmd := &cobra.Command{
		Use:   "prepare-uninstall",
		Short: "Take the first step of an uninstall",
		Long: `Stop routing unlabelled GPU pods to the bundled scheduler, and name those that still wait for it.
A pod's scheduler cannot be changed, so these must be created again. No pod is deleted.

Run it before you delete Muster's manifests. helm uninstall runs it by itself.`,
		Args: cobra.NoArgs,
	}
	kube := addKubeFlags(cmd)
	cmd.Flags().StringVar(&u.schedulerName, "scheduler-name", webhook.DefaultOptions().SchedulerName, "the chart's value scheduler.name")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if u.client, _, err = connect(kube); err != nil {
			return err
		}
		for _, step := range []func(context.Context) error{u.stopRouting, u.listStrandedPods} {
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
