package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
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

	// Guarded by Store.reloading.
	pem  []byte
	seen []sighting
}

type sighting struct {
	ca   *x509.Certificate
	gone time.Time // zero while it is in the file
}

func (a *authority) reload(now time.Time) error {
	changed, err := a.read(now)
	before := len(a.seen)
	a.seen = slices.DeleteFunc(a.seen, func(s sighting) bool {
		return !s.gone.IsZero() && now.Sub(s.gone) >= retirement
	})
	if changed || len(a.seen) != before {
		pool := x509.NewCertPool()
		for _, s := range a.seen {
			pool.AddCert(s.ca)
		}
		a.pool.Store(pool)
	}
	return err
}

func (a *authority) read(now time.Time) (changed bool, err error) {
	data, err := os.ReadFile(a.file)
	if err != nil {
		return false, fmt.Errorf("reading the CA: %w", err)
	}
	if a.pem != nil && bytes.Equal(data, a.pem) {
		return false, nil
	}
	current, err := parseCertificates(data)
	if err != nil {
		return false, fmt.Errorf("%s: %w", a.file, err)
	}
	var seen []sighting
	for _, ca := range current {
		seen = append(seen, sighting{ca: ca})
	}
	for _, s := range a.seen {
		if slices.ContainsFunc(current, s.ca.Equal) {
			continue
		}
		if s.gone.IsZero() {
			s.gone = now
		}
		seen = append(seen, s)
	}
	a.pem, a.seen = data, seen
	return true, nil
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

// parseCertificates refuses a file whose last certificate is incomplete.
func parseCertificates(data []byte) ([]*x509.Certificate, error) {
	certs, err := certutil.ParseCertsPEM(data)
	if err != nil {
		return nil, err
	}
	if bytes.Count(data, []byte("-----BEGIN CERTIFICATE")) != len(certs) {
		return nil, errors.New("a certificate is cut off or damaged")
	}
	return certs, nil
}
