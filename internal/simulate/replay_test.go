package simulate_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/html"

	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/simulate"
	"github.com/muster/muster/internal/teams"
)

func options(nodes int, declare float64) simulate.Options {
	return simulate.Options{Nodes: nodes, GPUsPerNode: 8, Declare: declare, Queue: queue.DefaultConfig()}
}

func replay(t testing.TB, jobs []simulate.Job, o simulate.Options) []simulate.Run {
	t.Helper()
	runs, err := simulate.Replay(t.Context(), jobs, o)
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func page(t testing.TB, jobs []simulate.Job, o simulate.Options) string {
	t.Helper()
	var text strings.Builder
	runs := replay(t, jobs, o)
	if err := simulate.WriteHTML(&text, "<trace>", runs, simulate.Summarise(runs, o)); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func job(name string, submitted, hours, gpus int) simulate.Job {
	return simulate.Job{Name: name, Submitted: time.Duration(submitted) * time.Hour, Duration: time.Duration(hours) * time.Hour, GPUs: gpus}
}

var contended = []simulate.Job{job("first", 0, 4, 8), job("wide", 1, 2, 12), job("brief", 2, 1, 8), job("huge", 2, 1, 17)}

func TestReplayReportsWaitsAndUse(t *testing.T) {
	for declare, want := range map[float64]string{
		2: `3 jobs on 2 nodes of 8 GPUs, limits declared at 2 times the duration. Waits are in hours.

        GPUS  JOBS  MEAN  MEDIAN   P95   MAX
           8     2  0.00    0.00  0.00  0.00
          12     1  3.00    3.00  3.00  3.00
  multi-node     1  3.00    3.00  3.00  3.00
         all     3  1.00    0.00  3.00  3.00

GPU utilisation: 66.7% over 6.0 hours, 66.7% while jobs wait.
Left out: 1 job too large for this cluster.
`,
		0: `3 jobs on 2 nodes of 8 GPUs, no limits declared. Waits are in hours.

        GPUS  JOBS  MEAN  MEDIAN   P95   MAX
           8     2  2.00    0.00  4.00  4.00
          12     1  3.00    3.00  3.00  3.00
  multi-node     1  3.00    3.00  3.00  3.00
         all     3  2.33    3.00  4.00  4.00

GPU utilisation: 57.1% over 7.0 hours, 60.0% while jobs wait.
Left out: 1 job too large for this cluster.
`,
	} {
		var got strings.Builder
		o := options(2, declare)
		if err := simulate.Summarise(replay(t, contended, o), o).WriteText(&got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got.String()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestSummaryKeepsItsJSONKeys(t *testing.T) {
	o := options(2, 2)
	data, err := json.Marshal(simulate.Summarise(replay(t, contended, o), o))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"meanWaitHours":1,`, `"multiNodeMeanWaitHours":3,`, `"multiNodeMaxWaitHours":3,`, `"tooLargeJobs":1,`} {
		if !strings.Contains(string(data), want) {
			t.Errorf("no %s in %s", want, data)
		}
	}
}

func TestReplayNeverOvercommits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	jobs := make([]simulate.Job, 200)
	for i := range jobs {
		jobs[i] = job("", i, random.IntN(12), random.IntN(1<<random.IntN(6)))
	}
	for _, declare := range []float64{0, 1, 3} {
		runs := replay(t, jobs, options(4, declare))
		for _, r := range runs {
			used := map[int]int{}
			if len(r.Turns) != 1 || r.WaitHours() < 0 {
				t.Fatalf("%+v did not run after its submission", r)
			}
			for _, other := range runs {
				turn, start := other.Turns[0], r.Turns[0].Start
				for _, pod := range turn.Pods {
					if !turn.Start.After(start) && turn.End.After(start) {
						if used[pod.Node] += pod.GPUs; used[pod.Node] > 8 {
							t.Fatalf("node %d is overcommitted at %v", pod.Node, start)
						}
					}
				}
			}
		}
	}
}

func TestReplayWithTeams(t *testing.T) {
	jobs := []simulate.Job{job("hog", 0, 10, 16), job("owed", 1, 2, 8), job("capped", 1, 1, 16)}
	jobs[0].User, jobs[1].User, jobs[2].User = "guest", "ann", "ann"
	o := options(2, 0)
	var err error
	if o.Queue.Teams, err = teams.Parse("{pools: [{name: p, nodeSelector: {a: b}}], teams: [{name: red, namespaces: [ann], guarantee: {p: 8}, cap: {p: 8}}], minRuntime: 3h}", nil); err != nil {
		t.Fatal(err)
	}
	s := simulate.Summarise(replay(t, jobs, o), o)
	waited := simulate.Waits{Jobs: 1, Mean: 2, Median: 2, P95: 2, Max: 2}
	if diff := cmp.Diff([]simulate.Team{{Name: "guest", Waits: waited, GPUHours: 160, Evictions: 1}, {Name: "red", Waits: waited, GPUHours: 16}}, s.ByTeam); diff != "" || s.TooLarge != 1 {
		t.Error(diff, s.TooLarge)
	}
	if !strings.Contains(page(t, jobs, o), "<td>red</td>") {
		t.Error("the page lacks the teams")
	}
}

func TestReplayStopsWhenAsked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	o := options(2, 0)
	o.Progress = func(int, int) { cancel() }
	if _, err := simulate.Replay(ctx, contended, o); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPageKeepsNamesAsTextAndLoadsNothing(t *testing.T) {
	const name = `</title></svg><script src="x">alert(1)</script>`
	root, err := html.Parse(strings.NewReader(page(t, []simulate.Job{job(name, 0, 1, 16), job(name, 0, 1, 3)}, options(2, 2))))
	if err != nil {
		t.Fatal(err)
	}
	shown, bars := 0, 0
	for n := range root.Descendants() {
		if n.Type == html.TextNode && strings.Contains(n.Data, name) {
			shown++
		}
		if n.Type == html.ElementNode && n.Data == "rect" {
			bars++
		}
		for _, a := range n.Attr {
			if a.Key == "src" || a.Key == "href" || strings.Contains(a.Val, "ZgotmplZ") {
				t.Errorf("<%s %s=%q>", n.Data, a.Key, a.Val)
			}
		}
	}
	if shown != 3 || bars != 2 {
		t.Errorf("%d bars show the name %d times, want two bars and one row", bars, shown)
	}
}

func TestMeterWaitsASecondAndThenPrintsRarely(t *testing.T) {
	var out strings.Builder
	now := time.Unix(0, 0)
	m := simulate.Meter{Out: &out, Now: func() time.Time { return now }}
	for started := range 8 {
		m.Update(started, 8)
		now = now.Add(900 * time.Millisecond)
	}
	if want := "Replaying: 2 of 8 jobs started (25%)\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
