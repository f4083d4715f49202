package binaries

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNamedDirectoryMustBeComplete(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KUBE_BIN_DIR", dir)
	for _, name := range []string{Etcd, APIServer, ControllerManager, Scheduler} {
		if _, err := ControlPlane(t.Context(), "", io.Discard); err == nil || !strings.Contains(err.Error(), "no executable "+name) {
			t.Errorf("without %s: got %v", name, err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := ControlPlane(t.Context(), "", io.Discard); got != dir || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, dir)
	}
}

func TestVersionIsChosenOrRefusedByName(t *testing.T) {
	for version, want := range map[string]string{"1.34": "1.34", "1.37": "1.37", "v1.37.2": "1.37", "1.3": "", "1.34.1": "", "latest": ""} {
		got, err := minorOf(version)
		if got != want || want == "" && !strings.Contains(err.Error(), "KUBE_VERSION") {
			t.Errorf("%q: got %q, %v; want %q", version, got, err, want)
		}
	}
}

func TestTheDefaultVersionFollowsConda(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if got, err := minorOf(""); got != "1.37" {
		t.Errorf("without conda: got %q, %v", got, err)
	}
	if err := os.WriteFile(filepath.Join(dir, "conda"), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	if got, err := minorOf(""); got != "1.34" {
		t.Errorf("with conda: got %q, %v", got, err)
	}
}

func TestReleasesAreThoseThatTheToolModulesPin(t *testing.T) {
	for minor, release := range releases {
		module, err := os.ReadFile(filepath.Join("..", "..", "..", "hack", "tools", "kube-"+minor, "go.mod"))
		if err != nil || !strings.Contains(string(module), "k8s.io/kubernetes v"+release) {
			t.Errorf("hack/tools/kube-%s does not pin %s: %v", minor, release, err)
		}
	}
}
