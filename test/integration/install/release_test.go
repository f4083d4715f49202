//go:build e2e

package install

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/rendered"
	"github.com/muster/muster/test/testcerts"
)

const module = "github.com/muster/muster"

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &complaints
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaints)
	}
	return strings.TrimSpace(string(out))
}

// helm is the one on PATH, or else the one of test/e2e/install-deps.sh.
func helm() string {
	if path, err := exec.LookPath("helm"); err == nil {
		return path
	}
	return filepath.Join(cmp.Or(os.Getenv("MUSTER_E2E_CACHE"), filepath.Join(must(os.UserCacheDir()), "muster", "e2e")), "tools", "bin", "helm")
}

func TestBinaryRendersWhatHelmRenders(t *testing.T) {
	root, muster, dir := must(binaries.Root()), must(binaries.Build(t.Context(), "./cmd/muster", os.Stderr)), t.TempDir()
	must(0, testcerts.SelfSigned(dir))
	byName := cmpopts.SortSlices(func(a, b *unstructured.Unstructured) bool {
		return a.GetKind()+"/"+a.GetName() < b.GetKind()+"/"+b.GetName()
	})
	run(t, root, nil, helm(), "lint", "--strict", "manifests/chart", "--namespace=muster-system", "--kube-version=1.34.0")
	for name, flags := range map[string][]string{
		"defaults":          nil,
		"everything":        {"-f", "manifests/testdata/everything.yaml", "--namespace=123"},
		"a short version":   {"--kube-version=1.37"},
		"a managed cluster": {"--kube-version=v1.35.2-eks-5e0fdde"},
		"own scheduler":     {"--set", "scheduler.bundled=false,hostNetwork=true,certificates.issuerRef.name=internal"},
		"own Secret":        {"--set", "certificates.certManager=false,admissionPolicies.enabled=false", "--set-file", "certificates.caBundle=" + dir + "/ca.crt"},
		"the syntax of set": {
			"--set", `extraArgs={--a,--b=x\,y},nodeSelector.example\.com/pool=007,resources=null`, "--set-string", "podAnnotations.a=true",
			"--set", "tolerations[0].key=k,tolerations[1].tolerationSeconds=5,replicas=1",
			"--set-json", `podAnnotations={"b":"1"}`, "--set-json", `{"podAnnotations":{"c":"2"}}`, "--set-literal", "podAnnotations.d={x,y}",
		},
	} {
		flags = append([]string{"--namespace=muster-system", "--kube-version=1.34.3"}, flags...)
		want := must(rendered.Decode([]byte(run(t, root, nil, helm(), append([]string{"template", "muster", "manifests/chart", "--no-hooks"}, flags...)...))))
		got := must(rendered.Decode([]byte(run(t, root, nil, muster, append([]string{"manifests"}, flags...)...))))
		// Helm leaves the namespace to --create-namespace.
		got = slices.DeleteFunc(got, func(o *unstructured.Unstructured) bool { return o.GetKind() == "Namespace" })
		if diff := gocmp.Diff(want, got, byName); diff != "" || len(got) == 0 {
			t.Errorf("%s (-helm +muster):\n%s", name, diff)
		}
	}
}

// runsAGang installs and runs a binary with a working directory outside the checkout.
func runsAGang(t *testing.T, binary, version string) {
	outside := t.TempDir()
	if got := run(t, outside, []string{"KUBECONFIG=" + os.DevNull}, binary, "version"); !strings.Contains(got, version) {
		t.Errorf("the version is %q, want %s", got, version)
	}
	wrapper := filepath.Join(outside, "muster")
	must(0, os.WriteFile(wrapper, []byte("#!/bin/sh\ncd '"+outside+"' && exec '"+binary+"' \"$@\"\n"), 0o755))
	s := clustertest.NewScope(t, clustertest.Start(t, cluster.Options{Binary: wrapper}))
	s.AddNodes(s.Node("n").Nodes(2)...)
	runGang(s, "train")
}

func TestReleaseFromDistRunsAGang(t *testing.T) {
	dist := t.TempDir()
	run(t, must(binaries.Root()), nil, "go", "-C", "hack/tools/release", "run", ".", "dist", "-platform", "linux/"+runtime.GOARCH, "-o", dist)
	run(t, dist, nil, "sha256sum", "--check", "checksums.txt")
	run(t, dist, nil, helm(), "template", must(filepath.Glob(dist + "/muster-*.tgz"))[0], "--namespace=muster-system", "--kube-version=1.34.0")
	archive := must(filepath.Glob(dist + "/muster_*.tar.gz"))[0]
	run(t, dist, nil, "tar", "-xzf", archive)
	runsAGang(t, filepath.Join(dist, "muster"), "v"+strings.Split(filepath.Base(archive), "_")[1])
}

// Git is told that the module's URL is a local repository, which holds the working tree.
// Go takes all other modules from a copy of its cache, and so needs no network.
func TestReleaseFromGoInstallRunsAGang(t *testing.T) {
	root, dir := must(binaries.Root()), t.TempDir()
	repository := filepath.Join(dir, "muster.git")
	env := []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	run(t, dir, env, "git", "init", "--bare", repository)
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message=The working tree"}, {"tag", "v0.0.1"}} {
		run(t, root, env, "git", append([]string{"--git-dir=" + repository, "--work-tree=.", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	run(t, root, nil, "go", "mod", "download")
	run(t, dir, append(env,
		"GOBIN="+dir, "GOMODCACHE="+filepath.Join(dir, "modules"), "GONOPROXY="+module, "GOSUMDB=off",
		"GOPROXY=file://"+run(t, root, nil, "go", "env", "GOMODCACHE")+"/cache/download",
		// As in a release, so that the two share compiled packages wherever their sources lie.
		"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw",
	), "go", "install", module+"/cmd/muster@v0.0.1")
	runsAGang(t, filepath.Join(dir, "muster"), "v0.0.1")
}
