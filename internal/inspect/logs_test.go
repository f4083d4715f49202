package inspect

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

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
		"the current pod of each rank":          {gang.Running, pod("new-1", bound("now", 1, 1), running), LogRequest{}, "[new-0/train new-1/train]"},
		"only the ranks that are asked for":     {gang.Running, pod("new-1", bound("now", 1, 1), running), LogRequest{Ranks: []int{1}}, "[new-1/train]"},
		"two attempts are not mixed":            {gang.Starting, pod("new-1", bound("now", 1, 1)), LogRequest{}, "[new-0/train]"},
		"a gang that is down shows what it has": {gang.Failed, pod("new-1"), LogRequest{}, "[new-0/train old-1/train]"},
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

func TestCulprit(t *testing.T) {
	on := bound("now", 0, 1)
	restarted := func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1}
	}
	for want, p := range map[string]*corev1.Pod{
		"a, previous false": pod("a", on, exited(corev1.PodFailed, 1, "Error")),
		"a, previous true":  pod("a", on, running, restarted),
		"rank 1 failed first, but its pod a never ran (ImagePullBackOff)":  pod("a", on, waiting("ImagePullBackOff", "")),
		"rank 1 failed first, but its pod a has gone, and its log with it": pod("a", on, running, func(p *corev1.Pod) { p.UID = "namesake" }),
	} {
		g := joined(stored(t, gang.Record{Phase: gang.Failed, Failure: &gang.Failure{Rank: 1, Pod: "a", UID: "a"}}), p)
		source, err := new(LogRequest).culprit(g)
		got := fmt.Sprintf("%s, previous %t", source.Pod, source.options.Previous)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
