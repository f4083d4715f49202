package webhook_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	crwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/muster/muster/webhook"
)

func newHandler() http.Handler {
	log.SetLogger(logr.Discard())
	server := crwebhook.NewServer(crwebhook.Options{})
	webhook.Register(server, webhook.DefaultOptions())
	return server.WebhookMux()
}

// review wraps an object whose kind is given as group/Kind.
func review(operation, kind string, object []byte) []byte {
	group, kind, _ := strings.Cut(kind, "/")
	return fmt.Appendf(nil, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"u","namespace":"ns","dryRun":true,`+
		`"operation":%q,"kind":{"group":%q,"version":"v1","kind":%q},"object":%s}}`, operation, group, kind, object)
}

func post(handler http.Handler, path string, body io.Reader) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodPost, path, body), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	handler.ServeHTTP(reply, request)
	return reply
}

func counted(t *testing.T, path, result string) float64 {
	t.Helper()
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if labels := metric.GetLabel(); family.GetName() == "muster_admissions_total" && labels[0].GetValue() == result && "/"+labels[1].GetValue() == path {
				return metric.GetCounter().GetValue()
			}
		}
	}
	t.Fatalf("no series for %s and %s", path, result)
	return 0
}

func TestRoutes(t *testing.T) {
	handler := newHandler()
	for name, c := range map[string]struct {
		path    string
		body    []byte
		result  string
		patched bool
	}{
		"a member":             {"/mutate-pod", review("CREATE", "/Pod", merged(t, basePod)), "allowed", true},
		"a wrong member":       {"/mutate-pod", review("CREATE", "/Pod", merged(t, basePod, `spec: {nodeName: a}`)), "denied", false},
		"an update of a pod":   {"/mutate-pod", review("UPDATE", "/Pod", merged(t, basePod)), "allowed", false},
		"a deadlock":           {"/validate-workload", review("CREATE", "apps/StatefulSet", merged(t, statefulSet, ordered)), "denied", false},
		"deleting a workload":  {"/validate-workload", review("DELETE", "apps/StatefulSet", []byte("null")), "allowed", false},
		"a kind that is other": {"/validate-workload", review("UPDATE", "autoscaling/Scale", []byte("{}")), "allowed", false},
	} {
		before := counted(t, c.path, c.result)
		var answer admissionv1.AdmissionReview
		if reply := post(handler, c.path, bytes.NewReader(c.body)); json.Unmarshal(reply.Body.Bytes(), &answer) != nil || reply.Code != http.StatusOK {
			t.Fatalf("%s: %d %s", name, reply.Code, reply.Body)
		}
		got := answer.Response
		equal(t, name+": kind, uid, allowed, patched", fmt.Sprintln(answer.Kind, got.UID, got.Allowed, got.PatchType != nil), fmt.Sprintln("AdmissionReview u", c.result == "allowed", c.patched))
		equal(t, name+": counted", counted(t, c.path, c.result)-before, 1)
	}
}

func TestMalformedRequests(t *testing.T) {
	handler := newHandler()
	huge := bytes.Repeat([]byte(" "), webhook.MaxRequestBytes+1)
	for path, kind := range map[string]string{"/mutate-pod": "/Pod", "/validate-workload": "batch/Job"} {
		for name, c := range map[string]struct {
			body io.Reader
			want int
		}{
			"no body":               {nil, 400},
			"cut short":             {bytes.NewReader(review("CREATE", kind, []byte("{"))), 400},
			"no review":             {strings.NewReader(`{"request":{}}`), 400},
			"no request":            {strings.NewReader(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}`), 400},
			"no object":             {bytes.NewReader(review("CREATE", kind, []byte("null"))), 400},
			"a wrong type":          {bytes.NewReader(review("CREATE", kind, []byte(`{"spec":4}`))), 400},
			"nested without end":    {strings.NewReader(strings.Repeat("[", 1<<20)), 400},
			"too long":              {bytes.NewReader(huge), 413},
			"too long, unannounced": {io.MultiReader(bytes.NewReader(huge)), 413},
		} {
			before := counted(t, path, "error")
			equal(t, path+", "+name, post(handler, path, c.body).Code, c.want)
			equal(t, path+", "+name+": counted", counted(t, path, "error")-before, 1)
		}
		for method, want := range map[string]int{http.MethodGet: 405, http.MethodPost: 415} {
			reply := httptest.NewRecorder()
			handler.ServeHTTP(reply, httptest.NewRequest(method, path, nil))
			equal(t, method+" without a content type", reply.Code, want)
		}
	}
}

// FuzzRoutes sends each body to every route that needs no cluster. A panic is recovered as status 500.
func FuzzRoutes(f *testing.F) {
	f.Add(review("CREATE", "/Pod", merged(f, basePod)))
	f.Add(review("CREATE", "batch/Job", merged(f, job, key("roles", "worker=4"), key("framework", "paddle"), podSpec(`hostNetwork: true`))))
	f.Add(review("CREATE", "batch/CronJob", merged(f, cronJob)))
	f.Add(review("CREATE", "apps/StatefulSet", merged(f, statefulSet, `spec: {ordinals: {start: 3}}`, key("address", "dns"))))
	f.Add(review("CREATE", "apps/Deployment", merged(f, deployment, steps("10%", "1"))))
	f.Add(review("UPDATE", "apps/Deployment", fmt.Appendf(nil, `%s,"oldObject":%s`, merged(f, deployment, replicas(1)), merged(f, deployment))))
	handler := newHandler()
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, path := range []string{webhook.PathMutatePod, webhook.PathMutateSweep, webhook.PathRoutePod, webhook.PathValidateTeams, webhook.PathValidateWorkload} {
			if reply := post(handler, path, bytes.NewReader(body)); reply.Code != http.StatusOK && reply.Code/100 != 4 {
				t.Fatalf("%s: %d %s", path, reply.Code, reply.Body)
			}
		}
	})
}

// FuzzMutatePod wants of every pod that is admitted a patch that applies, and none the second time.
func FuzzMutatePod(f *testing.F) {
	f.Add(merged(f, basePod))
	f.Add(merged(f, basePod, unnamed, `{metadata: {annotations: {muster.dev/framework: mpi, muster.dev/address: dns}}, spec: {hostNetwork: true}}`))
	f.Add(merged(f, basePod, `spec: {containers: [{name: a, env: [{name: RANK, value: $(X)}, {name: MASTER_PORT, value: "1"}]}, {name: b, resources: {}}]}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		// The API server sends what it encoded itself, so no key comes twice.
		var pod corev1.Pod
		if json.Unmarshal(input, &pod) != nil {
			return
		}
		raw, _ := json.Marshal(pod)
		if verdict, err := webhook.DefaultOptions().MutatePod("ns", raw); err == nil && verdict.Refusal == nil {
			mutatedJSON(t, raw)
		}
	})
}

// BenchmarkMutatePod times the whole handler, from the request's bytes to the reply's.
func BenchmarkMutatePod(b *testing.B) {
	const trainer = `
metadata:
  generateName: llama-3-
  labels: {muster.dev/gang: auto, batch.kubernetes.io/job-name: llama, batch.kubernetes.io/controller-uid: 0d6f3a52-5c1e-4b7a-9d53-0c8e6f1b2a44}
  annotations: {batch.kubernetes.io/job-completion-index: "3", muster.dev/size: "1024"}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: llama, uid: 0d6f3a52-5c1e-4b7a-9d53-0c8e6f1b2a44, controller: true}]
spec:
  containers:
  - name: main
    command: [torchrun, train.py]
    env: [{name: NCCL_DEBUG, value: WARN}, {name: JOB_COMPLETION_INDEX, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
    resources: {limits: {nvidia.com/gpu: 8}, requests: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8}}
    volumeMounts: [{name: shm, mountPath: /dev/shm}]
  volumes: [{name: shm, emptyDir: {medium: Memory}}]`
	handler := newHandler()
	for name, layer := range map[string]string{"pytorch": "", "paddle-20-ports": `{metadata: {annotations: {muster.dev/framework: paddle}}, spec: {hostNetwork: true}}`} {
		b.Run(name, func(b *testing.B) {
			body := review("CREATE", "/Pod", merged(b, basePod, trainer, layer))
			var took []time.Duration
			b.ReportAllocs()
			for b.Loop() {
				start := time.Now()
				reply := post(handler, webhook.PathMutatePod, bytes.NewReader(body))
				took = append(took, time.Since(start))
				if !bytes.Contains(reply.Body.Bytes(), []byte(`"patchType"`)) {
					b.Fatal(reply.Body)
				}
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs")
		})
	}
}
