// Package process runs the programs of a local cluster so that none outlives
// the process that started it, however that one ends. It needs Linux.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// forks runs functions on a thread that never exits. The kernel sends a child
// its parent-death signal when the thread that forked it ends, not the process.
var forks = sync.OnceValue(func() chan<- func() {
	work := make(chan func())
	go func() {
		runtime.LockOSThread()
		for fork := range work {
			fork()
		}
	}()
	return work
})

// Child is one run of a program, in a process group of its own.
type Child struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Spawn starts cmd. What it leaves in its process group is killed when it exits.
func Spawn(cmd *exec.Cmd) (*Child, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started := make(chan error)
	forks() <- func() { started <- cmd.Start() }
	if err := <-started; err != nil {
		return nil, err
	}
	c := &Child{cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode has the outcome.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		close(c.done)
	}()
	return c, nil
}

// PID is the child's process id.
func (c *Child) PID() int { return c.cmd.Process.Pid }

// Done is closed once the child has exited.
func (c *Child) Done() <-chan struct{} { return c.done }

// Exited reports whether Done is closed.
func (c *Child) Exited() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Signal signals the child, unless it has exited.
func (c *Child) Signal(signal syscall.Signal) { _ = c.cmd.Process.Signal(signal) }

// ExitCode waits for the child. As in a container, a signal gives 128 plus its number.
func (c *Child) ExitCode() int {
	<-c.done
	if status, ok := c.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return c.cmd.ProcessState.ExitCode()
}

// Daemon is a server that can be killed and started again. All its runs append to one log.
type Daemon struct {
	Path    string
	Args    []string
	LogFile string
	// URL is where a Kubernetes server listens.
	URL string
	// Probe returns nil once the server is ready.
	Probe func(context.Context) error
	// BeforeLaunch, if set, is called before each run, when the last one has ended.
	BeforeLaunch func()

	mu    sync.Mutex
	child *Child
}

// readyLimit is generous: it has to hold for a race build on a loaded machine.
const readyLimit = 3 * time.Minute

// Launch starts the server, unless it runs, and does not wait for it.
func (d *Daemon) Launch() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.child != nil && !d.child.Exited() {
		return nil
	}
	if d.BeforeLaunch != nil {
		d.BeforeLaunch()
	}
	log, err := os.OpenFile(d.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(d.Path, d.Args...)
	cmd.Stdout, cmd.Stderr = log, log
	d.child, err = Spawn(cmd)
	return err
}

// Start launches the server and waits until it is ready.
func (d *Daemon) Start(ctx context.Context) error {
	if err := d.Launch(); err != nil {
		return err
	}
	return d.WaitReady(ctx)
}

// WaitReady waits for Probe. Its error ends with the tail of the log.
func (d *Daemon) WaitReady(ctx context.Context) error {
	err := Poll(ctx, readyLimit, func(ctx context.Context) error {
		if child := d.Child(); child == nil {
			return Fatal(errors.New("it was stopped"))
		} else if child.Exited() {
			return Fatal(fmt.Errorf("it exited with code %d", child.ExitCode()))
		}
		return d.Probe(ctx)
	})
	if err != nil {
		return fmt.Errorf("%s is not ready: %w\n%s", filepath.Base(d.Path), err, d.Tail(15))
	}
	return nil
}

// Child is the latest run, or nil after Kill or Terminate.
func (d *Daemon) Child() *Child {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.child
}

// Kill ends the server with SIGKILL and waits until it is gone.
func (d *Daemon) Kill() { d.end(syscall.SIGKILL) }

// Terminate sends SIGTERM, and SIGKILL if the server is still there after 30 s.
func (d *Daemon) Terminate() { d.end(syscall.SIGTERM) }

// Restart is Kill and then Start.
func (d *Daemon) Restart(ctx context.Context) error {
	d.Kill()
	return d.Start(ctx)
}

func (d *Daemon) end(signal syscall.Signal) {
	d.mu.Lock()
	child := d.child
	d.child = nil
	d.mu.Unlock()
	if child == nil {
		return
	}
	child.Signal(signal)
	select {
	case <-child.Done():
	case <-time.After(30 * time.Second):
		child.Signal(syscall.SIGKILL)
		<-child.Done()
	}
}

// Log is all that the server has written.
func (d *Daemon) Log() string {
	log, err := os.ReadFile(d.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Tail is the last lines of Log.
func (d *Daemon) Tail(lines int) string {
	all := bytes.Split(bytes.TrimSpace([]byte(d.Log())), []byte("\n"))
	return string(bytes.Join(all[max(0, len(all)-lines):], []byte("\n")))
}
