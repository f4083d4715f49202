package scheduler

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/volumes"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/fixture"
)

// BenchmarkClaims takes a snapshot of 5,000 nodes and plans 1,024 pods on it. Half of the nodes run a pod.
// The catalog of devices is built once, beside the queue, and its time is reported apart.
func BenchmarkClaims(b *testing.B) {
	const nodes, size = 5000, 1024
	gpus := cluster.GPUDriver.Request
	for _, tc := range []struct {
		name        string
		deviceNodes int
		// claim is nil for pods that request the resource.
		claim *resourcev1.DeviceClaim
	}{
		{"no devices", 0, nil},
		{"no claims beside devices", nodes / 2, nil},
		{"count", nodes, new(gpus(8))},
		{"selector", nodes, new(gpus(4, `device.attributes["gpu.nvidia.com"].root == 1`))},
		{"constraint", nodes, new(fixture.OneRoot(gpus(4)))},
	} {
		b.Run(tc.name, func(b *testing.B) {
			c := fixture.New(nodes - tc.deviceNodes)
			inventory := c.AddDeviceNodes(tc.deviceNodes)
			for i := range (nodes - tc.deviceNodes) / 2 {
				c.Set(fixture.Pod(fmt.Sprint("plain-", i), 2, fmt.Sprint("n", i)))
			}
			for i := range tc.deviceNodes / 2 {
				pod := fixture.Pod(fmt.Sprint("claiming-", i), 0, fmt.Sprint("d", i))
				c.SetClaims(fixture.Allocated(fixture.Claim(pod.Name, gpus(2), pod), pod.Spec.NodeName, pod))
				c.Set(pod)
			}
			pods := fixture.Gang("g", size)
			for _, pod := range pods {
				if tc.claim != nil {
					c.SetClaims(fixture.Claim(pod.Name, *tc.claim, pod))
				}
			}
			c.Set(pods...)
			began := time.Now()
			if err := c.UpdateCatalog(b.Context(), inventory); err != nil {
				b.Fatal(err)
			}
			catalog := time.Since(began)

			s := waitingScheduler(c, "g")
			defer s.Close()
			for b.Loop() {
				if result := queue.Pass(s.config.Queue, s.snapshot().Snapshot); len(result.Starts) != 1 {
					b.Fatal(result.Waits)
				}
			}
			b.ReportMetric(catalog.Seconds(), "catalog-s")
		})
	}
}

// waitingScheduler does not run, and has one gang in its queue.
func waitingScheduler(c fixture.Cache, name string) *Scheduler {
	config := Config{Queue: queue.DefaultConfig(), Cache: c.Cache, Clock: clock.RealClock{}, WallClock: clock.RealClock{}, Log: logr.Discard()}
	config.Queue.GPUs = []corev1.ResourceName{fixture.GPU}
	s, _ := New(config, &scene{})
	o := s.Observe(fixture.Key(name), nil)
	want := &lifecycle.Want{Spec: o.Members[0].Spec, Since: time.Now()}
	for rank, m := range o.Members {
		want.Assignments = append(want.Assignments, place.Assignment{Rank: rank, Demand: m.Demand, Pod: m.UID})
	}
	s.Update(o, lifecycle.Usage{Run: fixture.Run, Want: want}, volumes.Needs{})
	return s
}
