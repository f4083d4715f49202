// Package devices_test tries gangs whose GPUs are DRA devices, in both ways of registering.
package devices_test

import (
	"testing"
	"time"

	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/controlplane"
)

func TestMain(m *testing.M) {
	// The gate is on by default from Kubernetes 1.36.
	clustertest.Main(m, cluster.Options{PatientFilter: true, ControlPlane: controlplane.Options{FeatureGates: "DRAExtendedResource=true"}})
}

// aWhile is how long a test watches for something that must not happen.
const aWhile = 1500 * time.Millisecond

type scene struct{ *clustertest.Scope }

// parallel has a pool of nodes with 8 GPUs as devices.
func parallel(t *testing.T, nodes int) scene {
	return scene{clustertest.Parallel(t).WithDeviceNodes(nodes)}
}

func bothWays(t *testing.T, nodes int, test func(scene)) {
	t.Parallel()
	t.Run("bundled", func(t *testing.T) { test(parallel(t, nodes)) })
	t.Run("own", func(t *testing.T) { test(scene{clustertest.ParallelOwnScheduler(t).WithDeviceNodes(nodes)}) })
}

// claiming describes members that each claim some GPUs.
func (s scene) claiming(name string, gpus int) cluster.PodBuilder {
	return s.Gang(name).Claim(s.GPUTemplate(gpus))
}
