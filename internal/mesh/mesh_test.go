package mesh_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/mesh"
)

func TestStrict(t *testing.T) {
	const (
		meshWide  = "metadata: {namespace: istio-system, name: mesh}, spec: {mtls: {mode: STRICT}}"
		own       = "metadata: {namespace: ns, name: own}, spec: "
		selecting = own + "{selector: {matchLabels: {app: train}}, "
	)
	injected := labels.Set{"istio-injection": "enabled"}
	for name, c := range map[string]struct {
		policies  []string
		namespace labels.Set
		pod, want string
	}{
		"no policy":                {nil, injected, "", ""},
		"the whole mesh":           {[]string{meshWide}, injected, "", "mesh"},
		"no sidecar":               {[]string{meshWide}, nil, "", ""},
		"a revision":               {[]string{meshWide}, labels.Set{"istio.io/rev": "a"}, "", "mesh"},
		"a pod that opts in":       {[]string{meshWide}, nil, "metadata: {labels: {sidecar.istio.io/inject: 'true'}}", "mesh"},
		"a pod that opts out":      {[]string{meshWide}, injected, "metadata: {annotations: {sidecar.istio.io/inject: 'false'}}", ""},
		"a native sidecar":         {[]string{meshWide}, nil, "spec: {initContainers: [{name: istio-proxy}]}", "mesh"},
		"no inbound capture":       {[]string{meshWide}, injected, "metadata: {annotations: {traffic.sidecar.istio.io/includeInboundPorts: ''}}", ""},
		"a permissive namespace":   {[]string{meshWide, own + "{mtls: {mode: PERMISSIVE}}"}, injected, "", ""},
		"a mode that is inherited": {[]string{meshWide, own + "{mtls: {mode: UNSET}}"}, injected, "", "mesh"},
		"a permissive workload":    {[]string{meshWide, selecting + "mtls: {mode: PERMISSIVE}}"}, injected, "metadata: {labels: {app: train}}", ""},
		"another workload":         {[]string{selecting + "mtls: {mode: STRICT}}"}, injected, "", ""},
		"ports that are excepted":  {[]string{meshWide, selecting + "portLevelMtls: {'29500': {mode: DISABLE}}}"}, injected, "metadata: {labels: {app: train}}", ""},
	} {
		var policies []*mesh.Policy
		for _, text := range c.policies {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte("{kind: PeerAuthentication, "+text+"}"), object); err != nil {
				t.Fatal(err)
			}
			policies = append(policies, mesh.PolicyOf(object))
		}
		pod, got := &corev1.Pod{}, ""
		if err := yaml.Unmarshal([]byte(c.pod), pod); err != nil {
			t.Fatal(err)
		}
		pod.Namespace = "ns"
		if policy := mesh.Strict(pod, c.namespace, policies); policy != nil {
			got = policy.Name
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
