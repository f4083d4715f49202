package install

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/certs"
	"github.com/muster/muster/test/cluster"
	"github.com/muster/muster/test/cluster/clustertest"
	"github.com/muster/muster/test/cluster/process"
	"github.com/muster/muster/test/testcerts"
)

// The CA is changed as docs/install.md says, and the certificates are then renewed, with no proxy
// between Muster and its callers. Those keep their connections, so the test makes handshakes too.
func TestCertificatesRotateUnderLoad(t *testing.T) {
	t.Parallel()
	s := clustertest.NewScope(t, clustertest.Start(t, cluster.Options{Replicas: 2, Direct: true}))
	s.AddNodes(s.Node("n").Nodes(8)...)
	roles(s)
	ca := must(testcerts.NewCA())
	both := slices.Concat(must(os.ReadFile(filepath.Join(s.Muster.CertDir, certs.CAFile))), ca.PEM())
	trustInWebhooks(s, both)
	s.Must(os.WriteFile(filepath.Join(s.Muster.CertDir, certs.CAFile), both, 0o600))
	s.Must(s.MusterScheduler.Restart(t.Context()))
	caller := s.Muster.ClientTLS.Clone()
	caller.RootCAs = x509.NewCertPool()
	caller.RootCAs.AppendCertsFromPEM(both)

	filter := must(json.Marshal(extenderv1.ExtenderArgs{Pod: s.Pod("other").Pod(), NodeNames: &[]string{s.NodeName("n-0")}}))
	rotate := func(ctx context.Context) error {
		for range 3 {
			if err := ca.WriteDir(s.Muster.CertDir, "127.0.0.1", "127.0.0.2"); err != nil {
				return err
			}
			issued := must(tls.LoadX509KeyPair(filepath.Join(s.Muster.CertDir, certs.CertFile), filepath.Join(s.Muster.CertDir, certs.KeyFile)))
			if err := process.Poll(ctx, clustertest.Patience, func(ctx context.Context) (stale error) {
				for _, replica := range s.Muster.Replicas {
					if _, err := post(ctx, caller, replica.ExtenderURL+"/v1/filter", filter); err != nil {
						return process.Fatal(err)
					}
					stale = errors.Join(stale, serves(replica.WebhookURL, caller, issued.Leaf), serves(replica.ExtenderURL, caller, issued.Leaf))
				}
				return stale
			}); err != nil {
				return err
			}
		}
		return nil
	}
	during(s, rotate, func(round int) {
		name := fmt.Sprint("gang", round)
		s.CreatePods(s.Gang(name).Pods(2)...)
		s.WaitRunning(name, 2)
	})

	for _, event := range s.Events("FailedScheduling") {
		if strings.Contains(event.Message, "tls:") {
			t.Errorf("the scheduler reported: %s", event.Message)
		}
	}
	for _, replica := range s.Muster.Replicas {
		if _, err := post(t.Context(), presenting(caller, must(ca.Issue("somebody"))), replica.ExtenderURL+"/v1/filter", filter); err == nil {
			t.Error("another client of the new CA was answered")
		}
	}
	// With the old CA gone from every caller, new connections prove the new certificates.
	trustInWebhooks(s, ca.PEM())
	s.Must(s.MusterScheduler.Restart(t.Context()))
	runGang(s, "after")
}

func serves(url string, config *tls.Config, want *x509.Certificate) error {
	conn, err := tls.Dial("tcp", strings.TrimPrefix(url, "https://"), config)
	if err != nil {
		return process.Fatal(err)
	}
	defer conn.Close()
	if !conn.ConnectionState().PeerCertificates[0].Equal(want) {
		return fmt.Errorf("%s serves an old certificate", url)
	}
	return nil
}

func trustInWebhooks(s *clustertest.Scope, bundle []byte) {
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "muster"}}
	s.Patch(mutating, func() {
		for i := range mutating.Webhooks {
			mutating.Webhooks[i].ClientConfig.CABundle = bundle
		}
	})
	for _, name := range []string{"muster", "muster-bindings"} {
		validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}}
		s.Patch(validating, func() {
			for i := range validating.Webhooks {
				validating.Webhooks[i].ClientConfig.CABundle = bundle
			}
		})
	}
}
