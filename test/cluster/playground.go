package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/muster/muster/test/cluster/binaries"
)

// Silence drops what the client libraries log in this process.
func Silence() {
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
}

// StartPlayground starts the cluster of make cluster and make demo: Muster with no
// proxies, and nodes of 8 GPUs that have examples/allreduce on their PATH. It sets Direct and Path in o.
func StartPlayground(ctx context.Context, nodes int, o Options, progress io.Writer) (*Cluster, error) {
	if nodes < 0 {
		return nil, fmt.Errorf("the number of nodes is %d: expected 0 or more", nodes)
	}
	Silence()
	allreduce, err := binaries.Build(ctx, "./examples/allreduce", progress)
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(progress, "Starting etcd, kube-apiserver, kube-controller-manager, kube-scheduler and Muster")
	o.ControlPlane.Progress, o.Direct, o.Path = progress, true, []string{filepath.Dir(allreduce)}
	c, err := Start(ctx, o)
	if err != nil {
		return nil, err
	}
	version, err := c.Client.Discovery().ServerVersion()
	if err := errors.Join(err, c.AddNodes(ctx, NewNode("node").Nodes(nodes)...)); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	fmt.Fprintf(progress, "Kubernetes %s has %d simulated nodes of 8 GPUs\n", version, nodes)
	return c, nil
}
