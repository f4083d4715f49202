// Package cluster runs Muster on a real control plane with simulated nodes, all
// as local processes. Muster has the rights, admission policies and webhook
// configurations that it ships with. Tests use it through clustertest.
package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"os"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/controlplane"
	"github.com/muster/muster/test/cluster/process"
	"github.com/muster/muster/test/cluster/simnode"
)

// Options describe a cluster. The zero value has no nodes yet, and the default
// install with one replica: the bundled scheduler, configured as the chart ships it.
type Options struct {
	ControlPlane controlplane.Options
	// NoKubelet leaves nodes as bare objects, and bound pods Pending.
	NoKubelet bool
	// Path lists directories that containers' commands are looked for in, before PATH.
	Path []string

	// NoMuster gives a stock cluster. The options below then mean nothing.
	NoMuster bool
	// OwnScheduler registers Muster in the cluster's own scheduler, and runs no bundled one.
	OwnScheduler bool
	// PatientFilter gives the ignorable filter and the routing webhook ample time to answer. It is for tests which
	// show that Muster holds back an unlabelled pod: on a busy machine one slow call would bind that pod.
	PatientFilter bool
	// Replicas above one elect a leader.
	Replicas int
	// Flags are added to muster serve, and ManifestFlags to muster manifests.
	Flags, ManifestFlags []string
	// FakeClock lets Muster.Advance move the clock that gangs' deadlines follow.
	FakeClock bool
	// Binary is run in place of a build of this checkout.
	Binary string
	// Revision names a commit that is built in place of this checkout.
	Revision string
	// Direct leaves out the proxies, for benchmarks. Muster.API and Muster.Extender
	// are then nil, and only the first replica is called.
	Direct bool
}

// Cluster is a running cluster.
type Cluster struct {
	*controlplane.ControlPlane
	// Objects is an administrator's client for objects of any kind.
	Objects client.Client
	// Scheduler is the cluster's own. MusterScheduler serves members: the bundled one, or with OwnScheduler the same.
	Scheduler, MusterScheduler *process.Daemon
	// Kubelet is nil with NoKubelet, and Muster with NoMuster.
	Kubelet *simnode.Kubelet
	Muster  *Muster

	options Options
}

// Start returns when every part is ready. ctx bounds only the start.
func Start(ctx context.Context, o Options) (_ *Cluster, err error) {
	if o.ControlPlane.Progress == nil {
		o.ControlPlane.Progress = os.Stderr
	}
	c := &Cluster{options: o}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()
	var programs programs
	group, starting := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		c.ControlPlane, err = controlplane.Start(starting, o.ControlPlane)
		return err
	})
	if !o.NoMuster {
		group.Go(func() error { return programs.build(starting, o) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	quiet := rest.CopyConfig(c.Config)
	quiet.WarningHandler = rest.NoWarnings{}
	if c.Objects, err = client.New(quiet, client.Options{}); err != nil {
		return nil, err
	}
	if !o.NoKubelet {
		serving := &tls.Config{Certificates: []tls.Certificate{c.Serving}}
		if c.Kubelet, err = simnode.Start(c.Client, simnode.Options{Dir: c.Path("pods"), Path: o.Path, TLS: serving}); err != nil {
			return nil, err
		}
	}
	if !o.NoMuster {
		c.Muster = &Muster{Binary: programs.muster, cluster: c}
		if err := c.Muster.install(ctx, o, programs.serve); err != nil {
			return nil, err
		}
	}
	if err := c.launchSchedulers(ctx); err != nil {
		return nil, err
	}
	if c.Muster != nil {
		if err := c.Muster.Start(ctx); err != nil {
			return nil, err
		}
	}
	if err := c.WaitReady(ctx); err != nil || c.Muster == nil {
		return c, err
	}
	return c, c.Muster.waitEnforced(ctx)
}

// Stop ends every process and removes every file. It reports a panic or a data race in Muster.
func (c *Cluster) Stop() (err error) {
	if c.Kubelet != nil {
		c.Kubelet.Stop()
	}
	if c.Muster != nil {
		err = c.Muster.stop()
	}
	if c.ControlPlane != nil {
		err = errors.Join(err, c.ControlPlane.Stop())
	}
	return err
}

// AddNodes creates nodes, many at a time, and waits until the simulated kubelet has adopted them.
func (c *Cluster) AddNodes(ctx context.Context, nodes ...*corev1.Node) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, node := range nodes {
		group.Go(func() error {
			_, err := c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
			if err != nil || c.Kubelet == nil {
				return err
			}
			return process.Poll(ctx, startLimit, func(context.Context) error { return c.Kubelet.Adopted(node.Name) })
		})
	}
	return group.Wait()
}

// Upgrade replaces the manifests, the replicas and the configuration of Muster's
// scheduler with this checkout's, in the order of a helm upgrade.
func (c *Cluster) Upgrade(ctx context.Context) error {
	c.options.Binary, c.options.Revision = "", ""
	var programs programs
	if err := programs.build(ctx, c.options); err != nil {
		return err
	}
	c.Muster.Binary = programs.muster
	if err := c.Muster.applyManifests(ctx); err != nil {
		return err
	}
	for _, replica := range c.Muster.Replicas {
		replica.Terminate()
		replica.Path = programs.serve
		if err := replica.Start(ctx); err != nil {
			return err
		}
	}
	c.MusterScheduler.Terminate()
	if err := c.prepareMusterScheduler(ctx); err != nil {
		return err
	}
	if err := c.MusterScheduler.Start(ctx); err != nil {
		return err
	}
	return c.Muster.waitEnforced(ctx)
}

// programs are the command line and the server, which differ only under a fake clock.
type programs struct{ muster, serve string }

func (p *programs) build(ctx context.Context, o Options) (err error) {
	build := func(pkg string) (string, error) {
		if o.Revision != "" {
			return binaries.BuildRevision(ctx, o.Revision, pkg, o.ControlPlane.Progress)
		}
		return binaries.Build(ctx, pkg, o.ControlPlane.Progress)
	}
	if p.muster = o.Binary; p.muster == "" {
		p.muster, err = build("./cmd/muster")
	}
	if p.serve = p.muster; err == nil && o.FakeClock {
		p.serve, err = build("./test/cluster/cmd/clocked")
	}
	return err
}
