package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/muster/muster/test/cluster/controlplane"
	"github.com/muster/muster/test/cluster/faults"
	"github.com/muster/muster/test/cluster/offsetclock"
	"github.com/muster/muster/test/cluster/process"
	"github.com/muster/muster/test/testcerts"
)

// Muster is the installed product.
type Muster struct {
	// Binary is the muster command.
	Binary   string
	Replicas []*Replica
	// Config has the rights of Muster's service account, and does not pass API.
	Config *rest.Config
	// API lies between every replica and the API server.
	API *faults.Proxy
	// Extender lies between the scheduler and the replicas.
	Extender *faults.Front
	// WebhookURL and ExtenderURL are what the API server and the scheduler call.
	WebhookURL, ExtenderURL string
	// CertDir holds ca.crt, tls.crt, tls.key, client.crt and client.key.
	CertDir string
	// ClientTLS trusts Muster, and has the scheduler's certificate.
	ClientTLS *tls.Config

	cluster *Cluster
	webhook *faults.Front
	offset  offsetclock.Offset
}

func (m *Muster) certFile(name string) string { return filepath.Join(m.CertDir, name) }

// install prepares the replicas, but does not start them.
func (m *Muster) install(ctx context.Context, o Options, program string) (err error) {
	c := m.cluster
	// As in pods, the replicas have the same ports on different addresses.
	var ports ports
	if err := process.FreePorts(&ports.webhook, &ports.extender, &ports.metrics, &ports.health, &ports.pprof); err != nil {
		return err
	}
	m.CertDir = c.Path("muster-certs")
	flags := []string{"serve", "--kubeconfig=" + c.Path("muster.kubeconfig"), "--cert-dir=" + m.CertDir, "--metrics-secure=false", "--leader-elect-namespace=" + Namespace}
	if o.Replicas > 1 {
		flags = append(flags, "--leader-elect")
	}
	if o.FakeClock {
		flags = append(flags, "--clock-offset-file="+c.Path("clock"))
		if m.offset, err = offsetclock.Open(c.Path("clock")); err != nil {
			return err
		}
	}
	var hosts []string
	for i := range max(o.Replicas, 1) {
		hosts = append(hosts, fmt.Sprintf("127.0.0.%d", i+1))
		m.Replicas = append(m.Replicas, newReplica(program, c.Path(fmt.Sprintf("muster-%d.log", i)), hosts[i], ports, flags, o.Flags))
	}
	if err := errors.Join(os.Mkdir(m.CertDir, 0o700), testcerts.SelfSigned(m.CertDir, hosts...)); err != nil {
		return err
	}
	ca, err := os.ReadFile(m.certFile("ca.crt"))
	if err != nil {
		return err
	}
	if err := m.connect(ca, o.Direct); err != nil {
		return err
	}
	if err := m.applyManifests(ctx); err != nil {
		return err
	}
	if m.Config, err = c.ServiceAccount(ctx, Namespace, musterAccount); err != nil {
		return err
	}
	config := rest.CopyConfig(m.Config)
	if !o.Direct {
		if m.API, err = faults.NewProxy(c.Config, c.Serving); err != nil {
			return err
		}
		config.Host = m.API.URL
	}
	return controlplane.WriteKubeconfig(c.Path("muster.kubeconfig"), config)
}

// connect decides how the API server and the scheduler reach the replicas.
func (m *Muster) connect(ca []byte, direct bool) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	serving, err := tls.LoadX509KeyPair(m.certFile("tls.crt"), m.certFile("tls.key"))
	if err != nil {
		return err
	}
	scheduler, err := tls.LoadX509KeyPair(m.certFile("client.crt"), m.certFile("client.key"))
	if err != nil {
		return err
	}
	m.ClientTLS = &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{scheduler}}
	if direct {
		m.WebhookURL, m.ExtenderURL = m.Replicas[0].WebhookURL, m.Replicas[0].ExtenderURL
		return nil
	}
	open := &tls.Config{Certificates: []tls.Certificate{serving}}
	if m.webhook, err = faults.NewFront(open, &tls.Config{RootCAs: roots}, m.endpoints(func(r *Replica) string { return r.WebhookURL })); err != nil {
		return err
	}
	mutual := &tls.Config{Certificates: []tls.Certificate{serving}, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert}
	if m.Extender, err = faults.NewFront(mutual, m.ClientTLS.Clone(), m.endpoints(func(r *Replica) string { return r.ExtenderURL })); err != nil {
		return err
	}
	m.WebhookURL, m.ExtenderURL = m.webhook.URL, m.Extender.URL
	return nil
}

// endpoints gives the replicas that are ready. If none is, it gives them all,
// so that what a replica does with a call that comes too early is tested too.
func (m *Muster) endpoints(url func(*Replica) string) func() []string {
	return func() (ready []string) {
		var all []string
		for _, r := range m.Replicas {
			address := strings.TrimPrefix(url(r), "https://")
			if all = append(all, address); r.inService() {
				ready = append(ready, address)
			}
		}
		if len(ready) == 0 {
			return all
		}
		return ready
	}
}

// Start starts the replicas that do not run, and waits until all are ready.
func (m *Muster) Start(ctx context.Context) error {
	for _, r := range m.Replicas {
		if err := r.Launch(); err != nil {
			return err
		}
	}
	for _, r := range m.Replicas {
		if err := r.WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Kill ends every replica with SIGKILL.
func (m *Muster) Kill() {
	for _, r := range m.Replicas {
		r.Kill()
	}
}

// Restart is Kill and then Start.
func (m *Muster) Restart(ctx context.Context) error {
	m.Kill()
	return m.Start(ctx)
}

// Leader waits until a replica leads.
func (m *Muster) Leader(ctx context.Context) (leader *Replica, err error) {
	err = process.Poll(ctx, startLimit, func(ctx context.Context) error {
		for _, r := range m.Replicas {
			if metrics, err := r.Metrics(ctx); err == nil && metrics.Sum("muster_leader") == 1 {
				leader = r
				return nil
			}
		}
		return errors.New("no replica leads")
	})
	return leader, err
}

// Advance moves the clock of every replica, running or not. It needs Options.FakeClock.
// The control plane's timestamps stay real.
func (m *Muster) Advance(d time.Duration) { m.offset.Add(d) }

// ResetClock takes back every Advance. Call it only while no gang exists.
func (m *Muster) ResetClock() { m.offset.Add(-m.offset.Get()) }

// Now is the time on the fake clock.
func (m *Muster) Now() time.Time { return time.Now().Add(m.offset.Get()) }

// HTTPClient calls the replicas with the scheduler's certificate.
func (m *Muster) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: m.ClientTLS.Clone(), DisableKeepAlives: true}}
}

var crash = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: |http2?: panic serving|Observed a panic`)

// Crashes reports the first data race or panic in each replica's log.
func (m *Muster) Crashes() (err error) {
	for _, r := range m.Replicas {
		log := r.Log()
		if at := crash.FindStringIndex(log); at != nil {
			err = errors.Join(err, fmt.Errorf("%s:\n%s", filepath.Base(r.LogFile), log[at[0]:min(len(log), at[0]+8000)]))
		}
	}
	return err
}

func (m *Muster) stop() error {
	m.Kill()
	for _, front := range []*faults.Front{m.webhook, m.Extender} {
		if front != nil {
			front.Close()
		}
	}
	if m.API != nil {
		m.API.Close()
	}
	return m.Crashes()
}
