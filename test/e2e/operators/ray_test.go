//go:build e2e

package operators

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/operator"
)

// The test changes the fields that Ray's autoscaler would.
func TestRayWorkersJoinAndLeaveARunningCluster(t *testing.T) {
	s := with(t, operator.KubeRay)
	s.WithNodes(3)
	o := s.submit(s.set(s.example("raycluster", "ray"), "spec.enableInTreeAutoscaling", "true"))
	first := s.waitWhole("ray", 3)

	s.jsonPatch(o, "[{op: replace, path: /spec/workerGroupSpecs/0/replicas, value: 4}]")
	s.WaitMembers("ray", 5, clustertest.Exists)
	grown := s.waitWhole("ray", 4)
	s.Consistently(time.Second, s.Undisturbed(first...))

	s.AddNodes(s.Node("fourth").Nodes(1)...)
	s.waitWhole("ray", 5)
	s.jsonPatch(o, fmt.Sprintf(`[{op: replace, path: /spec/workerGroupSpecs/0/replicas, value: 2},
		{op: add, path: /spec/workerGroupSpecs/0/scaleStrategy, value: {workersToDelete: [%s, %s]}}]`, grown[1].Name, grown[3].Name))
	s.Create(s.Gang("next").GPUs(8).Job(2))
	s.WaitRunning("next", 2)
	s.waitWhole("ray", 3)
	s.Must(s.Undisturbed(first[0], first[2])())
}
