package certs_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/muster/muster/certs"
	"github.com/muster/muster/test/testcerts"
)

const service = "muster.muster-system.svc"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, dir, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func issueInto(t *testing.T, ca *testcerts.CA, dir string) string {
	t.Helper()
	if err := ca.WriteDir(dir, service); err != nil {
		t.Fatal(err)
	}
	return dir
}

func serve(t *testing.T, config *tls.Config) (url string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := &http.Server{Handler: http.NotFoundHandler(), TLSConfig: config, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { server.Close() })
	return "https://" + listener.Addr().String()
}

// call makes a new connection, so that each call is a handshake.
func call(url string, config *tls.Config) error {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func clientWith(pair *testcerts.Pair, trusted ...*testcerts.CA) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: service}
	for _, ca := range trusted {
		config.RootCAs.AppendCertsFromPEM(ca.PEM())
	}
	if pair != nil {
		config.Certificates = []tls.Certificate{must(tls.X509KeyPair(pair.Cert, pair.Key))}
	}
	return config
}

func TestExtenderAnswersOnlyTheSchedulerAndReplicas(t *testing.T) {
	ca, other := must(testcerts.NewCA()), must(testcerts.NewCA())
	store := must(certs.Load(issueInto(t, ca, t.TempDir()), ""))
	url := serve(t, store.ExtenderConfig(certs.SchedulerName))
	for name, tc := range map[string]struct {
		pair *testcerts.Pair
		want bool
	}{
		"the scheduler":                      {new(must(ca.Issue(certs.SchedulerName))), true},
		"another replica":                    {new(must(ca.Issue("muster", service))), true},
		"no certificate":                     {nil, false},
		"the scheduler's name, another CA":   {new(must(other.Issue(certs.SchedulerName))), false},
		"a replica's name, another CA":       {new(must(other.Issue("muster", service))), false},
		"another client of the CA":           {new(must(ca.Issue("somebody"))), false},
		"another server of the CA":           {new(must(ca.Issue("muster", "muster.team.svc"))), false},
		"a wildcard that covers the Service": {new(must(ca.Issue("muster", "*.muster-system.svc"))), false},
	} {
		if err := call(url, clientWith(tc.pair, ca)); (err == nil) != tc.want {
			t.Errorf("%s: served is %t, want %t (%v)", name, err == nil, tc.want, err)
		}
	}
}

func TestExpiredSchedulerIsRefused(t *testing.T) {
	ca := must(testcerts.NewCA())
	store := must(certs.Load(issueInto(t, ca, t.TempDir()), ""))
	store.SetClock(testingclock.NewFakeClock(time.Now().Add(testcerts.Lifetime + time.Hour)))
	if call(serve(t, store.ExtenderConfig(certs.SchedulerName)), clientWith(new(must(ca.Issue(certs.SchedulerName))), ca)) == nil {
		t.Error("an expired certificate was served")
	}
}

func TestSchedulerMayHaveItsOwnCA(t *testing.T) {
	serving, clients := must(testcerts.NewCA()), must(testcerts.NewCA())
	dir := issueInto(t, serving, t.TempDir())
	write(t, dir, "clients.crt", clients.PEM())
	store := must(certs.Load(dir, filepath.Join(dir, "clients.crt")))
	url := serve(t, store.ExtenderConfig(certs.SchedulerName))

	if err := call(url, clientWith(new(must(clients.Issue(certs.SchedulerName))), serving)); err != nil {
		t.Errorf("the scheduler: %v", err)
	}
	if err := call(url, store.PeerConfig()); err != nil {
		t.Errorf("a replica: %v", err)
	}
	if call(url, clientWith(new(must(serving.Issue(certs.SchedulerName))), serving)) == nil {
		t.Error("the serving CA could name a scheduler")
	}
}

func TestFollowerCallsOnlyAReplica(t *testing.T) {
	ca := must(testcerts.NewCA())
	follower := must(certs.Load(issueInto(t, ca, t.TempDir()), ""))
	for name, tc := range map[string]struct {
		pair testcerts.Pair
		want bool
	}{
		"the leader":               {must(ca.Issue("muster", service)), true},
		"another server of the CA": {must(ca.Issue("web", "web.team.svc", "127.0.0.1")), false},
		"another CA":               {must(must(testcerts.NewCA()).Issue("muster", service)), false},
	} {
		url := serve(t, &tls.Config{Certificates: clientWith(&tc.pair).Certificates})
		if err := call(url, follower.PeerConfig()); (err == nil) != tc.want {
			t.Errorf("%s: called is %t, want %t (%v)", name, err == nil, tc.want, err)
		}
	}
}

func TestUnsoundFilesChangeNothing(t *testing.T) {
	ca := must(testcerts.NewCA())
	next := must(ca.Issue("muster", service))
	for name, files := range map[string]map[string][]byte{
		"a new certificate with the old key": {certs.CertFile: next.Cert},
		"half a certificate":                 {certs.CertFile: next.Cert[:200], certs.KeyFile: next.Key},
		"half a chain":                       {certs.CertFile: slices.Concat(next.Cert, ca.PEM()[:200]), certs.KeyFile: next.Key},
		"an empty key":                       {certs.KeyFile: nil},
		"an empty CA":                        {certs.CAFile: nil},
		"half a CA bundle":                   {certs.CAFile: slices.Concat(must(testcerts.NewCA()).PEM(), ca.PEM()[:200])},
	} {
		t.Run(name, func(t *testing.T) {
			dir := issueInto(t, ca, t.TempDir())
			store := must(certs.Load(dir, ""))
			before := must(store.GetCertificate(nil))
			for file, data := range files {
				write(t, dir, file, data)
			}
			if err := store.Reload(); err == nil || !strings.Contains(err.Error(), dir) {
				t.Errorf("reloading: got %v, want an error that names the file", err)
			}
			if _, err := certs.Load(dir, ""); err == nil {
				t.Error("Muster would start with these files")
			}
			if must(store.GetCertificate(nil)) != before {
				t.Error("the serving pair changed")
			}
			if err := call(serve(t, store.ExtenderConfig(certs.SchedulerName)), clientWith(new(must(ca.Issue(certs.SchedulerName))), ca)); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestReplacedCAIsTrustedForAWhile(t *testing.T) {
	old, next := must(testcerts.NewCA()), must(testcerts.NewCA())
	dir := issueInto(t, old, t.TempDir())
	store, clock := must(certs.Load(dir, "")), testingclock.NewFakeClock(time.Now())
	store.SetClock(clock)
	url := serve(t, store.ExtenderConfig(certs.SchedulerName))
	served := func(ca *testcerts.CA) bool {
		return call(url, clientWith(new(must(ca.Issue(certs.SchedulerName))), old, next)) == nil
	}

	issueInto(t, next, dir)
	if !served(next) {
		t.Error("a client that saw the new CA before the next reload was refused")
	}
	for _, step := range []struct {
		after time.Duration
		want  bool
	}{{certs.Retirement - time.Second, true}, {time.Second, false}} {
		clock.Step(step.after)
		if err := store.Reload(); err != nil {
			t.Fatal(err)
		}
		if served(old) != step.want || !served(next) {
			t.Errorf("after another %s: old CA %t, want %t; new CA %t", step.after, served(old), step.want, served(next))
		}
	}
}

func TestSecretVolumeIsFollowedWithoutAFailedCall(t *testing.T) {
	ca, dir := must(testcerts.NewCA()), t.TempDir()
	// The kubelet writes a new directory, and then swaps the link that the files go through.
	publish := func(version int) *x509.Certificate {
		files := issueInto(t, ca, filepath.Join(dir, fmt.Sprint("..", version)))
		must(0, os.Symlink(files, filepath.Join(dir, "..next")))
		must(0, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
		return must(must(certs.Load(files, "")).GetCertificate(nil)).Leaf
	}
	publish(0)
	for _, name := range []string{certs.CAFile, certs.CertFile, certs.KeyFile} {
		must(0, os.Symlink(filepath.Join("..data", name), filepath.Join(dir, name)))
	}
	store := must(certs.Load(dir, ""))
	url := serve(t, store.ExtenderConfig(certs.SchedulerName))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var group errgroup.Group
	group.Go(func() error { store.Start(ctx); return nil })
	for _, client := range []*tls.Config{clientWith(new(must(ca.Issue(certs.SchedulerName))), ca), store.PeerConfig()} {
		group.Go(func() (err error) {
			for err == nil && ctx.Err() == nil {
				err = call(url, client)
			}
			return err
		})
	}
	for version := 1; version <= 2; version++ {
		want := publish(version)
		if err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			return must(store.GetCertificate(nil)).Leaf.Equal(want), nil
		}); err != nil {
			t.Fatalf("renewal %d was not picked up: %v", version, err)
		}
		if !store.Expiry().Equal(want.NotAfter) {
			t.Errorf("Expiry is %s, want %s", store.Expiry(), want.NotAfter)
		}
	}
	stop()
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
}

func TestSelfSignedServesLoopbackAndKeepsKeysPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	must(0, testcerts.SelfSigned(dir))
	client := clientWith(&testcerts.Pair{Cert: must(os.ReadFile(filepath.Join(dir, testcerts.ClientCertFile))), Key: must(os.ReadFile(filepath.Join(dir, testcerts.ClientKeyFile)))})
	client.ServerName = ""
	client.RootCAs.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, certs.CAFile))))
	if err := call(serve(t, must(certs.Load(dir, "")).ExtenderConfig(certs.SchedulerName)), client); err != nil {
		t.Error(err)
	}
	for _, name := range []string{certs.KeyFile, testcerts.ClientKeyFile} {
		if mode := must(os.Stat(filepath.Join(dir, name))).Mode(); mode != 0o600 {
			t.Errorf("%s has mode %s", name, mode)
		}
	}
}
