package cli

import (
	"testing"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

func TestClaimedGPUsAreShown(t *testing.T) {
	s := clustertest.Parallel(t).WithDeviceNodes(2)
	s.Create(s.Gang("llama").Claim(s.GPUTemplate(8)).Job(1))
	s.WaitPhase("llama", gang.Running)
	s.Create(s.Pod("notebook").Claim(s.GPUTemplate(2)).Pod())
	s.WaitPod("notebook", clustertest.Running)
	s.Create(s.Gang("big").Claim(s.GPUTemplate(8)).Job(3))
	s.WaitPhase("big", gang.Queued)

	admin(s).succeeds("get", "-o", "jsonpath={.items[*].gpus}").printsExactly("24 8")
	admin(s).succeeds("nodes", "-l", clustertest.PoolLabel+"="+s.Namespace).
		prints(`n-0 Ready AAAAAAAA 0/8 A llama$`, `n-1 Ready ##······ 6/8 # 1 other pod$`, `^6 of 16 GPUs free`)
	researcher(s, reading, "pods", "configmaps").succeeds("nodes").prints(`AAAAAAAA \?/\? A llama$`).notes("ResourceSlices")
}
