package extender

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
)

const (
	// relayedHeader marks a call that a replica passed on, so that it is never passed on again.
	relayedHeader = "Muster-Relayed"
	// quickTimeout bounds the verbs that run in kube-scheduler's serial loop.
	quickTimeout = time.Second
	// silence is how long a leader that did not answer is not asked again.
	silence = 2 * time.Second
)

// Leader finds the replica that leads.
type Leader interface {
	// Address is the host and port of its extender as last seen, or empty if no other replica leads.
	Address() string
	// Refresh looks again.
	Refresh(context.Context)
}

// Relay passes a follower's calls to the leader, where all of a gang's must meet.
type Relay struct {
	leader Leader
	client *http.Client
	// silent has the leaders that did not answer, and are not waited for again for a while.
	silent *utilcache.Expiring
}

// NewRelay gives a relay that authenticates with config.
func NewRelay(leader Leader, config *tls.Config) *Relay {
	return &Relay{leader: leader, silent: utilcache.NewExpiring(), client: &http.Client{Transport: &http.Transport{
		TLSClientConfig:     config,
		DialContext:         (&net.Dialer{Timeout: quickTimeout}).DialContext,
		TLSHandshakeTimeout: 5 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 2 * time.Second, PingTimeout: 5 * time.Second},
	}}}
}

func isRelayed(r *http.Request) bool { return r.Header.Get(relayedHeader) != "" }

// forward gives the leader's reply, if there is a leader and it has one.
func (r *Relay) forward(ctx context.Context, path string, body []byte) ([]byte, bool) {
	if !strings.HasSuffix(path, "/bind") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, quickTimeout)
		defer cancel()
	}
	known := r.leader.Address()
	if reply, ok := r.post(ctx, known, path, body); ok {
		return reply, true
	}
	// A new leader wakes its pods once, so a refusal for lack of a leader has to be current.
	r.leader.Refresh(ctx)
	if current := r.leader.Address(); current != known {
		return r.post(ctx, current, path, body)
	}
	return nil, false
}

func (r *Relay) post(ctx context.Context, address, path string, body []byte) ([]byte, bool) {
	if _, silent := r.silent.Get(address); silent || address == "" {
		return nil, false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+path, bytes.NewReader(body))
	if err != nil {
		return nil, false
	}
	request.Header.Set(relayedHeader, "true")
	response, err := r.client.Do(request)
	if err != nil {
		// A refused connection costs nothing to try again. A time-out would cost every pod in the cluster.
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			r.silent.Set(address, nil, silence)
		}
		return nil, false
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return reply, err == nil && response.StatusCode == http.StatusOK
}
