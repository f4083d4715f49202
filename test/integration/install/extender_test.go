package install

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/certs"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/faults"
	"github.com/muster/muster/test/testcerts"
)

// post makes a new connection, and takes any status but 200 as an error.
func post(ctx context.Context, config *tls.Config, url string, body []byte) ([]byte, error) {
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	return send(config, request)
}

func send(config *tls.Config, request *http.Request) ([]byte, error) {
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", response.Status, reply)
	}
	return reply, err
}

func presenting(config *tls.Config, pair testcerts.Pair) *tls.Config {
	config = config.Clone()
	config.Certificates = []tls.Certificate{must(tls.X509KeyPair(pair.Cert, pair.Key))}
	return config
}

// The call is the scheduler's own, for a gang of one: only the certificate stands between it and a Binding.
func TestBindNeedsTheSchedulersCertificate(t *testing.T) {
	s := clustertest.Parallel(t)
	s.AddNodes(s.Node("n").Node())
	hold := s.Hold(faults.Bind, "solo")
	s.CreatePods(s.Gang("solo").Pods(1)...)
	call := s.WaitHeld(hold, 1)[0]

	anonymous := &tls.Config{RootCAs: s.Muster.ClientTLS.RootCAs}
	ofTheCluster := must(s.User(certs.SchedulerName))
	for _, replica := range s.Muster.Replicas {
		for who, config := range map[string]*tls.Config{
			"no certificate":       anonymous,
			"an unknown CA":        presenting(anonymous, must(must(testcerts.NewCA()).Issue(certs.SchedulerName))),
			"the cluster's own CA": presenting(anonymous, testcerts.Pair{Cert: ofTheCluster.CertData, Key: ofTheCluster.KeyData}),
		} {
			if reply, err := post(t.Context(), config, replica.ExtenderURL+"/v1/bind", call.Body); err == nil {
				t.Errorf("%s was answered: %s", who, reply)
			}
		}
		if _, err := post(t.Context(), anonymous, replica.WebhookURL+"/v1/bind", call.Body); err == nil || !strings.Contains(err.Error(), "404") {
			t.Errorf("bind on the webhook's port: %v", err)
		}
	}
	s.Must(s.NoneBound("solo")())

	_, err := post(t.Context(), s.Muster.ClientTLS, s.Muster.Replicas[0].ExtenderURL+"/v1/bind", call.Body)
	s.Must(err)
	s.WaitRunning("solo", 1)
}

func TestBindIsRefusedUnlessPlanned(t *testing.T) {
	s := clustertest.Parallel(t)
	s.AddNodes(s.Node("n").Node())
	foreign := s.AddNodes(s.Node("cordoned").Edit(func(n *corev1.Node) { n.Spec.Unschedulable = true }).Node())[0]
	hold := s.Hold(faults.Bind, "solo")
	planned, waiting := s.Gang("solo").Pods(1)[0], s.Gang("half").Pods(2)[0]
	other := s.Pod("other").Select("no", "node").Pod()
	s.CreatePods(planned, waiting, other)
	call := s.WaitHeld(hold, 1)[0]
	namesake := planned.DeepCopy()
	namesake.UID = other.UID

	for _, tc := range []struct {
		what string
		pod  *corev1.Pod
		node string
	}{
		{"a pod in no gang", other, call.Nodes[0]},
		{"a member without a plan", waiting, call.Nodes[0]},
		{"a planned name with another pod's UID", namesake, call.Nodes[0]},
		{"a planned member on another node", planned, foreign},
	} {
		for _, replica := range s.Muster.Replicas {
			reply, err := post(t.Context(), s.Muster.ClientTLS, replica.ExtenderURL+"/v1/bind", must(json.Marshal(
				extenderv1.ExtenderBindingArgs{PodNamespace: s.Namespace, PodName: tc.pod.Name, PodUID: tc.pod.UID, Node: tc.node})))
			s.Must(err)
			var result extenderv1.ExtenderBindingResult
			if s.Must(json.Unmarshal(reply, &result)); result.Error == "" {
				t.Errorf("%s was not refused", tc.what)
			}
		}
	}
	if sent := s.Muster.API.Exchanges(faults.Request{Namespace: s.Namespace, Resource: "pods/binding"}); len(sent) > 0 {
		t.Errorf("Muster sent Bindings: %v", sent)
	}
	hold.Release()
	s.WaitRunning("solo", 1)
}
