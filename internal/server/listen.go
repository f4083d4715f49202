package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/muster/muster/certs"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/webhook"
)

func useCertificate(store *certs.Store) []func(*tls.Config) {
	return []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = store.GetCertificate }}
}

func newWebhookServer(address string, store *certs.Store, o webhook.Options) (ctrlwebhook.Server, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("--webhook-bind-address: %w", err)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return nil, fmt.Errorf("--webhook-bind-address: %q is no port", portText)
	}
	// The API server calls a Service over HTTP/1.1, and this port is open to anyone.
	noHTTP2 := func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }
	server := ctrlwebhook.NewServer(ctrlwebhook.Options{Host: host, Port: int(port), TLSOpts: append(useCertificate(store), noHTTP2)})
	webhook.Register(server, o)
	return server, nil
}

// serveExtender sets no limit on a reply's time, because a bind call waits for its whole gang.
func serveExtender(ctx context.Context, listener net.Listener, config *tls.Config, handler http.Handler, log logr.Logger) error {
	config.NextProtos = []string{"h2", "http/1.1"}
	server := &http.Server{
		Handler: handler, TLSConfig: config, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		HTTP2:    &http.HTTP2Config{MaxConcurrentStreams: 2 * gang.MaxSize},
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(log), slog.LevelInfo),
	}
	defer server.Close()
	runnable := manager.Server{Name: "extender", Server: server, Listener: tls.NewListener(listener, config), ShutdownTimeout: new(2 * time.Second)}
	return runnable.Start(ctx)
}
