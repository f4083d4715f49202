//go:build e2e

package rig

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/test/cluster/controlplane"
	"github.com/muster/muster/test/cluster/process"
)

// Options describe a cluster. All paths are absolute.
type Options struct {
	// Tools has kubelet, kube-proxy, coredns, kubectl and helm.
	Tools string
	// Logs gets a file for each part of the cluster.
	Logs string
	// Images, and the image Archives, are on every node from the start.
	Images   []Image
	Archives []string
}

// Cluster is a running cluster. It needs no stopping: it ends with the sandbox.
type Cluster struct {
	*controlplane.ControlPlane

	options   Options
	scheduler *process.Daemon
	daemons   []*process.Daemon
}

// Start returns once both nodes take pods and names in the cluster resolve.
func Start(ctx context.Context, o Options) (_ *Cluster, err error) {
	if !process.Sandboxed() {
		return nil, errors.New("a cluster outside the sandbox would change the host's network")
	}
	if err := connect(); err != nil {
		return nil, err
	}
	c := &Cluster{options: o}
	if c.ControlPlane, err = controlplane.Start(ctx, controlplane.Options{Address: controlPlaneIP}); err != nil {
		return nil, err
	}
	if err := errors.Join(c.saveImages(), c.startDNS()); err != nil {
		return nil, err
	}
	for _, node := range Nodes {
		if err := c.startNode(node); err != nil {
			return nil, err
		}
	}
	if err := c.ConfigureScheduler(ctx, nil); err != nil {
		return nil, err
	}
	for _, node := range Nodes {
		if err := c.awaitNode(ctx, node.Name); err != nil {
			return nil, err
		}
	}
	return c, errors.Join(c.WaitReady(ctx), c.awaitServices(ctx))
}

// ConfigureScheduler starts the cluster's own kube-scheduler anew. A nil configuration is the stock one.
func (c *Cluster) ConfigureScheduler(ctx context.Context, configuration []byte) (err error) {
	if c.scheduler != nil {
		c.scheduler.Kill()
	}
	if c.scheduler, err = c.NewScheduler("kube-scheduler", configuration, nil); err != nil {
		return err
	}
	return c.scheduler.Start(ctx)
}

// awaitServices connects to the API server's Service by name, which takes CoreDNS and kube-proxy.
func (c *Cluster) awaitServices(ctx context.Context) error {
	resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, controlPlaneIP+":53")
	}}
	return c.Await(ctx, "Services to be reachable by name", func() error {
		dialer := net.Dialer{Timeout: time.Second, Resolver: resolver}
		conn, err := dialer.DialContext(ctx, "tcp", "kubernetes.default.svc.cluster.local.:443")
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// SaveLogs copies the logs that would otherwise end with the sandbox: the control plane's.
func (c *Cluster) SaveLogs() error {
	logs, err := filepath.Glob(c.Path("*.log"))
	for _, log := range logs {
		content, readErr := os.ReadFile(log)
		err = errors.Join(err, readErr, os.WriteFile(filepath.Join(c.options.Logs, filepath.Base(log)), content, 0o644))
	}
	return err
}
