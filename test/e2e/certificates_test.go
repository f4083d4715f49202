//go:build e2e

package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/manifests"
	"github.com/muster/muster/test/e2e/rig"
)

// That no replica restarted for it is checked along with the install.
func certificatesRenew(s *scenario) {
	serving, client := s.renew("muster", "muster-tls"), s.renew("muster-scheduler", "muster-scheduler-tls")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.secret("muster-scheduler-tls").Data["ca.crt"])
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: 30 * time.Second},
		Config:    &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{client}, ServerName: "muster." + manifests.DefaultNamespace + ".svc"},
	}

	for _, replica := range s.replicas("muster") {
		for _, port := range []string{"9443", "9444"} {
			s.await(replica.Name+" to serve the new certificate on "+port, func() error {
				// Neither of these may fail at any moment of the change.
				s.must(admit())
				conn, err := dialer.DialContext(s.Context(), "tcp", net.JoinHostPort(replica.Status.PodIP, port))
				s.must(err)
				defer conn.Close()
				if got := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]; !got.Equal(serving.Leaf) {
					return fmt.Errorf("it serves %x, not %x", got.SerialNumber, serving.Leaf.SerialNumber)
				}
				return nil
			})
		}
	}

	s.trainer("after", shell("true")).start().awaitSuccess("after", 0, "after")
}

const siteCA = `
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: site}
spec:
  {isCA: true, commonName: site, secretName: site, privateKey: {algorithm: ECDSA, rotationPolicy: Always}, issuerRef: {name: muster-self-signed}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: site}
spec: {ca: {secretName: site}}
`

// TestManagedCluster upgrades to the host network, other ports and an issuer of the site's, whose CA then gets a new key.
func TestManagedCluster(t *testing.T) {
	install(t, bundledScheduler)
	home := &scenario{t, manifests.DefaultNamespace}
	apply := cluster.Tool("kubectl", "apply", "--namespace", home.namespace, "--filename=-")
	apply.Stdin = strings.NewReader(siteCA)
	_, err := rig.Run(apply)
	home.must(err)
	install(t, managedCluster)
	for _, name := range []string{"muster", "muster-scheduler"} {
		home.kubectl("rollout", "status", "--timeout=3m", "deployment/"+name)
	}

	ca := home.renew("site", "site")
	home.await("a certificate from the new CA", func() error { return home.renew("muster", "muster-tls").Leaf.CheckSignatureFrom(ca.Leaf) })
	// No connection is left from before, and the scheduler still has the CA that it started with.
	home.kubectl("delete", "pods", "--selector=app.kubernetes.io/name=muster")
	home.awaitReplicas("muster", 2)
	home.await("the webhook to be trusted and reachable", admit)
	for _, pod := range home.replicas("muster") {
		if pod.Status.PodIP != pod.Status.HostIP {
			t.Errorf("%s is not on the host network", pod.Name)
		}
	}
	s := newScenario(t)
	s.trainer("after", shell("true")).start().awaitSuccess("after", 0, "after")
	checkPasses(s)
}

// renew asks cert-manager for a new certificate as cmctl renew does, and returns it.
func (s *scenario) renew(certificate, secret string) tls.Certificate {
	s.Helper()
	old := s.secret(secret).Data[corev1.TLSCertKey]
	s.kubectl("--namespace", manifests.DefaultNamespace, "patch", "certificate", certificate, "--subresource", "status", "--type", "json", "--patch",
		`[{"op": "add", "path": "/status/conditions/-", "value": {"type": "Issuing", "status": "True", "reason": "ManuallyTriggered"}}]`)

	var data map[string][]byte
	s.await("cert-manager to renew "+certificate, func() error {
		if data = s.secret(secret).Data; bytes.Equal(data[corev1.TLSCertKey], old) {
			return fmt.Errorf("the Secret %s is unchanged", secret)
		}
		return nil
	})
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	s.must(err)
	return pair
}
