package devices_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
)

func TestWithoutTheResourceAPI(t *testing.T) {
	t.Parallel()
	if version, err := clustertest.Shared(t).Client.Discovery().ServerVersion(); err == nil && version.Minor != "34" {
		t.Skip("from Kubernetes 1.35, kube-scheduler cannot run without it")
	}
	s := scene{clustertest.NewScope(t, clustertest.Start(t, cluster.Options{ControlPlane: controlplane.Options{
		FeatureGates: "DynamicResourceAllocation=false", RuntimeConfig: "resource.k8s.io/v1=false",
	}})).WithNodes(2)}
	if _, err := s.Client.Discovery().ServerResourcesForGroupVersion("resource.k8s.io/v1"); err == nil {
		t.Fatal("the API is served")
	}
	s.Run(s.Gang("train").GPUs(8), 2)
	nodes := exec.CommandContext(t.Context(), s.Muster.Binary, "nodes")
	nodes.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig)
	if out, err := nodes.CombinedOutput(); err != nil || !strings.Contains(string(out), "0 of 16 GPUs free") {
		t.Errorf("muster nodes: %v\n%s", err, out)
	}
}
