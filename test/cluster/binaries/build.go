package binaries

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/test/cluster/process"
)

// Root is the checkout that the working directory lies in.
func Root() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(out)))
	if _, err := os.Stat(filepath.Join(root, "cmd", "muster")); err != nil {
		return "", errors.New("the working directory is not in a checkout of Muster")
	}
	return root, nil
}

// Build compiles a main package of this checkout, such as "./cmd/muster", and
// returns the program's path. It uses the race detector if the caller does. The
// path is the same for every caller, so go build links only after a change.
func Build(ctx context.Context, pkg string, progress io.Writer) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	checkout := sha256.Sum256([]byte(root))
	dir, unlock, err := lockCache(ctx, fmt.Sprintf("checkout-%x-race-%t", checkout[:4], Race), progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	program := filepath.Join(dir, path.Base(pkg))
	return program, compile(ctx, root, pkg, program, progress, fmt.Sprintf("-race=%t", Race))
}

// compile leaves out DWARF, which is much of the time that linking takes. Stack traces and profiles do not need it.
func compile(ctx context.Context, root, pkg, program string, progress io.Writer, flags ...string) error {
	build := exec.Command("go", slices.Concat([]string{"build", "-v", "-ldflags=-w", "-o", program}, flags, []string{pkg})...)
	build.Dir = root
	return run(ctx, build, "building "+pkg, progress)
}

// lockCache gives the caller a directory of the user's cache to itself, until it calls unlock.
func lockCache(ctx context.Context, name string, progress io.Writer) (dir string, unlock func(), err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(cache, "muster", name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	notice := time.AfterFunc(reportEvery, func() { fmt.Fprintf(progress, "Waiting for another process to fill %s\n", dir) })
	defer notice.Stop()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return dir, func() { lock.Close() }, nil
}

const reportEvery = 5 * time.Second

// run runs cmd to its end, and shows its latest line for as long as it takes.
func run(ctx context.Context, cmd *exec.Cmd, what string, progress io.Writer) error {
	var out transcript
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &out, time.Second
	child, err := process.Spawn(cmd)
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	started, report := time.Now(), time.NewTicker(reportEvery)
	defer report.Stop()
	for {
		select {
		case <-report.C:
			fmt.Fprintf(progress, "%s (%s) %s\n", what, time.Since(started).Round(time.Second), out.tail(1))
		case <-ctx.Done():
			child.Signal(syscall.SIGKILL)
			<-child.Done()
			return fmt.Errorf("%s: %w", what, context.Cause(ctx))
		case <-child.Done():
			if code := child.ExitCode(); code != 0 {
				return fmt.Errorf("%s: exit code %d\n%s", what, code, out.tail(30))
			}
			return nil
		}
	}
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) tail(n int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.Split(strings.TrimSpace(t.text.String()), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
