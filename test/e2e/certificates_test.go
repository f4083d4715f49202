//go:build e2e

package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/manifests"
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
