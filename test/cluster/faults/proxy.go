// Package faults stands between Muster and its peers on loopback, so that a
// test can fail, delay or hold the calls that pass.
package faults

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// Request describes an API request. As a pattern, its empty fields match anything.
type Request struct {
	// Verb is get, list, watch, create, update, patch or delete. In a pattern, Write matches the last four.
	Verb string
	// Resource includes the subresource: "pods", "pods/binding".
	Resource string
	// Namespace is empty for a list or watch over the whole cluster, which is how Muster watches.
	Namespace string
	// Name is empty for a create, but for that of a subresource.
	Name string
}

// Write is a pattern's Verb for every request that changes something.
const Write = "write"

func (p Request) matches(r Request) bool {
	writes := p.Verb == Write && r.Verb != "get" && r.Verb != "list" && r.Verb != "watch"
	return (p.Verb == "" || p.Verb == r.Verb || writes) && (p.Resource == "" || p.Resource == r.Resource) &&
		(p.Namespace == "" || p.Namespace == r.Namespace) && (p.Name == "" || p.Name == r.Name)
}

// Exchange is a request that the API server answered.
type Exchange struct {
	Request
	Code int
}

// Proxy forwards to the API server with the caller's own bearer token.
type Proxy struct {
	// URL replaces the API server's.
	URL string

	server   *http.Server
	upstream *httputil.ReverseProxy
	parser   request.RequestInfoFactory

	mu        sync.Mutex
	faults    []*Fault
	exchanges []Exchange
}

// NewProxy listens on a free loopback port. Only the host and the authority of apiServer are used.
func NewProxy(apiServer *rest.Config, serving tls.Certificate) (*Proxy, error) {
	target, err := url.Parse(apiServer.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(apiServer))
	if err != nil {
		return nil, err
	}
	p := &Proxy{parser: request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}}
	p.upstream = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport,
		ModifyResponse: p.answered, ErrorHandler: hangUp, ErrorLog: silent,
	}
	p.server, p.URL, err = serve(p, &tls.Config{Certificates: []tls.Certificate{serving}})
	return p, err
}

// Close drops every connection.
func (p *Proxy) Close() { p.server.Close() }

// Exchanges lists the answered requests that match a pattern, oldest first.
func (p *Proxy) Exchanges(pattern Request) []Exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.exchanges), func(e Exchange) bool { return !pattern.matches(e.Request) })
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	described := p.describe(r)
	fault := p.strike(described)
	if fault == nil {
		p.upstream.ServeHTTP(w, r)
		return
	}
	if !fault.wait(r.Context()) {
		return
	}
	switch rule := fault.rule; {
	case rule.Code != 0:
		status := apierrors.NewGenericServerResponse(rule.Code, described.Verb,
			schema.GroupResource{Resource: described.Resource}, described.Name, "injected fault", 0, false).ErrStatus
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(rule.Code)
		_ = json.NewEncoder(w).Encode(status) // The caller may have gone.
	case rule.LoseReply:
		p.upstream.ServeHTTP(discard{}, r)
		hangUp(w, r, nil)
	default:
		p.upstream.ServeHTTP(w, r)
	}
}

func (p *Proxy) describe(r *http.Request) Request {
	info, _ := p.parser.NewRequestInfo(r) // It describes what it can of a malformed path.
	described := Request{Verb: info.Verb, Resource: info.Resource, Namespace: info.Namespace, Name: info.Name}
	if info.Subresource != "" {
		described.Resource += "/" + info.Subresource
	}
	return described
}

func (p *Proxy) answered(response *http.Response) error {
	described := p.describe(response.Request)
	if described.Verb == "watch" {
		response.Body = lagged(response.Body, func() time.Duration { return p.lag(described) })
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exchanges = append(p.exchanges, Exchange{described, response.StatusCode})
	return nil
}

var silent = log.New(io.Discard, "", 0)

// hangUp gives the caller what it would get from a server that is gone: no answer.
func hangUp(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }

func serve(handler http.Handler, config *tls.Config) (server *http.Server, url string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	server = &http.Server{Handler: handler, TLSConfig: config, ReadHeaderTimeout: time.Minute, ErrorLog: silent}
	go func() { _ = server.ServeTLS(listener, "", "") }() // It ends with Close.
	return server, "https://" + listener.Addr().String(), nil
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}
func (discard) Flush()                      {}
