package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync/atomic"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

// retirement is how long a CA is still trusted after it has left its file.
// Kubelets refresh Secret volumes each at its own moment, so for some minutes
// after a change the scheduler and the replicas hold certificates of both CAs.
const retirement = time.Hour

// authority is the set of CAs in one file, and those lately removed from it.
type authority struct {
	file string
	pool atomic.Pointer[x509.CertPool]

	// Guarded by Store.reloading. current is the last good contents of the file, and lastSeen is by a CA's DER.
	current  []*x509.Certificate
	lastSeen map[string]time.Time
}

func (a *authority) reload(now time.Time) error {
	// Those that are leaving the file retire from now on, however long ago it was last read.
	for _, ca := range a.current {
		a.lastSeen[string(ca.Raw)] = now
	}
	current, err := readCertificates(a.file)
	if err == nil {
		a.current = current
	}
	maps.DeleteFunc(a.lastSeen, func(_ string, seen time.Time) bool { return now.Sub(seen) >= retirement })
	pool := x509.NewCertPool()
	for _, ca := range a.current {
		pool.AddCert(ca)
	}
	for der := range a.lastSeen {
		ca, _ := x509.ParseCertificate([]byte(der)) // It has been parsed before.
		pool.AddCert(ca)
	}
	a.pool.Store(pool)
	return err
}

// verify checks a chain as a peer presented it, leaf first.
func (a *authority) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage, now time.Time) error {
	intermediates := x509.NewCertPool()
	for _, c := range chain[1:] {
		intermediates.AddCert(c)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{
		Roots:         a.pool.Load(),
		Intermediates: intermediates,
		KeyUsages:     []x509.ExtKeyUsage{usage},
		CurrentTime:   now,
	})
	return err
}

// readCertificates refuses a file whose last certificate is incomplete.
func readCertificates(file string) ([]*x509.Certificate, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	certs, err := certutil.ParseCertsPEM(data)
	if err == nil && bytes.Count(data, []byte("-----BEGIN CERTIFICATE")) != len(certs) {
		err = errors.New("a certificate is cut off or damaged")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return certs, nil
}
