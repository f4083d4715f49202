// Package binaries finds or makes the programs of a local cluster. What it
// makes is cached outside the checkout, and any number of processes may ask at once.
package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Without KUBE_VERSION the control plane is the one that conda-forge has. Where
// it has to be built, it is the one that shares its packages with Muster's own build.
const condaVersion, moduleVersion = "1.34", "1.37"

// releases maps a minor version to the release that hack/tools/kube-<minor> pins.
var releases = map[string]string{"1.34": "1.34.3", "1.37": "1.37.2"}

// The programs in the directory that ControlPlane returns.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// ControlPlane returns a directory with etcd and the three Kubernetes servers.
// That is KUBE_BIN_DIR if it is set. Otherwise they are of the given version,
// or else of KUBE_VERSION, and come from conda-forge or from Go modules.
func ControlPlane(ctx context.Context, version string, progress io.Writer) (string, error) {
	if dir := os.Getenv("KUBE_BIN_DIR"); dir != "" {
		if err := complete(dir); err != nil {
			return "", fmt.Errorf("KUBE_BIN_DIR: %w", err)
		}
		return filepath.Abs(dir)
	}
	if version == "" {
		version = os.Getenv("KUBE_VERSION")
	}
	minor, err := minorOf(version)
	if err != nil {
		return "", err
	}
	dir, unlock, err := lockCache(ctx, "kubernetes-"+releases[minor], progress)
	if err != nil {
		return "", err
	}
	defer unlock()

	// Each source fills a staging directory, so an interrupted one leaves nothing that looks finished.
	bin, staging := filepath.Join(dir, "bin"), filepath.Join(dir, "staging")
	if complete(bin) == nil {
		return bin, nil
	}
	if err := errors.Join(os.RemoveAll(bin), os.RemoveAll(staging), os.Mkdir(staging, 0o755)); err != nil {
		return "", err
	}
	if err := fromConda(ctx, minor, staging, progress); err != nil {
		fmt.Fprintf(progress, "Kubernetes %s is not taken from conda-forge: %v\n", minor, err)
		if err := fromModules(ctx, minor, staging, progress); err != nil {
			return "", err
		}
	}
	return bin, os.Rename(staging, bin)
}

func minorOf(version string) (string, error) {
	wanted := strings.TrimPrefix(strings.TrimSpace(version), "v")
	if wanted == "" {
		if findConda() == "" {
			return moduleVersion, nil
		}
		return condaVersion, nil
	}
	for minor, release := range releases {
		if wanted == minor || wanted == release {
			return minor, nil
		}
	}
	return "", fmt.Errorf("KUBE_VERSION is %q: choose 1.34 or 1.37, or put another version's programs in KUBE_BIN_DIR", version)
}

func complete(dir string) error {
	var missing []string
	for _, name := range []string{Etcd, APIServer, ControllerManager, Scheduler} {
		if _, err := exec.LookPath(dir + string(filepath.Separator) + name); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s has no executable %s", dir, strings.Join(missing, ", "))
	}
	return nil
}

func findConda() string {
	for _, name := range []string{"micromamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func fromConda(ctx context.Context, minor, bin string, progress io.Writer) error {
	if minor != condaVersion {
		return errors.New("it has only " + condaVersion)
	}
	conda := findConda()
	if conda == "" {
		return errors.New("neither micromamba nor conda is on PATH")
	}
	prefix := filepath.Join(filepath.Dir(bin), "conda")
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	install := exec.Command(conda, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+releases[minor], "etcd")
	if err := run(ctx, install, "installing Kubernetes "+releases[minor]+" from conda-forge", progress); err != nil {
		return err
	}
	if err := complete(filepath.Join(prefix, "bin")); err != nil {
		return err
	}
	for _, name := range []string{Etcd, APIServer, ControllerManager, Scheduler} {
		if err := os.Symlink(filepath.Join(prefix, "bin", name), filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	return nil
}

func fromModules(ctx context.Context, minor, bin string, progress io.Writer) error {
	root, err := Root()
	if err != nil {
		return err
	}
	const stamp = "-X k8s.io/component-base/version."
	ldflags := fmt.Sprintf("-s -w %[1]sgitVersion=v%[2]s %[1]sgitMajor=1 %[1]sgitMinor=%[3]s",
		stamp, releases[minor], strings.TrimPrefix(minor, "1."))
	fmt.Fprintf(progress, "Building Kubernetes %s from Go modules. This happens once, and takes about ten minutes on two cores.\n", releases[minor])
	for i, name := range []string{Etcd, APIServer, ControllerManager, Scheduler} {
		pkg := "k8s.io/kubernetes/cmd/" + name
		if name == Etcd {
			pkg = "go.etcd.io/etcd/server/v3"
		}
		build := exec.Command("go", "build", "-v", "-ldflags", ldflags, "-o", filepath.Join(bin, name), pkg)
		build.Dir = filepath.Join(root, "hack", "tools", "kube-"+minor)
		if err := run(ctx, build, fmt.Sprintf("[%d/4] building %s", i+1, name), progress); err != nil {
			return err
		}
	}
	return nil
}
