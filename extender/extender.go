// Package extender answers kube-scheduler: filter keeps a member to its planned
// node and other pods off reserved room, prioritize packs those pods, preempt keeps
// evictions from being wasted, and bind holds each member until its whole gang has arrived.
package extender

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/julienschmidt/httprouter"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/metrics"
	"github.com/muster/muster/internal/scheduler"
)

// MaxRequestBytes is room for the largest pod and the names of some 50,000 nodes.
const MaxRequestBytes = 8 << 20

// Extender is the handler of the verbs. Authenticating the caller is the listener's job.
type Extender struct {
	// Scheduler gives nil on a follower.
	Scheduler func() *scheduler.Scheduler
	// Relay is nil where there is only one replica.
	Relay *Relay
}

// verb answers the body of one call with the body of the reply. An error is the caller's fault.
// The scheduler is nil while nobody leads: members are then refused, and all other pods pass.
type verb func(ctx context.Context, s *scheduler.Scheduler, body []byte) ([]byte, error)

// Handler routes the verbs.
func (e *Extender) Handler() http.Handler {
	router := httprouter.New()
	router.POST("/v1/filter", e.serve("filter", filter))
	router.POST("/v1/prioritize", e.serve("prioritize", prioritize))
	router.POST("/v1/preempt", e.serve("preempt", preempt))
	router.POST("/v1/bind", e.serve("bind", bind))
	return router
}

func (e *Extender) serve(name string, answer verb) httprouter.Handle {
	duration := metrics.ExtenderDuration.WithLabelValues(name)
	metrics.ExtenderRequests.WithLabelValues(name, strconv.Itoa(http.StatusOK))
	return func(w http.ResponseWriter, r *http.Request, _ httprouter.Params) {
		began := time.Now()
		reply, code := e.call(w, r, answer)
		if code == http.StatusOK {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
			_, _ = w.Write(reply) // The caller has gone, and will ask again.
		} else {
			http.Error(w, string(reply), code)
		}
		duration.Observe(time.Since(began).Seconds())
		metrics.ExtenderRequests.WithLabelValues(name, strconv.Itoa(code)).Inc()
	}
}

func (e *Extender) call(w http.ResponseWriter, r *http.Request, answer verb) (reply []byte, code int) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 1<<20)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, MaxRequestBytes)); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return fmt.Appendf(nil, "the request is larger than %d MiB", MaxRequestBytes>>20), http.StatusRequestEntityTooLarge
		}
		return []byte(err.Error()), http.StatusBadRequest
	}
	s := e.Scheduler()
	if e.Relay != nil && s == nil {
		if isRelayed(r) {
			return []byte(binder.ErrNotLeading.Error()), http.StatusMisdirectedRequest
		}
		if reply, ok := e.Relay.forward(r.Context(), r.URL.Path, body.Bytes()); ok {
			return reply, http.StatusOK
		}
	}
	reply, err := answer(r.Context(), s, body.Bytes())
	if err != nil {
		return []byte(err.Error()), http.StatusBadRequest
	}
	return reply, http.StatusOK
}

func decode[Args any](body []byte) (*Args, error) {
	args := new(Args)
	if err := json.Unmarshal(body, args); err != nil {
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	return args, nil
}
