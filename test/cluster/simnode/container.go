package simnode

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/test/cluster/process"
)

// UnpullableImage leaves a container in ImagePullBackOff until its image is changed.
const UnpullableImage = "unpullable.invalid/image"

// configRetry is when a container that lacks a key is tried again if its pod
// does not change first. A kubelet takes as long, so a missing wake-up shows.
const configRetry = 10 * time.Second

type kind int

const (
	workload kind = iota
	setup         // an init container that runs to its end
	sidecar       // an init container with restartPolicy: Always
)

// container is guarded by its worker's lock.
type container struct {
	worker *worker
	kind   kind
	// reportsLog is for the terminationMessagePolicy FallbackToLogsOnError.
	reportsLog bool
	status     corev1.ContainerStatus
	starts     int
	// restartAt ends the back-off after an exit.
	restartAt time.Time
	env       Env
	// child is nil for a command that does not exist.
	child         *process.Child
	signalled     syscall.Signal
	log, previous *logBuffer
}

func newContainer(w *worker, spec corev1.Container, kind kind) *container {
	c := &container{worker: w, kind: kind, status: corev1.ContainerStatus{Name: spec.Name, Image: spec.Image}}
	c.reportsLog = spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError
	c.wait("PodInitializing", "")
	return c
}

func (c *container) running() bool { return c.status.State.Running != nil }

func (c *container) succeeded() bool {
	return c.status.State.Terminated != nil && c.status.State.Terminated.ExitCode == 0
}

// passed reports whether an init container lets the next one start.
func (c *container) passed() bool { return c.kind == sidecar && c.starts > 0 || c.succeeded() }

// finished reports whether the container has exited and will not be restarted.
func (c *container) finished(pod *corev1.Pod) bool {
	policy := pod.Spec.RestartPolicy
	switch {
	case c.status.State.Terminated == nil || c.kind == sidecar:
		return false
	case c.succeeded():
		return c.kind == setup || policy != corev1.RestartPolicyAlways
	}
	return policy == corev1.RestartPolicyNever
}

func (c *container) wait(reason, message string) {
	if c.status.State.Terminated != nil {
		c.status.LastTerminationState = c.status.State
	}
	c.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// ensure starts the container if it is due, and says when to try again if it cannot.
func (c *container) ensure(pod *corev1.Pod, spec *corev1.Container) time.Time {
	if c.running() || c.finished(pod) {
		return time.Time{}
	}
	if time.Now().Before(c.restartAt) {
		c.wait("CrashLoopBackOff", "back-off restarting failed container "+spec.Name)
		return c.restartAt
	}
	if c.status.Image = spec.Image; spec.Image == UnpullableImage {
		c.wait("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", spec.Image))
		return time.Time{}
	}
	addressed := *pod
	c.worker.fillAddresses(&addressed.Status)
	env, err := Resolve(&addressed, spec, c.worker.kubelet.sources(c.worker.ctx, pod.Namespace))
	if err != nil {
		c.wait("CreateContainerConfigError", err.Error())
		return time.Now().Add(configRetry)
	}
	c.wait("ContainerCreating", "")
	c.status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	c.status.RestartCount = int32(c.starts)
	c.status.ContainerID = fmt.Sprintf("simulated://%s-%s-%d", pod.UID, spec.Name, c.starts)
	c.starts++
	c.env, c.signalled, c.previous, c.log = env, 0, c.log, newLogBuffer()
	if err := c.spawn(pod, spec); err != nil {
		c.terminate(128)
		c.status.State.Terminated.Reason, c.status.State.Terminated.Message = "StartError", err.Error()
		return time.Now()
	}
	if c.child == nil && c.kind == setup {
		c.terminate(0)
	}
	return time.Time{}
}

func (c *container) spawn(pod *corev1.Pod, spec *corev1.Container) error {
	if len(spec.Command) == 0 {
		return nil
	}
	argv := slices.Concat(spec.Command, spec.Args)
	for i := range argv {
		argv[i] = c.env.Expand(argv[i])
	}
	w := c.worker
	program := lookPath(argv[0], w.kubelet.searchPath)
	if program == "" {
		return nil
	}
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	cmd := &exec.Cmd{Path: program, Args: argv, Dir: w.dir, Stdout: input, Stderr: input}
	cmd.Env = []string{"PATH=" + w.kubelet.searchPath, "HOME=" + w.dir, "HOSTNAME=" + cmp.Or(pod.Spec.Hostname, pod.Name)}
	for name, value := range c.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if c.child, err = process.Spawn(cmd); err != nil {
		output.Close()
		return err
	}
	child, log := c.child, c.log
	go func() {
		<-child.Done()
		// Only a process that left the group can still hold the pipe.
		_ = output.SetReadDeadline(time.Now().Add(5 * time.Second))
	}()
	go func() {
		_, _ = io.Copy(log, output) // However it ends, the log is complete.
		output.Close()
		<-child.Done()
		log.close()
		w.wake.ring()
	}()
	return nil
}

func lookPath(command, searchPath string) string {
	candidates := []string{command}
	if !strings.Contains(command, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(searchPath) {
			candidates = append(candidates, filepath.Join(dir, command))
		}
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(candidate) {
			return candidate
		}
	}
	return ""
}

// reap notices that the process has exited, once its log is complete.
func (c *container) reap() {
	if c.child != nil && c.log.closed() {
		c.terminate(c.child.ExitCode())
	}
}

func (c *container) signal(signal syscall.Signal) {
	switch {
	case !c.running() || c.signalled == signal:
	case c.child == nil:
		c.terminate(128 + int(signal))
	default:
		c.signalled = signal
		c.child.Signal(signal)
	}
}

// exit ends a running container at once with the given code.
func (c *container) exit(code int) {
	if c.child != nil {
		c.child.Signal(syscall.SIGKILL)
		<-c.child.Done()
	}
	if c.running() {
		c.terminate(code)
	}
}

func (c *container) terminate(code int) {
	state := &corev1.ContainerStateTerminated{
		ExitCode: int32(code), Reason: "Error", ContainerID: c.status.ContainerID,
		StartedAt: c.status.State.Running.StartedAt, FinishedAt: metav1.Now(),
	}
	if code == 0 {
		state.Reason = "Completed"
	}
	if c.child == nil {
		c.log.close()
	}
	if code != 0 && c.reportsLog {
		state.Message = c.log.end()
	}
	c.status.State, c.child = corev1.ContainerState{Terminated: state}, nil
	// As on a kubelet the first restart is immediate. Later ones wait less than there.
	c.restartAt = time.Now().Add(min(time.Duration(c.starts-1)*time.Second, 10*time.Second))
}

// report is the container's status. In a pod that has stopped, none is left waiting.
func (c *container) report(podStopped bool) corev1.ContainerStatus {
	status := *c.status.DeepCopy()
	status.Ready, status.Started = c.running() && c.kind != setup || c.kind == setup && c.succeeded(), new(c.running())
	if podStopped && status.State.Waiting != nil {
		status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: 137, Reason: "ContainerStatusUnknown", Message: "The container could not be located when the pod was terminated",
		}}
	}
	return status
}
