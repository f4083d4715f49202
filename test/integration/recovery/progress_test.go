package recovery

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

const (
	// Every pod has its own loopback address, so they can all have the same port.
	progressPort = "18765"
	stallTimeout = 40 * time.Minute
	// slowestPoll is the longest that Muster leaves between two polls.
	slowestPoll = 5 * time.Second
)

var progress = scenarios{
	"a gang that moves runs on and one that stalls restarts": func(s *scene) {
		var step atomic.Int32
		s.Serve(s.reporting(train)[0], progressPort, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/progress" {
				fmt.Fprintf(w, `{"step": %d, "total": 1000}`, 120+step.Load())
			}
		})
		for range 2 {
			s.shows(train, fmt.Sprint(120+step.Load()), "1000")
			s.advance(stallTimeout / 2)
			step.Add(1)
		}
		s.shows(train, "122")
		s.stays(train, 0, gang.Running)
		s.advance(stallTimeout)
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonStalled), "122")
		s.running(train, 1, 2)
		s.Equal("the progress of the new attempt", s.record(train).Progress, "")
		s.spent(1)
	},

	"time in which nobody asked is no stall": func(s *scene) {
		var step atomic.Int32
		s.Serve(s.reporting(train)[0], progressPort, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"step": %d}`, step.Add(1))
		})
		first := s.shows(train).State.Moved
		s.advance(2 * stallTimeout)
		s.WaitRecord(train, func(r *gang.Record) error {
			return unless(r.State.Moved.Sub(first) >= 2*stallTimeout, "it last moved at %s", r.State.Moved)
		})
		s.stays(train, 0, gang.Running)
	},

	"named steps are shown as plain text": func(s *scene) {
		s.Serve(s.reporting(train)[0], progressPort, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"steps": [{"name": "load", "state": "done"}, {"name": "fit\u001b[2J\n%s", "state": "running"}]}`)
		})
		s.interrupt()
		shown := s.shows(train, "fit", "%s").Progress
		s.Must(unless(!strings.ContainsFunc(shown, unicode.IsControl), "the progress %q has a control character", shown))
	},

	"a pod that hangs stalls its own gang and delays no other": func(s *scene) {
		var hung, step atomic.Int32
		s.Serve(s.reporting(train)[0], progressPort, func(_ http.ResponseWriter, r *http.Request) {
			hung.Add(1)
			<-r.Context().Done()
		})
		s.Eventually(func() error { return unless(hung.Load() > 0, "rank 0 has not been asked") })
		s.Serve(s.reporting(rival)[0], progressPort, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"step": %d}`, step.Add(1))
		})
		s.shows(rival)
		s.advance(stallTimeout)
		s.reached(train, 1, gang.Restarting, gang.ReasonStalled)
		s.stays(rival, 0, gang.Running)
	},

	"a redirect is not followed": func(s *scene) {
		var followed atomic.Bool
		s.Serve(s.reporting(train)[0], progressPort, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/progress" {
				http.Redirect(w, r, "/elsewhere", http.StatusFound)
			} else {
				followed.Store(true)
			}
		})
		s.advance(stallTimeout)
		s.says(s.reached(train, 1, gang.Restarting, gang.ReasonStalled), "302")
		s.Equal("the redirect was followed", followed.Load(), false)
	},

	"a reply that is too long is no progress": func(s *scene) {
		var step atomic.Int32
		s.Serve(s.reporting(train)[0], progressPort, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"step": %d, "notes": %q}`, step.Add(1), strings.Repeat("x", 4<<20))
		})
		s.advance(stallTimeout)
		s.reached(train, 1, gang.Restarting, gang.ReasonStalled)
		s.Must(unless(step.Load() > 0, "rank 0 was never asked"))
	},

	"only rank 0 is polled and only while the gang runs": func(s *scene) {
		var polls [2]atomic.Int32
		pods := s.reporting(train)
		for rank, pod := range pods {
			s.Serve(pod, progressPort, func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `{"step": %d}`, polls[rank].Add(1))
			})
		}
		s.shows(train)
		s.unwatched(func() {
			for _, pod := range pods {
				s.Exit(pod, 0)
			}
		})
		s.reached(train, 0, gang.Succeeded, gang.ReasonCompleted)
		// One poll may have been on its way.
		s.stays(train, 0, gang.Succeeded)
		last := polls[0].Load()
		s.Consistently(slowestPoll+moment, func() error { return unless(polls[0].Load() == last, "rank 0 is still polled") })
		s.Equal("polls of rank 1", polls[1].Load(), int32(0))
	},
}

// reporting starts a gang of two that is polled for progress.
func (s *scene) reporting(name string) []*corev1.Pod {
	s.T.Helper()
	s.nodes(name, 2)
	s.Create(s.members(name).Set("progress", progressPort+"/progress").Set("stall-timeout", stallTimeout.String()).Job(2))
	return s.running(name, 0, 2)
}

// shows waits for a report with all the given parts.
func (s *scene) shows(name string, parts ...string) *gang.Record {
	s.T.Helper()
	return s.WaitRecord(name, func(r *gang.Record) error {
		ok := r.Progress != ""
		for _, part := range parts {
			ok = ok && strings.Contains(r.Progress, part)
		}
		return unless(ok, "the progress is %q, want one with %q", r.Progress, parts)
	})
}
