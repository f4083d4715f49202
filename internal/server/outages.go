package server

import (
	"net/http"
	"sync/atomic"
	"time"
)

// outages notes when a request last failed to get an answer from the API server.
type outages struct{ at atomic.Int64 }

func (o *outages) last() time.Time { return time.UnixMilli(o.at.Load()) }

func (o *outages) wrap(next http.RoundTripper) http.RoundTripper { return outageTransport{o, next} }

type outageTransport struct {
	*outages
	next http.RoundTripper
}

func (t outageTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil && request.Context().Err() == nil || err == nil && response.StatusCode == http.StatusBadGateway {
		t.at.Store(time.Now().UnixMilli())
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport, to close its connections.
func (t outageTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
