package inspect

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/muster/muster/internal/gang"
)

func scan(t *testing.T, r io.Reader) (lines []string) {
	t.Helper()
	scanner := newLineScanner(r)
	for scanner.Scan() {
		lines = append(lines, scanner.Text())
	}
	if err := scanner.Err(); err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestLinesEndTheSameHoweverTheyArrive(t *testing.T) {
	want := []string{"unix\n", "\n", "dos\r\n", "\r", "10%\r", "20%\r\n", "unfinished"}
	text := strings.Join(want, "")
	for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		if diff := cmp.Diff(want, scan(t, r)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestALineWithNoEndIsBrokenAndNothingIsLost(t *testing.T) {
	text := strings.Repeat("x", 5*longestLine+1)
	lines := scan(t, strings.NewReader(text))
	if len(lines) != 6 || strings.Join(lines, "") != text {
		t.Errorf("got %d lines of %d bytes in all, want 6 of %d", len(lines), len(strings.Join(lines, "")), len(text))
	}
}

func TestWhichLogsAreRead(t *testing.T) {
	crashed := pod("old-1", bound("now", 0, 1), exited(corev1.PodFailed, 1, "Error"))
	first := pod("new-0", bound("now", 1, 0), running)
	for name, c := range map[string]struct {
		phase   gang.Phase
		second  *corev1.Pod
		request LogRequest
		want    string
	}{
		"the current pod of each rank":      {gang.Running, pod("new-1", bound("now", 1, 1), running), LogRequest{}, "[new-0/train new-1/train]"},
		"only the ranks that are asked for": {gang.Running, pod("new-1", bound("now", 1, 1), running), LogRequest{Ranks: []int{1}}, "[new-1/train]"},
		"two attempts are not mixed":        {gang.Starting, pod("new-1", bound("now", 1, 1)), LogRequest{}, "[new-0/train]"},
		"nor in a gang that is down":        {gang.Failed, pod("new-1"), LogRequest{}, "[new-0/train]"},
		"an earlier attempt":                {gang.Running, pod("new-1", bound("now", 1, 1), running), LogRequest{Attempt: new(0)}, "[old-1/train]"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, s := range c.request.sources(joined(stored(t, gang.Record{Phase: c.phase, Attempt: 1}), crashed, first, c.second)) {
				got = append(got, s.Pod+"/"+s.options.Container)
			}
			if fmt.Sprint(got) != c.want {
				t.Errorf("got %v, want %s", got, c.want)
			}
		})
	}
}

func TestTheLogOfAnEnding(t *testing.T) {
	kubelet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("container") == "lost" {
			http.Error(w, "no route to host", http.StatusInternalServerError)
		} else {
			fmt.Fprint(w, "whole, previous=", r.URL.Query().Get("previous"))
		}
	}))
	defer kubelet.Close()
	source := &Source{Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: kubelet.URL}), Note: func(string) {}}
	on, crashed := bound("now", 0, 1), exited(corev1.PodFailed, 1, "Error")
	restarted := func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1}
	}
	namesake, unreadable := func(p *corev1.Pod) { p.UID = "namesake" }, func(p *corev1.Pod) { p.Status.ContainerStatuses[0].Name = "lost" }
	for name, c := range map[string]struct {
		pod        *corev1.Pod
		tail, want string
	}{
		"its pod is kept":             {pod("a", on, crashed), "end", "whole, previous="},
		"its container has restarted": {pod("a", on, running, restarted), "end", "whole, previous=true"},
		"its pod has gone":            {pod("a", on, running, namesake), "cut\nend", "end"},
		"its node is lost":            {pod("a", on, crashed, unreadable), "end", "end"},
		"nothing is left":             {pod("a", on, running, namesake), "", "there is no log of rank 1 in attempt 0: its pod a has gone"},
		"it never ran":                {pod("a", on, waiting("ImagePullBackOff", "")), "", "there is no log of rank 1 in attempt 0: its pod a never ran (ImagePullBackOff)"},
	} {
		e := &gang.Ending{Rank: 1, Pod: "a", UID: "a", Container: c.pod.Status.ContainerStatuses[0].Name, Log: c.tail}
		request, got := LogRequest{Options: corev1.PodLogOptions{TailLines: new(int64(1))}}, ""
		err := source.readEnding(t.Context(), request, joined(stored(t, gang.Record{Phase: gang.Failed}), c.pod), e, func(line LogLine) error {
			got += string(line.Text)
			return nil
		})
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALogThatBreaksOffIsFollowedOn(t *testing.T) {
	p := pod("a", bound("now", 0, 0), running)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case !strings.HasSuffix(r.URL.Path, "/log"):
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(p)
		case query.Has("sinceSeconds") && !query.Has("tailLines"):
			fmt.Fprintln(w, "after")
		default:
			w.Header().Set("Content-Length", "100")
			fmt.Fprintln(w, "before")
		}
	}))
	defer server.Close()
	got := ""
	f := &follower{
		source: &Source{Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), Note: func(note string) { got += note + "\n" }},
		emit:   func(line LogLine) error { got += string(line.Text); return nil },
	}
	request := LogRequest{Options: corev1.PodLogOptions{Follow: true, TailLines: new(int64(1))}}
	err := f.read(t.Context(), request.sources(joined(stored(t, gang.Record{Phase: gang.Running}), p))[0])
	if want := "before\nLost the log of rank 0: unexpected EOF\nafter\n"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
