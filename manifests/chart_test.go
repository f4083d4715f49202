package manifests

import (
	"fmt"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/engine"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"
)

// kubelets is a cluster as Helm's lookup sees it, with a node of each version.
type kubelets []string

func (k kubelets) GetClientFor(_, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	var nodes []runtime.Object
	for i, version := range k {
		node := &corev1.Node{}
		node.Name, node.Status.NodeInfo.KubeletVersion = fmt.Sprint("n", i), version
		nodes = append(nodes, node)
	}
	return fake.NewSimpleDynamicClient(scheme.Scheme, nodes...).Resource(corev1.SchemeGroupVersion.WithResource(strings.ToLower(kind) + "s")), kind != "Node", nil
}

func TestHelmAllowsForAnEmulatedVersion(t *testing.T) {
	for _, c := range []struct {
		cluster  string
		kubelets kubelets
		want     string
	}{
		{"v1.36.3", nil, "v1.36.3"},
		{"v1.36.3", kubelets{""}, "v1.36.3"},
		{"v1.36.3", kubelets{"v1.35.4-gke.1", "v1.36.0"}, "v1.36.3"},
		{"v1.36.3", kubelets{"v1.35.4-gke.1"}, "v1.35.1"},
		{"v1.37.0", kubelets{"v1.34.2", "v1.35.4"}, "v1.36.2"},
		{"v1.34.6", kubelets{"v1.33.9"}, "v1.34.6"},
	} {
		r, err := newRelease(Options{KubeVersion: c.cluster})
		if err != nil {
			t.Fatal(err)
		}
		files, err := engine.RenderWithClientProvider(r.chart, r.scope, c.kubelets)
		if err != nil || !strings.Contains(files["muster/templates/scheduler.yaml"], "/kube-scheduler:"+c.want+`"`) {
			t.Errorf("%+v: the scheduler has another version (%v)", c, err)
		}
	}
}
