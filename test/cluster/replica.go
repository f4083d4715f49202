package cluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/muster/muster/test/cluster/process"
)

type ports struct{ webhook, extender, metrics, health, pprof int }

// Replica is one process of muster serve. Nothing restarts it when it exits.
// It is put in service when Start or WaitReady has seen it ready.
type Replica struct {
	*process.Daemon
	// The URLs have no path.
	WebhookURL, ExtenderURL, MetricsURL, HealthURL, PprofURL string

	ready atomic.Pointer[process.Child]
}

func newReplica(program, logFile, host string, ports ports, flags, overrides []string) *Replica {
	at := func(port int) string { return process.Address(host, port) }
	r := &Replica{
		WebhookURL: "https://" + at(ports.webhook), ExtenderURL: "https://" + at(ports.extender),
		MetricsURL: "http://" + at(ports.metrics), HealthURL: "http://" + at(ports.health), PprofURL: "http://" + at(ports.pprof),
	}
	addresses := []string{
		"--webhook-bind-address=" + at(ports.webhook), "--extender-bind-address=" + at(ports.extender),
		"--metrics-bind-address=" + at(ports.metrics), "--health-probe-bind-address=" + at(ports.health),
		"--pprof-bind-address=" + at(ports.pprof), "--advertise-address=" + host,
	}
	r.Daemon = &process.Daemon{Path: program, Args: slices.Concat(flags, addresses, overrides), LogFile: logFile, Probe: r.probe}
	return r
}

func (r *Replica) probe(ctx context.Context) error {
	child := r.Child()
	err := process.HTTPProbe(http.DefaultClient, r.HealthURL+"/readyz")(ctx)
	if err == nil {
		r.ready.Store(child)
	}
	return err
}

// inService turns false as soon as the replica is told to end, as it does for a terminating pod.
func (r *Replica) inService() bool {
	child := r.Child()
	return child != nil && child == r.ready.Load() && !child.Exited()
}

// Metrics is one scrape. A histogram appears as its _count, _sum and _bucket series.
type Metrics model.Vector

// Metrics scrapes the replica.
func (r *Replica) Metrics(ctx context.Context) (Metrics, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.MetricsURL+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return nil, err
	}
	var metrics Metrics
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		if err != nil {
			return nil, err
		}
		metrics = append(metrics, samples...)
	}
	return metrics, nil
}

// Sum adds up the series of a metric that have the given labels: Sum("muster_gangs", "phase", "Running").
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for _, sample := range m {
		matches := string(sample.Metric[model.MetricNameLabel]) == name
		for pair := range slices.Chunk(labels, 2) {
			matches = matches && string(sample.Metric[model.LabelName(pair[0])]) == pair[1]
		}
		if matches {
			sum += float64(sample.Value)
		}
	}
	return sum
}
