package queue_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

// BenchmarkPass has 1,000 gangs of different shapes wait on 5,000 busy nodes with 35,000 pods.
func BenchmarkPass(b *testing.B) {
	for _, tc := range []struct {
		name      string
		declared  bool
		priority  int32
		caps      string
		intricate bool
		// guarantee is that of each of 50 teams, which hold 700 GPUs each.
		guarantee int
	}{
		{name: "undeclared"},
		{name: "declared", declared: true},
		{name: "shares and caps", declared: true, caps: "*:nvidia.com/gpu=100000"},
		{name: "ports and topology", intricate: true},
		{name: "preempting", declared: true, priority: 1},
		{name: "50 teams that borrow", guarantee: 500},
		{name: "50 teams that reclaim", guarantee: 720},
	} {
		b.Run(tc.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			limit := func() time.Duration {
				if !tc.declared {
					return 0
				}
				return time.Duration(1+random.IntN(1000)) * time.Minute
			}
			nodes := make([]string, 5000)
			for i := range nodes {
				nodes[i] = fmt.Sprintf("node-%04d", i)
			}
			w := newWorld(nodes...)
			if w.FairShare = tc.caps != ""; w.FairShare {
				w.cap(b, tc.caps)
			}
			namespaces := 20
			if tc.guarantee > 0 {
				namespaces = 50
				text := "teams:\n"
				for i := range namespaces {
					// Every other team has less, and so has borrowers to reclaim from.
					text += fmt.Sprintf("- {name: t%d, namespaces: [%[1]d], guarantee: {nvidia.com/gpu: %d}, cap: {nvidia.com/gpu: 2000}}\n", i, tc.guarantee-i%2*200)
				}
				w.share(b, text)
			}
			for i := range 7 * len(nodes) / 8 {
				first := 8 * i % len(nodes)
				w.run(queue.ID(fmt.Sprint("running-", i)), limit(), 1, nodes[first:first+8]...).Namespace = fmt.Sprint(i % namespaces)
			}
			for i := range 1000 {
				waiter := w.submit(queue.ID(fmt.Sprint(i)), limit(), 1+random.IntN(16), 0)
				waiter.Namespace, waiter.Priority = fmt.Sprint(i%namespaces), tc.priority
				demand := place.Demand{Resources: resources(2+random.IntN(7), 1+random.IntN(32), 0)}
				for member := range waiter.Request.Members {
					if tc.intricate {
						demand.Ports = []place.HostPort{{Port: int32(20000 + 8*i + member)}}
						waiter.Request.Topology = "pool"
					}
					waiter.Request.Members[member].Demand = demand
				}
			}
			s := w.snapshot()
			for b.Loop() {
				each := s
				each.Cluster = s.Cluster.Clone()
				if result := queue.Pass(w.Config, each); len(result.Waits) != 1000 || len(result.Reservations) == 0 {
					b.Fatalf("%d waits and %d reservations", len(result.Waits), len(result.Reservations))
				}
			}
		})
	}
}
