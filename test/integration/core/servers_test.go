package core

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
	ct "github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
)

func send(ctx context.Context, s *ct.Scope, method, url string, body []byte) (code int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// A server that refuses a large body unread can then say so before the connection breaks.
	request.Header.Set("Expect", "100-continue")
	client := s.Muster.HTTPClient()
	client.Transport.(*http.Transport).ExpectContinueTimeout = ct.Patience
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// call calls the extender as kube-scheduler does.
func call[Args, Result any](ctx context.Context, s *ct.Scope, verb string, args Args, result *Result) error {
	body, err := json.Marshal(args)
	if err != nil {
		return err
	}
	code, reply, err := send(ctx, s, http.MethodPost, s.Muster.Replicas[0].ExtenderURL+"/v1/"+verb, body)
	if err != nil {
		return err
	}
	if code != http.StatusOK {
		return fmt.Errorf("%s: status %d: %s", verb, code, reply)
	}
	return json.Unmarshal(reply, result)
}

func TestMalformedRequestsGetA4xx(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	replica := s.Muster.Replicas[0]
	bodies := map[string]string{
		"empty": "", "text": "hello", "cut short": `{"Pod": {"metadata":`, "null": "null", "a list": "[]", "an empty object": "{}",
		"wrong types": `{"Pod": 1, "PodName": [], "request": "x"}`, "not UTF-8": "\xff\xfe{}",
		"deeply nested": `{"Pod":` + strings.Repeat("[", 100_000),
		"oversized":     `{"Pod": {"metadata": {"name": "` + strings.Repeat("x", 9<<20) + `"}}}`,
	}
	for server, paths := range map[string][]string{
		replica.WebhookURL:  {"/mutate-pod", "/validate-workload"},
		replica.ExtenderURL: {"/v1/filter", "/v1/preempt", "/v1/bind"},
	} {
		expect4xx := func(what, method, path, body string) {
			if code, reply, err := send(t.Context(), s, method, server+path, []byte(body)); err != nil || code/100 != 4 {
				t.Errorf("%s %s, %s: got %d %.200s, %v", method, path, what, code, reply, err)
			}
		}
		expect4xx("no such route", http.MethodPost, "/nothing", "{}")
		for _, path := range paths {
			expect4xx("wrong method", http.MethodGet, path, "")
			for what, body := range bodies {
				expect4xx(what, http.MethodPost, path, body)
			}
		}
	}
	s.Must(s.Muster.Crashes())
	proveFree(s, 1)
}

func TestExtenderBindsOnlyWhatItPlanned(t *testing.T) {
	s := ct.Parallel(t).WithNodes(1)
	waiting, plain := s.Gang("train").Pods(2)[0], s.Pod("plain").GPUs(9).Pod()
	s.Create(waiting, plain)
	s.WaitPhase("train", gang.Assembling)
	for _, pod := range s.Pods() {
		var result extenderv1.ExtenderBindingResult
		s.Must(call(t.Context(), s, faults.Bind, extenderv1.ExtenderBindingArgs{PodNamespace: s.Namespace, PodName: pod.Name, PodUID: pod.UID, Node: s.Nodes[0]}, &result))
		if s.Refresh(pod); result.Error == "" || ct.Bound(pod) {
			t.Errorf("%s: the reply is %q, and the node %q", pod.Name, result.Error, nodeOf(pod))
		}
	}
}

func TestMetricsFollowAGang(t *testing.T) {
	s := alone(t, 2)
	scrape := func() cluster.Metrics {
		metrics, err := s.Muster.Replicas[0].Metrics(t.Context())
		s.Must(err)
		return metrics
	}
	before := scrape()
	s.CreatePods(s.Gang("train").GPUs(8).Pods(2)...)
	s.WaitRunning("train", 2)
	s.CreatePods(s.Gang("waits").GPUs(8).Pods(2)...)
	if s.Objects.Create(t.Context(), s.Gang("wrong").Set("sise", "1").Pods(1)[0]) == nil {
		t.Fatal("an unknown key was admitted")
	}
	for _, want := range []struct {
		name    string
		labels  []string
		atLeast float64
		counter bool
	}{
		{"muster_gangs", []string{"phase", "Running"}, 1, false},
		{"muster_gangs", []string{"phase", "Queued"}, 1, false},
		{"muster_leader", nil, 1, false},
		{"muster_build_info", nil, 1, false},
		{"muster_certificate_expiry_timestamp_seconds", nil, float64(s.Muster.Now().Unix()), false},
		{"muster_transitions_total", []string{"phase", "Running", "reason", "Started"}, 1, true},
		{"muster_gang_wait_seconds_count", nil, 1, true},
		{"muster_queue_pass_duration_seconds_count", nil, 1, true},
		{"muster_plans_total", []string{"result", "bound"}, 1, true},
		{"muster_bindings_total", []string{"result", "bound"}, 2, true},
		{"muster_extender_requests_total", []string{"verb", "bind", "code", "200"}, 2, true},
		{"muster_extender_request_duration_seconds_count", []string{"verb", "filter"}, 2, true},
		{"muster_admissions_total", []string{"result", "allowed"}, 4, true},
		{"muster_admissions_total", []string{"result", "denied"}, 1, true},
		{"muster_admission_duration_seconds_count", nil, 5, true},
	} {
		s.Eventually(func() error {
			got := scrape().Sum(want.name, want.labels...)
			if want.counter {
				got -= before.Sum(want.name, want.labels...)
			}
			if got < want.atLeast {
				return fmt.Errorf("%s%v is %v, want at least %v", want.name, want.labels, got, want.atLeast)
			}
			return nil
		})
	}
	for _, sample := range scrape() {
		// A namespace that is in no team is its own.
		delete(sample.Metric, "team")
		if series := sample.Metric.String(); strings.Contains(series, s.Namespace) || strings.Contains(series, "train") {
			t.Errorf("a user's name is in the series %s", series)
		}
	}
}
