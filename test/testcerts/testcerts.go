// Package testcerts issues the certificates that cert-manager would, for tests and local clusters.
package testcerts

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/muster/muster/certs"
)

// The scheduler's pair, which is written beside Muster's own files.
const (
	ClientCertFile = "client.crt"
	ClientKeyFile  = "client.key"
)

// Lifetime is how long an issued certificate is valid.
const Lifetime = 365 * 24 * time.Hour

// SelfSigned writes a new CA, a serving pair for hosts (names or IP addresses;
// loopback if there are none) and the scheduler's pair into dir.
func SelfSigned(dir string, hosts ...string) error {
	ca, err := NewCA()
	if err != nil {
		return err
	}
	return ca.WriteDir(dir, hosts...)
}

// CA issues certificates for local use. Its key is never written anywhere.
type CA struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// Pair is a certificate and its key, in PEM.
type Pair struct{ Cert, Key []byte }

// NewCA makes a self-signed CA.
func NewCA() (*CA, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making a CA key: %w", err)
	}
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "muster-ca", NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return nil, fmt.Errorf("making a CA: %w", err)
	}
	return &CA{cert: cert, key: key}, nil
}

// PEM is the CA's certificate.
func (ca *CA) PEM() []byte { return encodeCertificate(ca.cert.Raw) }

// Issue makes a client certificate that can also serve as hosts, if any are given.
func (ca *CA) Issue(commonName string, hosts ...string) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(Lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if len(hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, fmt.Errorf("making a key for %q: %w", commonName, err)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	if err != nil {
		return Pair{}, fmt.Errorf("issuing a certificate for %q: %w", commonName, err)
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{Cert: encodeCertificate(der), Key: keyPEM}, err
}

// WriteDir is SelfSigned with this CA. A second call renews both pairs.
func (ca *CA) WriteDir(dir string, hosts ...string) error {
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	serving, err := ca.Issue("muster", hosts...)
	if err != nil {
		return err
	}
	client, err := ca.Issue(certs.SchedulerName)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(
		replace(filepath.Join(dir, certs.CAFile), ca.PEM()),
		replace(filepath.Join(dir, certs.KeyFile), serving.Key),
		replace(filepath.Join(dir, certs.CertFile), serving.Cert),
		replace(filepath.Join(dir, ClientKeyFile), client.Key),
		replace(filepath.Join(dir, ClientCertFile), client.Cert),
	)
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})
}

// replace never lets a reader see part of a file.
func replace(path string, data []byte) error {
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
