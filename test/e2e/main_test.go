//go:build e2e

// Package e2e installs Muster from its chart on two real kubelets, and runs
// real training jobs through it. It needs root, and install-deps.sh to have run.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/operator"
	"github.com/muster/muster/test/cluster/process"
	"github.com/muster/muster/test/e2e/rig"
)

// Each node has plenty of one kind of GPU, so that scenarios do not wait for each other, and one of another.
const (
	plentifulGPU corev1.ResourceName = "nvidia.com/gpu"
	scarceGPU    corev1.ResourceName = "amd.com/gpu"
)

var (
	cluster *rig.Cluster

	// These are made afresh for each run, and kept after it.
	outputDir    = absolute("../../bin/e2e")
	logDir       = filepath.Join(outputDir, "logs")
	cliPath      = filepath.Join(outputDir, "muster")
	imageArchive = filepath.Join(outputDir, "muster.tar")
)

// TestMain runs twice: on the host to build, and then in the sandbox to test.
func TestMain(m *testing.M) {
	run := buildAndReexec
	if process.Sandboxed() {
		run = func() (int, error) { return runTests(m) }
	}
	code, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		code = 1
	}
	os.Exit(code)
}

// cacheDir is what install-deps.sh fills.
func cacheDir() string {
	if dir := os.Getenv("MUSTER_E2E_CACHE"); dir != "" {
		return dir
	}
	dir, _ := os.UserCacheDir() // Without one, buildAndReexec finds nothing installed and says so.
	return filepath.Join(dir, "muster", "e2e")
}

// buildAndReexec does first what may need the network, which the sandbox lacks.
func buildAndReexec() (int, error) {
	for _, name := range []string{"tools", "pytorch", "cert-manager"} {
		if _, err := os.Stat(filepath.Join(cacheDir(), name, ".installed")); err != nil {
			return 0, fmt.Errorf("%w; run test/e2e/install-deps.sh", err)
		}
	}
	controlPlane, err := binaries.ControlPlane(context.Background(), "", os.Stderr)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(os.RemoveAll(logDir), os.MkdirAll(logDir, 0o755)); err != nil {
		return 0, err
	}
	for _, args := range [][]string{
		{"build", "-o", cliPath, "../../cmd/muster"},
		{"-C", "../../hack/tools/release", "run", ".", "image", "-platform", "linux/" + runtime.GOARCH, "-name", musterImage, "-o", imageArchive},
	} {
		build := exec.Command("go", args...)
		build.Stderr = os.Stderr
		if err := build.Run(); err != nil {
			return 0, fmt.Errorf("%s: %w", build, err)
		}
	}
	if os.Getenv("OPERATORS") != "" {
		if err := operator.Build(context.Background(), operator.JobSet, operator.Training); err != nil {
			return 0, err
		}
	}
	return rig.Reexec("KUBE_BIN_DIR=" + controlPlane)
}

func runTests(m *testing.M) (code int, err error) {
	scheduler, err := schedulerImage()
	if err != nil {
		return 0, err
	}
	options := rig.Options{
		Tools:    filepath.Join(cacheDir(), "tools", "bin"),
		Logs:     logDir,
		Images:   []rig.Image{scheduler},
		Archives: []string{imageArchive},
	}
	for _, e := range environments {
		options.Images = append(options.Images, e.image())
	}
	ctx := context.Background()
	if cluster, err = rig.Start(ctx, options); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, cluster.SaveLogs()) }()

	for _, node := range rig.Nodes {
		err = errors.Join(err, cluster.Advertise(ctx, node.Name, plentifulGPU, 16), cluster.Advertise(ctx, node.Name, scarceGPU, 1))
	}
	if err := errors.Join(err, startCertManager()); err != nil {
		return 0, err
	}
	if code = m.Run(); code != 0 {
		fmt.Println("The logs of the cluster and of Muster are in", logDir)
	}
	return code, nil
}

func startCertManager() error {
	dir := filepath.Join(cacheDir(), "cert-manager")
	for _, args := range [][]string{
		{"create", "--filename", filepath.Join(dir, "crds")},
		{"wait", "--for", "condition=Established", "--timeout", "2m", "customresourcedefinitions", "--all"},
	} {
		if _, err := rig.Run(cluster.Tool("kubectl", args...)); err != nil {
			return err
		}
	}
	if err := cluster.Background("cert-manager", filepath.Join(dir, "bin", "cert-manager"), "--kubeconfig", cluster.Kubeconfig); err != nil {
		return err
	}
	return process.Poll(context.Background(), 2*time.Minute, func(context.Context) error {
		create := cluster.Tool("kubectl", "create", "--dry-run=server", "--filename=-")
		create.Stdin = strings.NewReader("apiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata: {name: empty}\nspec: {}")
		if _, err := rig.Run(create); err == nil || !strings.Contains(err.Error(), "denied the request") {
			return fmt.Errorf("cert-manager's webhook does not refuse an empty Issuer: %w", err)
		}
		return nil
	})
}
