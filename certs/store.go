// Package certs holds Muster's TLS material: it reloads certificates as they
// are renewed, and decides who may call the extender.
package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// The files of a certificate directory are the keys of a Secret that cert-manager writes.
const (
	CAFile   = "ca.crt"
	CertFile = "tls.crt"
	KeyFile  = "tls.key"
)

// SchedulerName is the common name that the scheduler's certificate has by default.
const SchedulerName = "muster-scheduler"

// reloadPeriod is how often the files are read. Reading four small files costs
// less than one handshake, and unlike a watch it cannot miss a swapped symlink.
const reloadPeriod = time.Second

// Store serves the last good contents of a certificate directory. Files that
// are missing, half written or at odds with each other leave it as it was.
type Store struct {
	dir       string
	clock     clock.PassiveClock
	pair      atomic.Pointer[tls.Certificate]
	replicas  *authority // signs the serving certificates
	scheduler *authority // signs the scheduler's

	reloading sync.Mutex
}

// Load reads tls.crt, tls.key and ca.crt in certDir. The scheduler's
// certificate is checked against clientCAFile, or against ca.crt if that is "".
// Where certDir has no ca.crt, clientCAFile stands in for it.
func Load(certDir, clientCAFile string) (*Store, error) {
	caFile := filepath.Join(certDir, CAFile)
	if clientCAFile == "" {
		clientCAFile = caFile
	} else if _, err := os.Stat(caFile); errors.Is(err, fs.ErrNotExist) {
		caFile = clientCAFile
	}
	s := &Store{
		dir:       certDir,
		clock:     clock.RealClock{},
		replicas:  &authority{file: caFile, lastSeen: map[string]time.Time{}},
		scheduler: &authority{file: clientCAFile, lastSeen: map[string]time.Time{}},
	}
	if err := s.reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// Start keeps the Store current until ctx ends.
func (s *Store) Start(ctx context.Context) {
	logger := log.FromContext(ctx).WithName("certs")
	serving, complaint := s.pair.Load(), ""
	wait.UntilWithContext(ctx, func(context.Context) {
		if err := s.reload(); err == nil {
			complaint = ""
		} else if err.Error() != complaint {
			complaint = err.Error()
			logger.Error(err, "Keeping the last good certificates")
		}
		if pair := s.pair.Load(); pair != serving {
			serving = pair
			logger.Info("Serving a new certificate", "expires", pair.Leaf.NotAfter)
		}
	}, reloadPeriod)
}

// GetCertificate is for tls.Config.GetCertificate.
func (s *Store) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return s.pair.Load(), nil
}

// Expiry is the end of the current serving certificate.
func (s *Store) Expiry() time.Time { return s.pair.Load().Leaf.NotAfter }

// reload takes each of the three parts that is sound. Authorities come first,
// so that a replica never presents a certificate that it would itself refuse.
func (s *Store) reload() error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	now := s.clock.Now()
	replicas, scheduler := s.replicas.reload(now), s.scheduler.reload(now)
	if s.replicas.file == s.scheduler.file {
		scheduler = nil
	}
	return errors.Join(replicas, scheduler, s.reloadPair())
}

func (s *Store) reloadPair() error {
	certPath, keyPath := filepath.Join(s.dir, CertFile), filepath.Join(s.dir, KeyFile)
	// The library alone would take a chain that is cut off after its leaf.
	chain, err := readCertificates(certPath)
	if err != nil {
		return err
	}
	pair, err := tls.LoadX509KeyPair(certPath, keyPath)
	if err != nil {
		return fmt.Errorf("%s with %s: %w", certPath, keyPath, err)
	}
	// The file may have changed between the two reads.
	if old := s.pair.Load(); len(pair.Certificate) == len(chain) && (old == nil || !slices.EqualFunc(old.Certificate, pair.Certificate, bytes.Equal)) {
		s.pair.Store(&pair)
	}
	return nil
}
