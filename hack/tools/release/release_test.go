package main

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// enterSmallCheckout stands in a program that cross-compiles in seconds, and prints its version.
func enterSmallCheckout(t *testing.T) string {
	root := t.TempDir()
	for file, text := range map[string]string{
		"go.mod":                           "module github.com/muster/muster\ngo 1.26.0\n",
		"LICENSE":                          "the licence",
		"manifests/chart/Chart.yaml":       "name: muster\nappVersion: v9.8.7\n",
		"manifests/chart/templates/_a.tpl": "a template",
		"internal/version/version.go":      "package version\nvar release string\nfunc String() string { return release }\n",
		"cmd/muster/main.go":               "package main\nimport \"github.com/muster/muster/internal/version\"\nfunc main() { print(version.String()) }\n",
	} {
		if err := save(filepath.Join(root, file), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(root, "cmd"))
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("REGISTRY_AUTH_FILE", "")
	return root
}

func release(t *testing.T, args ...string) {
	t.Helper()
	var out bytes.Buffer
	if err := run(t.Context(), args, &out); err != nil {
		t.Fatalf("%v: %v\n%s", args, err, &out)
	}
}

// unpack uses the system's tar, which shares no code with what wrote the archive.
func unpack(t *testing.T, r io.Reader, flags string) string {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command("tar", flags, "-", "-C", dir)
	cmd.Stdin = r
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
	return dir
}

func checkIndex(t *testing.T, index v1.ImageIndex, wantArchs ...string) {
	t.Helper()
	if err := validate.Index(index); err != nil {
		t.Fatal(err)
	}
	var archs []string
	for _, d := range must(index.IndexManifest()).Manifests {
		archs = append(archs, d.Platform.Architecture)
		img := must(index.Image(d.Digest))
		config := must(img.ConfigFile())
		if config.Config.User != "65532:65532" || config.Architecture != d.Platform.Architecture {
			t.Errorf("%s: runs as %q on %s", d.Platform, config.Config.User, config.Architecture)
		}
		entrypoint := filepath.Join(unpack(t, mutate.Extract(img), "-xf"), config.Config.Entrypoint[0])
		if _, err := readStatic(entrypoint, platform{"linux", config.Architecture}); err != nil {
			t.Error(err)
		}
		if mode := must(os.Stat(entrypoint)).Mode(); mode&0o005 != 0o005 {
			t.Errorf("the entrypoint has mode %s: its user cannot run it", mode)
		}
	}
	if !slices.Equal(archs, wantArchs) {
		t.Errorf("architectures are %v, want %v", archs, wantArchs)
	}
}

func TestImageIsPushedForBothArchitectures(t *testing.T) {
	enterSmallCheckout(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/team/muster"

	release(t, "image", "-push", "-name", repository)

	checkIndex(t, must(remote.Index(must(name.NewTag(repository+":v9.8.7")))), "amd64", "arm64")
}

func TestImageArchiveIsNamedAndReproducible(t *testing.T) {
	root := enterSmallCheckout(t)
	release(t, "image", "-platform", "linux/amd64")
	built := must(os.ReadFile(filepath.Join(root, "dist/muster-image.tar")))

	outer := must(layout.ImageIndexFromPath(unpack(t, bytes.NewReader(built), "-xf")))
	named := must(outer.IndexManifest()).Manifests[0]
	if got := named.Annotations["io.containerd.image.name"]; got != "localhost/muster:v9.8.7" {
		t.Errorf("containerd would name the image %q", got)
	}
	checkIndex(t, must(outer.ImageIndex(named.Digest)), "amd64")

	binary := must(must(findCheckout(io.Discard)).build(t.Context(), platform{"linux", "amd64"}))
	if err := save(filepath.Join(root, "prebuilt"), binary); err != nil {
		t.Fatal(err)
	}
	release(t, "image", "-platform", "linux/amd64", "-binary", "prebuilt", "-o", "again.tar")
	if !bytes.Equal(built, must(os.ReadFile(filepath.Join(root, "again.tar")))) {
		t.Error("a second build, wrapped with -binary, gave other bytes")
	}
	if _, err := readStatic(filepath.Join(root, "prebuilt"), platform{"linux", "arm64"}); err == nil || !strings.Contains(err.Error(), elf.EM_X86_64.String()) {
		t.Errorf("an amd64 binary for an arm64 image: %v", err)
	}
}

func TestDistArchiveRunsAndMatchesItsChecksum(t *testing.T) {
	root := enterSmallCheckout(t)
	release(t, "dist", "-platform", runtime.GOOS+"/"+runtime.GOARCH)

	var want string
	var dirs []string
	for _, file := range []string{"muster-9.8.7.tgz", "muster_9.8.7_" + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz"} {
		data := must(os.ReadFile(filepath.Join(root, "dist", file)))
		want += fmt.Sprintf("%x  %s\n", sha256.Sum256(data), file)
		dirs = append(dirs, unpack(t, bytes.NewReader(data), "-xzf"))
	}
	if got := string(must(os.ReadFile(filepath.Join(root, "dist/checksums.txt")))); got != want {
		t.Errorf("checksums.txt is\n%s\nwant\n%s", got, want)
	}
	if _, err := os.Stat(filepath.Join(dirs[0], "muster/templates/_a.tpl")); err != nil {
		t.Error(err)
	}
	for _, program := range []string{"muster", "kubectl-muster"} {
		if out, err := exec.Command(filepath.Join(dirs[1], program)).CombinedOutput(); err != nil || string(out) != "v9.8.7" {
			t.Errorf("%s printed %q: %v", program, out, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	enterSmallCheckout(t)
	for args, want := range map[string]string{
		"":                               "expected image or dist",
		"image extra":                    `unexpected argument "extra"`,
		"image -platform darwin/arm64":   `"darwin/arm64" is not one of`,
		"dist -platform linux":           `"linux" is not one of`,
		"image -name team/muster":        "expected HOST/REPOSITORY",
		"image -binary LICENSE":          "needs a single -platform",
		"image -name localhost/Muster:x": "Muster",
		"image -binary LICENSE -platform linux/amd64": "is no Linux binary",
	} {
		if err := run(t.Context(), strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
	if _, err := parseTag(localName, "v1", true); err == nil {
		t.Error("the default name may be pushed")
	}
}
