package place_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/place"
)

// largeCluster has racks of 20 nodes and zones of 1,000.
func largeCluster(size int, usedGPUs func(node int) int) *place.Cluster {
	nodes := make([]node, size)
	for i := range nodes {
		nodes[i] = node{name: fmt.Sprintf("node-%04d", i), labels: fmt.Sprint("pool=gpu zone=", i/1000, " rack=", i/20)}
		if used := usedGPUs(i); used > 0 {
			nodes[i].used = fmt.Sprint("gpu=", used, " cpu=", 4*used)
		}
	}
	return clusterOf(nodes...)
}

// BenchmarkPlan clones and plans on 5,000 nodes, half of them partly used.
func BenchmarkPlan(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	c := largeCluster(5000, func(int) int { return max(random.IntN(16)-7, 0) })
	gang := func(size int, each func(rank int) place.Member) []place.Member {
		members := make([]place.Member, size)
		for i := range members {
			members[i] = each(i)
		}
		return members
	}
	const whole = "gpu=8 cpu=32 memory=256Gi"
	plain := func(int) place.Member { return member(whole, selects("pool=gpu")) }
	levels := []string{"zone", "rack"}
	for _, tc := range []struct {
		name string
		place.Request
	}{
		{"8", place.Request{Members: gang(8, plain)}},
		{"8 topology", place.Request{Members: gang(8, plain), PreferTopology: levels}},
		{"1024", place.Request{Members: gang(1024, plain)}},
		{"1024 topology", place.Request{Members: gang(1024, plain), PreferTopology: levels}},
		{"1024 ports", place.Request{Members: gang(1024, func(i int) place.Member { return member("gpu=1", port(int32(20000+i))) })}},
		{"1024 anti-affinity", place.Request{Members: gang(1024, func(int) place.Member { return member("gpu=1", avoids(corev1.LabelHostname, "train")) })}},
		{"1024 spread", place.Request{Members: gang(1024, func(int) place.Member { return member("gpu=1", spreads("zone", 1)) })}},
		{"1024 volumes", place.Request{Members: gang(1024, func(i int) place.Member {
			return with(member("cpu=1"), volumeIn(corev1.LabelHostname, fmt.Sprintf("host-node-%04d", i)))
		})}},
		{"1024 mixed topology", place.Request{PreferTopology: levels, Members: gang(1024, func(i int) place.Member {
			return member([]string{"cpu=8", "gpu=2", whole, whole}[i/256])
		})}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			for b.Loop() {
				if _, short := c.Clone().Plan(tc.Request); short != nil {
					b.Fatal(short)
				}
			}
		})
	}
}
