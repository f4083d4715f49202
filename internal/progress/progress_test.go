package progress

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
)

var replies = map[string]string{
	`{"step": 120}`:                        "step 120",
	`{"step": 1.5, "total": 10, "x": [1]}`: "step 1.5 of 10",
	`{"steps": [{"name": "load", "state": "Done"}, {"name": "train", "state": "running"}]}`: "train: running (1 of 2 done)",
	`{"steps": [{"name": "a\u001b[2J\nb", "state": "done"}], "step": 3}`:                    "a [2J b: done (1 of 1 done), step 3",
	`{}`: "", `[]`: "", `{"step": "soon"}`: "", `<html>`: "", ``: "",
}

func TestParse(t *testing.T) {
	for body, want := range replies {
		if got, err := Parse([]byte(body)); got.Text != want || (err != nil) != (want == "") {
			t.Errorf("Parse(%s) = %q, %v; want %q", body, got.Text, err, want)
		}
	}
}

func TestMovementThatTheTextHidesStillCounts(t *testing.T) {
	before, _ := Parse([]byte(`{"steps": [{"name": "a", "state": "running"}, {"name": "b", "state": "waiting"}]}`))
	after, _ := Parse([]byte(`{"steps": [{"name": "a", "state": "running"}, {"name": "b", "state": "running"}]}`))
	if before.Text != after.Text || before.Mark == after.Mark {
		t.Errorf("got %+v and %+v", before, after)
	}
}

func FuzzParse(f *testing.F) {
	for body := range replies {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		reply, _ := Parse(body)
		if len(reply.Text) > 1024 || strings.ContainsFunc(reply.Text, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Errorf("not a short line of plain text: %q", reply.Text)
		}
	})
}

func serve(t *testing.T, handler http.HandlerFunc) *lifecycle.Target {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address := server.Listener.Addr().(*net.TCPAddr)
	return &lifecycle.Target{IP: address.IP.String(), Probe: gang.Probe{Port: address.Port, Path: "/p"}, Every: time.Millisecond}
}

func TestFetchRefuses(t *testing.T) {
	var followed atomic.Bool
	for want, handler := range map[string]http.HandlerFunc{
		"status 302": func(w http.ResponseWriter, r *http.Request) {
			followed.Store(followed.Load() || r.URL.Path != "/p")
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		},
		"longer than 64 KiB": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"step": 1}`+strings.Repeat(" ", bodyLimit))
		},
		"no HTTP reply within": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		poller := NewPoller(time.Now, nil)
		if poller.client.Timeout = 0; strings.Contains(want, "within") {
			poller.client.Timeout = time.Millisecond
		}
		if _, err := poller.fetch(t.Context(), *serve(t, handler)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

func TestFollowReportsUntilItIsStopped(t *testing.T) {
	key, polled := gang.Key{Name: "g"}, make(chan struct{}, 1)
	poller := NewPoller(time.Now, func(gang.Key) {
		select {
		case polled <- struct{}{}:
		default:
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	poller.Follow(ctx, key, serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"step": 4}`) }))
	<-polled
	if report := poller.Report(key); report.Text != "step 4" {
		t.Errorf("got %+v", report)
	}
	if poller.Follow(ctx, key, nil); poller.Report(key) != nil {
		t.Error("a report outlived its gang")
	}
}
