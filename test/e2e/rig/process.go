//go:build e2e

package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/muster/muster/test/cluster/process"
)

// patience bounds every wait. It is reached only on a fault, so it suits a heavily loaded machine.
const patience = 8 * time.Minute

// Run runs a command and returns its standard output. The error has all that it printed.
func Run(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// Command is a program with the cluster's administrator as its Kubernetes user.
func (c *Cluster) Command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	// Helm and kubectl keep caches under HOME.
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + c.Dir, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// Tool is Command for one of Options.Tools.
func (c *Cluster) Tool(name string, args ...string) *exec.Cmd {
	return c.Command(filepath.Join(c.options.Tools, name), args...)
}

// Background starts a part of the cluster that runs until the sandbox ends.
// If it exits sooner, every Await fails and names it.
func (c *Cluster) Background(name, path string, args ...string) error {
	daemon := &process.Daemon{Path: path, Args: args, LogFile: filepath.Join(c.options.Logs, name+".log")}
	if err := daemon.Launch(); err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	c.daemons = append(c.daemons, daemon)
	return nil
}

// Await polls until check returns nil. On giving up it reports the last error.
func (c *Cluster) Await(ctx context.Context, what string, check func() error) error {
	err := process.Poll(ctx, patience, func(context.Context) error {
		for _, daemon := range c.daemons {
			if daemon.Child().Exited() {
				return process.Fatal(fmt.Errorf("a part of the cluster has exited; %s ends with:\n%s", daemon.LogFile, daemon.Tail(15)))
			}
		}
		return check()
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}
