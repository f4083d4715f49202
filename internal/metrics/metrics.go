// Package metrics declares what Muster exports to Prometheus. No label takes a
// user's text but the names of teams, whose number is bounded.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

var factory = promauto.With(ctrlmetrics.Registry)

// The metrics of the controller and the scheduler.
var (
	Gangs = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "muster_gangs", Help: "Gangs by phase. Only the leader counts them.",
	}, []string{"phase"})
	Transitions = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_transitions_total", Help: "Changes of a gang's phase or reason, by what they changed to.",
	}, []string{"phase", "reason"})
	GangWait = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "muster_gang_wait_seconds", Help: "Time from a gang's first pod to its first Bindings.",
		Buckets: prometheus.ExponentialBuckets(0.05, 4, 12),
	})
	OldestWait = factory.NewGauge(prometheus.GaugeOpts{
		Name: "muster_queue_oldest_wait_seconds", Help: "Age of the oldest gang in the queue.",
	})
	PassDuration = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "muster_queue_pass_duration_seconds", Help: "Time of one pass over the queue.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 3, 10),
	})
	Plans = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_plans_total", Help: "Plans by how they ended.",
	}, []string{"result"})
	ReservedPods = factory.NewGauge(prometheus.GaugeOpts{
		Name: "muster_reserved_pods", Help: "Pods' worth of room that is planned or kept, and not yet taken.",
	})
)

// The metrics of the extender.
var (
	Bindings = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_bindings_total", Help: "Attempts to write a Binding, by result.",
	}, []string{"result"})
	ExtenderRequests = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_extender_requests_total", Help: "Calls from kube-scheduler, by verb and HTTP status.",
	}, []string{"verb", "code"})
	ExtenderDuration = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "muster_extender_request_duration_seconds", Help: "Time of a call from kube-scheduler. For bind it includes the wait at the barrier.",
		Buckets: []float64{0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.005, 0.02, 0.1, 0.5, 2, 10, 60},
	}, []string{"verb"})
)

// The metrics of the process.
var (
	Leader = factory.NewGauge(prometheus.GaugeOpts{
		Name: "muster_leader", Help: "1 on the replica that plans and binds.",
	})
	BuildInfo = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "muster_build_info", Help: "Always 1.",
	}, []string{"version"})
)

// WatchCertificate is called once.
func WatchCertificate(expiry func() time.Time) {
	opts := prometheus.GaugeOpts{Name: "muster_certificate_expiry_timestamp_seconds", Help: "When the serving certificate expires."}
	factory.NewGaugeFunc(opts, func() float64 { return float64(expiry().Unix()) })
}

func init() {
	// controller-runtime adds these only for a program that uses its controllers.
	ctrlmetrics.Registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	// A counter that appears only with its first increment hides that increment from rate().
	for _, result := range []string{"bound", "withdrawn", "host_taken", "refused", "timed_out"} {
		Plans.WithLabelValues(result)
	}
	for _, result := range []string{"bound", "retried", "failed"} {
		Bindings.WithLabelValues(result)
	}
}
