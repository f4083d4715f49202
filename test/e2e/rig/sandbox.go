//go:build e2e

// Package rig runs a small real cluster on one machine: a control plane, and
// two nodes with containerd, the kubelet and kube-proxy, each in a network
// namespace of its own. All of it lives in a sandbox that has no link to the
// host's network and leaves nothing behind, however the test ends.
package rig

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/muster/muster/test/cluster/process"
)

//go:embed sandbox.sh
var sandboxScript string

// Reexec runs this program again in a new sandbox, with env added to its
// environment, and returns its exit code once the sandbox is gone.
func Reexec(env ...string) (int, error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("real kubelets need root")
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command("bash", append([]string{"-c", sandboxScript, "sandbox.sh", self}, os.Args[1:]...)...)
	cmd.Env = append(append(os.Environ(), env...), process.SandboxMarker+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// In a session of its own the script survives a signal to this process group.
	// It learns of this process's death from the pipe, and cleans up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	defer lifeline.Close()

	if err := cmd.Run(); err != nil && (cmd.ProcessState == nil || !cmd.ProcessState.Exited()) {
		return 0, fmt.Errorf("running the sandbox: %w", err)
	}
	return cmd.ProcessState.ExitCode(), nil
}
