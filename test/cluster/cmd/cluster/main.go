// Cluster runs a local cluster with Muster until it is interrupted, even if its shell ends.
// Arguments after -- go to muster serve.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/controlplane"
	"github.com/muster/muster/test/cluster/process"
)

func main() {
	nodes := flag.Int("nodes", 4, "how many nodes of 8 GPUs to start with")
	kubeconfig := flag.String("kubeconfig-out", filepath.Join("bin", "kubeconfig"), "the `file` that is written once all is ready, and removed at the end")
	own := flag.Bool("own-scheduler", false, "register Muster in the cluster's own scheduler, and run no bundled one")
	flag.Parse()
	ctx, stop := process.Detached()
	err := run(ctx, *nodes, *kubeconfig, cluster.Options{OwnScheduler: *own, Flags: flag.Args()})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, nodes int, kubeconfig string, o cluster.Options) (err error) {
	if kubeconfig, err = filepath.Abs(kubeconfig); err != nil {
		return err
	}
	release, err := claim(kubeconfig)
	if err != nil {
		return err
	}
	defer release()
	c, err := cluster.StartPlayground(ctx, nodes, o, os.Stdout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Stop()) }()

	// Scripts wait for the file, so it appears whole.
	if err := errors.Join(controlplane.WriteKubeconfig(kubeconfig+".new", c.Config), os.Rename(kubeconfig+".new", kubeconfig)); err != nil {
		return err
	}
	defer os.Remove(kubeconfig)
	muster := c.Muster.Replicas[0]
	fmt.Printf(`
  export KUBECONFIG=%s
  kubectl apply -f examples/allreduce/job.yaml

Logs:    %s
Metrics: %s/metrics
Health:  %s/readyz
Ready. To stop, press Ctrl-C or run: kill %d
`, kubeconfig, filepath.Join(c.Dir, "*.log"), muster.MetricsURL, muster.HealthURL, os.Getpid())
	return supervise(ctx, c)
}

// claim makes sure that the file is no other running cluster's, and removes what a killed one left.
func claim(kubeconfig string) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(kubeconfig), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(kubeconfig + ".lock")
	if free, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !free {
		return nil, fmt.Errorf("%s belongs to a cluster that is still running: stop that one, or pass -kubeconfig-out", kubeconfig)
	}
	if err := os.Remove(kubeconfig); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return func() { lock.Close() }, nil
}

// supervise starts a server again when it has exited, as a kubelet would.
func supervise(ctx context.Context, c *cluster.Cluster) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		for _, server := range []*process.Daemon{c.Etcd, c.APIServer, c.ControllerManager, c.Scheduler, c.MusterScheduler, c.Muster.Replicas[0].Daemon} {
			if child := server.Child(); child.Exited() {
				fmt.Printf("%s exited with code %d, and is started again\n", strings.TrimSuffix(filepath.Base(server.LogFile), ".log"), child.ExitCode())
				if err := server.Launch(); err != nil {
					return err
				}
			}
		}
	}
}
