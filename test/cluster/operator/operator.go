// Package operator runs other projects' controllers, built from their Go modules, with
// the CRDs and webhooks that they ship. Those without a configuration file listen
// on every address, so they run only in the sandbox.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/controlplane"
	"github.com/muster/muster/test/cluster/process"
)

const certDir = "k8s-webhook-server/serving-certs"

// Operator says how to run one controller.
type Operator struct {
	binaries.Release
	// crds is a pattern, and webhooks a file or empty. Both are in the module.
	crds, webhooks string
	// podLabel selects the pods that its webhooks see.
	podLabel string
	// configuration is the apiVersion of its configuration file, if it takes one.
	configuration string
	rotator       *rotator
	// probe is set where the port cannot be chosen.
	probe string
	// flags is for those without a configuration file.
	flags func(ports) []string
}

// rotator names what an operator insists on writing its own certificate to. Nothing reads that.
type rotator struct{ namespace, secret, webhooks string }

type ports struct{ webhook, health int }

func (p ports) healthFlag() string {
	return "--health-probe-bind-address=" + process.Address(controlplane.Loopback, p.health)
}

// Select takes a list of names with commas, or "all".
func Select(names string) (selected []*Operator, err error) {
	if names == "all" {
		return All, nil
	}
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(All, func(o *Operator) bool { return o.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no operator %q", name)
		}
		selected = append(selected, All[i])
	}
	return selected, nil
}

// Build needs the network, so it comes before the sandbox.
func Build(ctx context.Context, operators ...*Operator) error {
	for _, o := range operators {
		if _, _, err := binaries.Install(ctx, o.Release, os.Stderr); err != nil {
			return err
		}
	}
	return nil
}

// Start installs the operator, and returns once it is ready.
func (o *Operator) Start(ctx context.Context, c *controlplane.ControlPlane, env []string, flags ...string) (*process.Daemon, error) {
	if o.configuration == "" && !process.Sandboxed() {
		return nil, errors.New("an operator outside the sandbox would listen on the host's network")
	}
	program, source, err := binaries.Install(ctx, o.Release, os.Stderr)
	if err != nil {
		return nil, err
	}
	objects, err := client.New(c.Config, client.Options{})
	if err != nil {
		return nil, err
	}
	var p ports
	tmp := c.Path(o.Name)
	if err := cmp.Or(process.FreePorts(&p.webhook, &p.health), o.writeFiles(tmp, c.CA, p), o.createCRDs(ctx, objects, source), o.rotator.create(ctx, objects)); err != nil {
		return nil, err
	}
	daemon := &process.Daemon{
		Path: "env", LogFile: c.Path(o.Name + ".log"), Args: slices.Concat([]string{"KUBECONFIG=" + c.Kubeconfig}, env, []string{program}, flags),
		Probe: process.HTTPProbe(http.DefaultClient, cmp.Or(o.probe, "http://"+process.Address(controlplane.Loopback, p.health)+"/readyz")),
	}
	if o.configuration != "" {
		daemon.Args = append(daemon.Args, "--config="+filepath.Join(tmp, configurationFile))
	} else {
		// These look for their certificate in /tmp whatever they are told, so each gets its own.
		daemon.Path = "unshare"
		daemon.Args = slices.Concat([]string{"--mount", "sh", "-c", `mount --bind "$0" /tmp && exec env "$@"`, tmp, "TMPDIR=/tmp"}, daemon.Args, o.flags(p))
	}
	if err := daemon.Start(ctx); err != nil || o.webhooks == "" {
		return daemon, err
	}
	return daemon, o.createWebhooks(ctx, objects, source, c.CA, p)
}

func (o *Operator) writeFiles(tmp string, ca *controlplane.Authority, p ports) error {
	pair, err := ca.Issue(o.Name, nil, controlplane.Loopback)
	return errors.Join(err,
		os.MkdirAll(filepath.Join(tmp, certDir), 0o700),
		os.WriteFile(filepath.Join(tmp, certDir, "tls.crt"), pair.Cert, 0o600),
		os.WriteFile(filepath.Join(tmp, certDir, "tls.key"), pair.Key, 0o600),
		os.WriteFile(filepath.Join(tmp, configurationFile), fmt.Appendf(nil, configurationText, o.configuration, p.webhook, filepath.Join(tmp, certDir), p.health), 0o600))
}

func (o *Operator) createCRDs(ctx context.Context, objects client.Client, source string) error {
	files, _ := filepath.Glob(filepath.Join(source, o.crds)) // The pattern is well formed.
	crds, err := Read(files...)
	if err != nil {
		return err
	}
	for _, crd := range crds {
		if err := objects.Create(ctx, crd); err != nil {
			return err
		}
		err := process.Poll(ctx, time.Minute, func(ctx context.Context) error {
			if err := objects.Get(ctx, client.ObjectKeyFromObject(crd), crd); err != nil || HasCondition(crd, "Established") {
				return err
			}
			return fmt.Errorf("%s is not established", crd.GetName())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rotator) create(ctx context.Context, objects client.Client) error {
	if r == nil {
		return nil
	}
	placeholder := admissionv1.ValidatingWebhook{
		Name: r.webhooks, SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig: admissionv1.WebhookClientConfig{URL: new("https://" + controlplane.Loopback)},
	}
	return errors.Join(
		objects.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}),
		objects.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.secret}}),
		objects.Create(ctx, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: r.webhooks}, Webhooks: []admissionv1.ValidatingWebhook{placeholder}}))
}

// createWebhooks points the shipped configurations at loopback.
func (o *Operator) createWebhooks(ctx context.Context, objects client.Client, source string, ca *controlplane.Authority, p ports) error {
	configurations, err := Read(filepath.Join(source, o.webhooks))
	if err != nil {
		return err
	}
	for _, shipped := range configurations {
		// The fields of a validating webhook are among those of a mutating one.
		var c admissionv1.MutatingWebhookConfiguration
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(shipped.Object, &c); err != nil {
			return err
		}
		c.Name = o.Name
		for i := range c.Webhooks {
			w := &c.Webhooks[i]
			url := "https://" + process.Address(controlplane.Loopback, p.webhook) + *w.ClientConfig.Service.Path
			if w.ClientConfig = (admissionv1.WebhookClientConfig{URL: &url, CABundle: ca.PEM}); slices.Contains(w.Rules[0].Resources, "pods") {
				w.ObjectSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: o.podLabel, Operator: metav1.LabelSelectorOpExists}}}
			}
		}
		if shipped.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&c); err != nil {
			return err
		}
		if err := objects.Create(ctx, shipped); err != nil {
			return err
		}
	}
	return nil
}
