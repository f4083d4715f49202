package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/test/cluster/controlplane"
)

// bundled names the bundled scheduler's service account, ConfigMap and Lease.
const bundled = "muster-scheduler"

func (c *Cluster) launchSchedulers(ctx context.Context) (err error) {
	if c.Muster == nil || !c.options.OwnScheduler {
		if c.Scheduler, err = c.NewScheduler("kube-scheduler", nil, nil); err != nil {
			return err
		}
	}
	if c.Muster == nil {
		c.MusterScheduler = c.Scheduler
	} else if err := c.prepareMusterScheduler(ctx); err != nil {
		return err
	}
	return errors.Join(c.Scheduler.Launch(), c.MusterScheduler.Launch())
}

// prepareMusterScheduler configures the scheduler that serves members, but does not start it.
func (c *Cluster) prepareMusterScheduler(ctx context.Context) error {
	configure, prepare := c.Muster.bundledConfig, c.prepareBundled
	if c.options.OwnScheduler {
		configure, prepare = c.Muster.ownConfig, c.prepareOwn
	}
	config, err := configure(ctx)
	if err == nil && c.options.PatientFilter {
		config, err = withPatientFilter(config)
	}
	if err != nil {
		return fmt.Errorf("the scheduler's configuration: %w", err)
	}
	return prepare(ctx, config)
}

func (c *Cluster) prepareOwn(_ context.Context, config []byte) (err error) {
	c.Scheduler, err = c.NewScheduler("kube-scheduler", config, nil)
	c.MusterScheduler = c.Scheduler
	return err
}

// prepareBundled keeps leader election as it is shipped. The scheduler counts as ready once it leads.
func (c *Cluster) prepareBundled(ctx context.Context, config []byte) error {
	credentials, err := c.ServiceAccount(ctx, Namespace, bundled)
	if err != nil {
		return err
	}
	if c.MusterScheduler, err = c.NewScheduler(bundled, config, credentials); err != nil {
		return err
	}
	leases, serves := c.Client.CoordinationV1().Leases(Namespace), c.MusterScheduler.Probe
	c.MusterScheduler.Probe = func(ctx context.Context) error {
		lease, err := leases.Get(ctx, bundled, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
			return errors.New("it does not hold its Lease")
		}
		return serves(ctx)
	}
	// A run that was killed has not released the Lease. If this fails too, the next run waits 15 s for it.
	c.MusterScheduler.BeforeLaunch = func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, _ = leases.Patch(ctx, bundled, types.MergePatchType, []byte(`{"spec":{"holderIdentity":""}}`), metav1.PatchOptions{})
	}
	return nil
}

// bundledConfig is the installed ConfigMap's, with the local files and server name.
func (m *Muster) bundledConfig(ctx context.Context) ([]byte, error) {
	shipped, err := m.cluster.Client.CoreV1().ConfigMaps(Namespace).Get(ctx, bundled, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return []byte(strings.NewReplacer(
		"/etc/muster/tls/ca.crt", m.certFile("ca.crt"),
		"/etc/muster/tls/tls.crt", m.certFile("client.crt"),
		"/etc/muster/tls/tls.key", m.certFile("client.key"),
		"muster."+Namespace+".svc", controlplane.Loopback,
	).Replace(shipped.Data["config.yaml"])), nil
}

// ownConfig is what an operator gives the cluster's own scheduler.
func (m *Muster) ownConfig(ctx context.Context) ([]byte, error) {
	return m.Output(ctx, "scheduler-config", "--url="+m.ExtenderURL, "--server-name=",
		"--ca-file="+m.certFile("ca.crt"), "--cert-file="+m.certFile("client.crt"), "--key-file="+m.certFile("client.key"))
}

func withPatientFilter(config []byte) ([]byte, error) {
	var fields map[string]any
	if err := yaml.Unmarshal(config, &fields); err != nil {
		return nil, err
	}
	for _, entry := range fields["extenders"].([]any) {
		if extender := entry.(map[string]any); extender["ignorable"] == true {
			extender["httpTimeout"] = "1m"
		}
	}
	return yaml.Marshal(fields)
}
