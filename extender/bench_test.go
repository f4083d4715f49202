package extender

import (
	"bytes"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"k8s.io/utils/clock"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/scheduler"
	"github.com/muster/muster/internal/volumes"
	"github.com/muster/muster/test/fixture"
)

const (
	clusterSize = 5000
	// sampleSize is how many nodes kube-scheduler offers in a cluster of that size.
	sampleSize = 500
	gangSize   = 1024
)

type deaf struct{ scheduler.Evictor }

func (deaf) GangChanged(gang.Key) {}

// BenchmarkFilter times the whole handler, from the request's bytes to the reply's, while a large gang has a plan.
// Each call offers another sample, so a member mostly has to change its node, and some nodes are refused to another pod with GPUs.
func BenchmarkFilter(b *testing.B) {
	for name, pod := range map[string]*corev1.Pod{"member": fixture.Gang("g", gangSize)[0], "other": fixture.Pod("other", 0, ""), "other-with-gpus": fixture.Pod("other", 8, "")} {
		b.Run(name, func(b *testing.B) {
			s := planned(b)
			handler := (&Extender{Scheduler: func() *scheduler.Scheduler { return s }}).Handler()
			var bodies [][]byte
			for first := range clusterSize / sampleSize {
				var sample []string
				for i := first; i < clusterSize; i += clusterSize / sampleSize {
					sample = append(sample, fmt.Sprint("n", i))
				}
				body, err := json.Marshal(extenderv1.ExtenderArgs{Pod: pod, NodeNames: &sample})
				if err != nil {
					b.Fatal(err)
				}
				bodies = append(bodies, body)
			}
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				reply := post(handler, "filter", bodies[len(took)%len(bodies)])
				took = append(took, time.Since(start))
				if !bytes.Contains(reply.Body.Bytes(), []byte(`"NodeNames":["n`)) {
					b.Fatal(reply.Body)
				}
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs")
		})
	}
}

// planned is a scheduler that has given a large gang its plan.
func planned(b *testing.B) *scheduler.Scheduler {
	cached, pods := fixture.New(clusterSize), fixture.Gang("g", gangSize)
	cached.Set(pods...)
	config := scheduler.Config{Queue: queue.DefaultConfig(), BarrierTimeout: time.Hour, Cache: cached.Cache, Clock: clock.RealClock{}, WallClock: clock.RealClock{}}
	config.Queue.GPUs = []corev1.ResourceName{fixture.GPU}
	s, _ := scheduler.New(config, deaf{})
	b.Cleanup(s.Close)
	o := s.Observe(fixture.Key("g"), nil)
	want := &lifecycle.Want{Spec: o.Members[0].Spec, Assignments: fixture.Assign(pods), Since: time.Now()}
	s.Update(o, lifecycle.Usage{Want: want}, volumes.Needs{})
	go s.Run(b.Context())
	for s.Stats().Starting == 0 {
		runtime.Gosched()
	}
	return s
}
