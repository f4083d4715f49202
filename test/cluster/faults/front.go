package faults

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

// The verbs of the extender.
const (
	Filter  = "filter"
	Preempt = "preempt"
	Bind    = "bind"
)

// Call is a call of kube-scheduler to the extender.
type Call struct {
	Verb           string
	Namespace, Pod string
	// Nodes are those offered to Filter, or the one to Bind to.
	Nodes []string
	// Body is the request as it was sent.
	Body []byte
}

// Hook sees a call before Muster does, and may block it for as long as ctx
// lasts. If it returns a reply, that goes to the scheduler and Muster sees nothing.
type Hook func(ctx context.Context, call Call) (reply []byte)

// Front plays the Service in front of Muster's replicas: it spreads calls over
// them and passes over one that refuses the connection.
type Front struct {
	// URL replaces that of a replica.
	URL string

	server    *http.Server
	transport *http.Transport
	backends  func() []string
	turn      atomic.Uint32

	mu    sync.Mutex
	hooks []*Hook
}

// NewFront listens on a free loopback port. backends gives the host:port of each replica that is in service.
func NewFront(serving, client *tls.Config, backends func() []string) (_ *Front, err error) {
	f := &Front{backends: backends, transport: &http.Transport{TLSClientConfig: client, ForceAttemptHTTP2: true}}
	f.server, f.URL, err = serve(f, serving)
	return f, err
}

// Close drops every connection.
func (f *Front) Close() {
	f.server.Close()
	f.transport.CloseIdleConnections()
}

// Intercept installs a hook until remove is called.
func (f *Front) Intercept(hook Hook) (remove func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hooks = append(f.hooks, &hook)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.hooks = slices.DeleteFunc(f.hooks, func(other *Hook) bool { return other == &hook })
	}
}

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		hangUp(w, r, err)
	}
	f.mu.Lock()
	hooks := slices.Clone(f.hooks)
	f.mu.Unlock()
	if len(hooks) > 0 {
		call := decodeCall(path.Base(r.URL.Path), body)
		for _, hook := range hooks {
			if reply := (*hook)(r.Context(), call); reply != nil {
				_, _ = w.Write(reply) // The caller may have gone.
				return
			}
		}
	}
	(&httputil.ReverseProxy{
		Rewrite:      func(*httputil.ProxyRequest) {},
		Transport:    roundTripper(func(r *http.Request) (*http.Response, error) { return f.forward(r, body) }),
		ErrorHandler: hangUp, ErrorLog: silent,
	}).ServeHTTP(w, r)
}

func (f *Front) forward(r *http.Request, body []byte) (*http.Response, error) {
	backends, turn := f.backends(), int(f.turn.Add(1))
	for i := range backends {
		attempt := r.Clone(r.Context())
		attempt.URL.Scheme, attempt.URL.Host = "https", backends[(turn+i)%len(backends)]
		attempt.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		attempt.Body = io.NopCloser(bytes.NewReader(body))
		response, err := f.transport.RoundTrip(attempt)
		if op := new(net.OpError); !errors.As(err, &op) || op.Op != "dial" {
			return response, err
		}
	}
	return nil, errors.New("no replica accepts connections")
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func decodeCall(verb string, body []byte) Call {
	var args struct {
		extenderv1.ExtenderBindingArgs
		Pod       *corev1.Pod
		NodeNames []string
	}
	_ = json.Unmarshal(body, &args) // A hook still gets the verb and body of a malformed call.
	if args.Pod != nil {
		return Call{Verb: verb, Namespace: args.Pod.Namespace, Pod: args.Pod.Name, Nodes: args.NodeNames, Body: body}
	}
	return Call{Verb: verb, Namespace: args.PodNamespace, Pod: args.PodName, Nodes: []string{args.Node}, Body: body}
}

// Hold is a hook that keeps calls back.
type Hold struct {
	release func()
	mu      sync.Mutex
	calls   []Call
}

// Hold keeps back the calls that match until Release. A held Filter stalls the
// scheduler for every pod; a held Bind stalls only its own.
func (f *Front) Hold(match func(Call) bool) *Hold {
	h, released := &Hold{}, make(chan struct{})
	remove := f.Intercept(func(ctx context.Context, call Call) []byte {
		if !match(call) {
			return nil
		}
		h.mu.Lock()
		h.calls = append(h.calls, call)
		h.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
		}
		return nil
	})
	h.release = sync.OnceFunc(func() {
		remove()
		close(released)
	})
	return h
}

// Calls lists all that were held.
func (h *Hold) Calls() []Call {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.calls)
}

// Release lets the held calls go on, and holds no more. It may be called again.
func (h *Hold) Release() { h.release() }
