package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
)

// ExtenderConfig serves only the scheduler, known by the common name of its
// certificate, and other replicas. Any other certificate ends the handshake,
// also one from the right CA: that may be an issuer which the cluster shares.
func (s *Store) ExtenderConfig(schedulerName string) *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: s.GetCertificate,
		// ClientCAs cannot change on a live listener, so VerifyConnection checks
		// the chain. It runs for resumed sessions too.
		ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: s.verifier(func(chain []*x509.Certificate) error {
			switch leaf := chain[0]; {
			case s.isReplica(leaf):
				return s.replicas.verify(chain, x509.ExtKeyUsageClientAuth, s.clock.Now())
			case schedulerName != "" && leaf.Subject.CommonName == schedulerName:
				return s.scheduler.verify(chain, x509.ExtKeyUsageClientAuth, s.clock.Now())
			default:
				return fmt.Errorf("the client %q is neither the scheduler %q nor a replica", leaf.Subject.CommonName, schedulerName)
			}
		}),
	}
}

// PeerConfig is for a follower that calls the leader. It dials a pod's IP,
// which no certificate names, and expects the name that it serves itself.
func (s *Store) PeerConfig() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return s.pair.Load(), nil
		},
		InsecureSkipVerify: true, // VerifyConnection checks both chain and name, against CAs that can change.
		VerifyConnection: s.verifier(func(chain []*x509.Certificate) error {
			if !s.isReplica(chain[0]) {
				return fmt.Errorf("the server %q is no replica", chain[0].Subject.CommonName)
			}
			return s.replicas.verify(chain, x509.ExtKeyUsageServerAuth, s.clock.Now())
		}),
	}
}

// verifier reads the files again before it refuses a peer, which may have
// picked up a new CA within the last reloadPeriod.
func (s *Store) verifier(check func([]*x509.Certificate) error) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return errors.New("the peer has no certificate")
		}
		if check(state.PeerCertificates) == nil {
			return nil
		}
		_ = s.reload() // Start reports bad files.
		return check(state.PeerCertificates)
	}
}

// isReplica reports whether leaf names what this replica's own certificate
// names first. A wildcard that merely covers that name does not count.
func (s *Store) isReplica(leaf *x509.Certificate) bool {
	switch own := s.pair.Load().Leaf; {
	case len(own.DNSNames) > 0:
		return slices.Contains(leaf.DNSNames, own.DNSNames[0])
	case len(own.IPAddresses) > 0:
		return slices.ContainsFunc(leaf.IPAddresses, own.IPAddresses[0].Equal)
	default:
		return false
	}
}
