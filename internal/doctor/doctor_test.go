package doctor

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/muster/muster/internal/inspect/screen"
	"github.com/muster/muster/test/testcerts"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect(t *testing.T, got Finding, verdict Verdict, words string) {
	t.Helper()
	if got.Verdict != verdict || !strings.Contains(got.Detail+" "+got.Remedy, words) || (got.Remedy == "") != (verdict == OK) {
		t.Errorf("got %+v, want %s with %q, and a remedy unless all is well", got, verdict, words)
	}
}

func TestServingCertificate(t *testing.T) {
	const host = "muster.muster-system.svc"
	ca := must(testcerts.NewCA())
	good := must(ca.Issue("muster", host)).Cert
	leaf := must(cert.ParseCertsPEM(good))[0]
	for name, c := range map[string]struct {
		chain   []byte
		at      time.Time
		verdict Verdict
		words   string
	}{
		"fresh":            {good, time.Now(), OK, "is valid for"},
		"overdue":          {good, leaf.NotAfter.Add(-time.Minute), Warning, "expires in 60s"},
		"expired":          {good, leaf.NotAfter.Add(time.Minute), Fault, "expired 60s ago"},
		"not valid yet":    {good, leaf.NotBefore.Add(-time.Hour), Fault, "clocks"},
		"for another name": {must(ca.Issue("muster", "muster.default.svc")).Cert, time.Now(), Fault, "not " + host},
		"from another CA":  {must(must(testcerts.NewCA()).Issue("muster", host)).Cert, time.Now(), Fault, "unknown authority"},
		"empty":            {nil, time.Now(), Fault, "no certificate in tls.crt"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, judgeServing(c.chain, must(cert.ParseCertsPEM(ca.PEM())), host, c.at, "Renew it."), c.verdict, c.words)
		})
	}
}

func TestWhatTheProbePodShows(t *testing.T) {
	const call = `Post "https://muster.muster-system.svc:9444/v1/filter": `
	for name, c := range map[string]struct {
		node, message string
		verdict       Verdict
		words         string
	}{
		"Muster refused it":     {"", "the pod is not in a plan of Muster's", OK, "mutual TLS"},
		"nobody took it":        {"", "", Fault, "no scheduler named"},
		"it was bound":          {"gpu-1", "", Fault, "scheduler-config --merge"},
		"Muster is not trusted": {"", call + "tls: failed to verify certificate: x509: certificate signed by unknown authority", Fault, "client certificate"},
		"the caller is not":     {"", call + "remote error: tls: bad certificate", Fault, "client certificate"},
		"Muster is not there":   {"", call + "dial tcp: lookup muster.muster-system.svc: no such host", Fault, "urlPrefix"},
		"Muster has no leader":  {"", "failed filter with extender at URL https://muster:9444/v1/filter, code 503", Fault, "logs deployment/muster"},
		"a follower answered":   {"", "this replica of Muster does not lead", Fault, "logs deployment/muster"},
		"there are no nodes":    {"", "no nodes available to schedule pods", Warning, "no node to ask"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: c.node}}
			if c.message != "" {
				pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: c.message}}
			}
			expect(t, (&exam{home: defaultNamespace, schedulerName: "muster"}).judgeProbe(pod), c.verdict, c.words)
		})
	}
}

func TestEachBrokenLinkOfTheWebhookCallHasItsRemedy(t *testing.T) {
	const ours = `failed calling webhook "pods.muster.dev": `
	for message, want := range map[string]string{
		ours + "x509: certificate has expired":                            "caBundle",
		ours + `no endpoints available for service "muster"`:              "No replica is serving",
		ours + `service "muster" not found`:                               "muster manifests",
		ours + "context deadline exceeded":                                "NetworkPolicies",
		`failed calling webhook "sidecar.example.com": x509: has expired`: "not Muster's",
	} {
		if got := new(exam).mendCall(message); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want a word of %q", message, got, want)
		}
	}
}

func TestReport(t *testing.T) {
	reached := Finding{Check: "API server", Verdict: OK, Detail: "Kubernetes v1.37.2"}
	for name, c := range map[string]struct {
		finding   Finding
		want, err string
	}{
		"a warning is no failure": {
			finding: Finding{Check: "Replicas", Verdict: Warning, Detail: "1 of 2 ready", Remedy: "Look."},
			want:    "warning    Replicas      1 of 2 ready\n                         → Look.\n",
		},
		"a fault is, and the cluster's text stays text": {
			finding: Finding{Check: "Webhook", Verdict: Fault, Detail: "no\x1b[2J\nreply"},
			want:    "fault      Webhook       no [2J reply\n", err: "1 of 2 checks found a fault",
		},
		"to have checked nothing is no success": {
			finding: Finding{Check: "Webhook", Verdict: Unchecked, Detail: "you may not"},
			want:    "unchecked  Webhook       you may not\n", err: "nothing of Muster's could be checked with your rights",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			failure := ""
			if err := Report(screen.New(&out), slices.Values([]Finding{reached, c.finding})); err != nil {
				failure = err.Error()
			}
			if diff := cmp.Diff("ok         API server    Kubernetes v1.37.2\n"+c.want+c.err, out.String()+failure); diff != "" {
				t.Error(diff)
			}
		})
	}
}
