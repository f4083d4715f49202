package install

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/kubeversion"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
)

func manifestsFor(s *clustertest.Scope, kubeconfig string) string {
	out, _ := exec.CommandContext(s.T.Context(), s.Muster.Binary, "manifests", "--kubeconfig="+kubeconfig).CombinedOutput() // An error shows in the text.
	return string(out)
}

func objectOf(format string, args ...any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	must(0, yaml.Unmarshal(fmt.Appendf(nil, format, args...), object))
	return object
}

// serve stands in for a platform's API, of which only the name matters.
func serve(s *clustertest.Scope, group, plural, kind string) {
	s.Create(objectOf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]s.%[1]s}, spec: {
		group: %[1]s, scope: Namespaced, names: {plural: %[2]s, kind: %[3]s},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group, plural, kind))
}

func TestManifestsSuitTheClusterThatIsAsked(t *testing.T) {
	s := clustertest.Parallel(t)
	own := version.MustParseGeneric(must(s.Client.Discovery().ServerVersion()).GitVersion)
	if text, want := manifestsFor(s, s.Kubeconfig), fmt.Sprintf(`/kube-scheduler:v%s"`, kubeversion.Safe(own)); !strings.Contains(text, want) || !strings.Contains(text, "runAsUser") {
		t.Errorf("no image ends in %q, or no pod has a user", want)
	}

	serve(s, "security.openshift.io", "securitycontextconstraints", "SecurityContextConstraints")
	s.Eventually(func() error {
		for _, field := range []string{"runAsUser", "runAsGroup", "fsGroup"} {
			if text := manifestsFor(s, s.Kubeconfig); strings.Contains(text, field) || !strings.Contains(text, "runAsNonRoot") {
				return fmt.Errorf("OpenShift would refuse %s", field)
			}
		}
		return nil
	})

	earlier := own.SubtractMinor(1)
	emulating := must(controlplane.Start(t.Context(), controlplane.Options{APIServerFlags: []string{fmt.Sprintf("--emulated-version=1.%d", earlier.Minor())}}))
	defer func() { s.Must(emulating.Stop()) }()
	want := fmt.Sprintf(`/kube-scheduler:v%s"`, kubeversion.Safe(earlier))
	if earlier.Minor() < 34 {
		want = "the Kubernetes version is 1.33.0"
	}
	if text := manifestsFor(s, emulating.Kubeconfig); !strings.Contains(text, want) {
		t.Errorf("while the cluster emulates %s, there is no %q in: %.300s", earlier, want, text)
	}
}

func TestAGangThatIstioWouldCutApartIsRefused(t *testing.T) {
	s := clustertest.Serial(t)
	serve(s, "security.istio.io", "peerauthentications", "PeerAuthentication")
	s.Eventually(func() error {
		return s.Objects.Create(t.Context(), objectOf(`{apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {namespace: %s, name: all}, spec: {mtls: {mode: STRICT}}}`, s.Namespace))
	})
	namespace := &corev1.Namespace{}
	namespace.Name = s.Namespace
	s.Patch(namespace, func() { namespace.Labels["istio-injection"] = "enabled" })
	// A new watch sees the API at once, and an old one within half a minute.
	s.Must(s.Muster.Restart(t.Context()))

	try := func(object client.Object) error { return s.Objects.Create(t.Context(), object, client.DryRunAll) }
	const remedy = `sidecar.istio.io/inject: "false"`
	train := s.Gang("train")
	expect(t, "a Job", try(train.Job(2)), remedy)
	expect(t, "a bare pod", try(train.Pods(2)[0]), s.Namespace+"/all is STRICT")
	expect(t, "the remedy", try(train.Label("sidecar.istio.io/inject", "false").Job(2)), allowed)
	expect(t, "a gang of one", try(train.Job(1)), allowed)
	expect(t, "a gang that Muster does not connect", try(train.Set("framework", "none").Job(2)), allowed)
	expect(t, "the host network", try(train.HostNetwork().Job(2)), allowed)
}
