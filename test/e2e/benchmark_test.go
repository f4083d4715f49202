//go:build e2e

package e2e

import (
	"testing"
	"time"
)

// BenchmarkFirstAllReduce measures, for a PyTorch Job with one pod on each node,
// the time from kubectl apply until every rank has finished an all-reduce.
// s-to-start is the part until the last container runs; the rest is PyTorch's.
func BenchmarkFirstAllReduce(b *testing.B) {
	install(b, bundledScheduler)
	for _, mode := range []struct {
		name    string
		options []option
	}{
		{"pod-ip", nil},
		{"node-ip", []option{hostNetwork}},
		{"dns", nil},
	} {
		b.Run(mode.name, func(b *testing.B) {
			var start, reduce float64
			for b.Loop() {
				t := newScenario(b).trainer("train", append(mode.options, key("address", mode.name))...)
				applied := float64(time.Now().UnixMicro()) / 1e6
				t.start().awaitTrained(2)
				start += t.last("started") - applied
				reduce += t.last("reduced") - applied
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(start/float64(b.N), "s-to-start")
			b.ReportMetric(reduce/float64(b.N), "s-to-all-reduce")
		})
	}
}

// last is when the slowest rank reported an event. The pods read the same clock as the test.
func (t *trainer) last(event string) (seconds float64) {
	for _, r := range t.reports(event) {
		seconds = max(seconds, r.Time)
	}
	return seconds
}
