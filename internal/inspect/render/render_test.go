package render

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/screen"
)

var now = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// expect compares what draw prints with want, which starts after its first newline.
func expect(t *testing.T, want string, draw func(*screen.Screen) error) {
	t.Helper()
	var out strings.Builder
	if err := draw(screen.New(&out)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), out.String()); diff != "" {
		t.Errorf("%s\nthe whole output:\n%s", diff, &out)
	}
}

func named(name string, g inspect.Gang) *inspect.Gang {
	g.Metadata = inspect.Metadata{Namespace: "team", Name: name, Created: now.Add(-3 * time.Hour)}
	return &g
}

func TestGet(t *testing.T) {
	gangs := []*inspect.Gang{
		named("llama", inspect.Gang{Phase: gang.Running, Reason: gang.ReasonStarted, Ready: 4, Size: 4, GPUs: 32, Restarts: 1, Progress: "step 12 of 100"}),
		named("big", inspect.Gang{
			Phase: gang.Queued, Reason: gang.ReasonNoRoom, Message: "16 of 17 pods fit", Size: 17, GPUs: 17, Position: 2, NextStart: now.Add(40 * time.Minute),
		}),
		named("night", inspect.Gang{Phase: gang.Queued, Reason: gang.ReasonOutsideWindow, Size: 2, NextStart: now.Add(10 * time.Hour)}),
		named("new", inspect.Gang{Phase: gang.Assembling, Message: "no record yet"}),
	}
	expect(t, `
NAME    PHASE        READY   GPUS   RESTARTS   AGE   REASON          DETAIL
llama   Running      4/4     32     1          3h    Started         step 12 of 100
big     Queued       0/17    17     0          3h    NoRoom          #2 in queue, expected in 40m: 16 of 17 pods fit
night   Queued       0/2     0      0          3h    OutsideWindow   starts Mon 2 Mar 22:00 UTC (in 10h)
new     Assembling   0/?     0      0          3h    -               no record yet
`, func(s *screen.Screen) error { return NewGangTable(s, Layout{}).Print(gangs, now) })
}

func TestAWatchPrintsChangesAndNotAgeing(t *testing.T) {
	g := named("llama", inspect.Gang{Phase: gang.Queued, Reason: gang.ReasonNoRoom, Size: 2})
	expect(t, `
NAMESPACE   NAME    PHASE        READY   GPUS   RESTARTS   AGE     REASON           DETAIL
team        llama   Queued       0/2     0      0          3h      NoRoom
team        llama   Running      2/2     0      0          5h      Started
`, func(s *screen.Screen) error {
		table := NewGangTable(s, Layout{Watch: true, Namespaces: true})
		for hours := range 4 {
			if hours == 2 {
				g.Phase, g.Reason, g.Ready = gang.Running, gang.ReasonStarted, 2
			}
			if err := table.Print([]*inspect.Gang{g}, now.Add(time.Duration(hours)*time.Hour)); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestDescribe(t *testing.T) {
	g := named("llama", inspect.Gang{
		Phase: gang.Restarting, Reason: gang.ReasonMemberFailed, Message: "pod llama-1-b exited with code 3", Since: now.Add(-2 * time.Second),
		Size: 2, Attempt: 1, Restarts: 1, OnFailure: gang.Restart, MaxRestarts: new(3), RetryAt: now.Add(time.Minute),
		Framework: "pytorch", Address: gang.NodeIP, Owners: []gang.OwnerRef{{Kind: "Job", Name: "llama"}},
		Demand:  corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("16"), "memory": resource.MustParse("64Gi")},
		Failure: &gang.Failure{Reason: gang.ReasonMemberFailed, Rank: 1, Pod: "llama-1-b", Node: "gpu-2", Container: "train", ExitCode: 3},
		Members: []inspect.Member{
			{Rank: gang.NoIndex, Pod: "llama-0-c", State: "Gated"},
			{Rank: 1, Pod: "llama-1-b", Node: "gpu-2", Address: "10.0.0.2", Ports: []int{20001, 20002, 20003}, State: "Error", Detail: "exit code 3", Earlier: true},
		},
		Events: []inspect.Event{{Time: now.Add(-time.Minute), Count: 2, Reason: "Placed", From: "muster", Message: "2 of 2 pods placed"}},
	})
	expect(t, `
Name:         llama
Namespace:    team
Owner:        job/llama
Created:      Mon 2 Mar 09:00 UTC (3h ago)
Framework:    pytorch, addressed by node-ip
Demand:       64Gi memory, 16 nvidia.com/gpu

Phase:        Restarting for 2s
Reason:       MemberFailed: pod llama-1-b exited with code 3
Ready:        0 of 2
Next start:   Mon 2 Mar 12:01 UTC (in 60s), after the restart delay
Attempt:      1 (on failure: restart; 1 of 3 spent)
Failed first: rank 1, pod llama-1-b on gpu-2, in attempt 0: train exited with code 3
What to do:   Read its log: `+"`muster logs llama -n team`"+`.

Ranks:
  RANK   POD         HOST    ADDRESS    PORTS         STATE
  -      llama-0-c   -       -          -             Gated
  1      llama-1-b   gpu-2   10.0.0.2   20001-20003   Error in attempt 0: exit code 3

Events:
  AGE        REASON   FROM     MESSAGE
  60s (x2)   Placed   muster   2 of 2 pods placed
`, func(s *screen.Screen) error {
		Describe(s, g, now, false)
		return s.Err()
	})
}

func TestALargeGangIsFoldedButItsOddRankIsShown(t *testing.T) {
	g := named("big", inspect.Gang{Phase: gang.Starting, Reason: gang.ReasonPlaced})
	for rank := range 1024 {
		g.Members = append(g.Members, inspect.Member{Rank: rank, Pod: fmt.Sprint("pod-", rank), State: "Running"})
	}
	g.Members[777].State = "ImagePullBackOff"
	for whole, pods := range map[bool]int{false: 9, true: 1024} {
		var out strings.Builder
		Describe(screen.New(&out), g, now, whole)
		text := out.String()
		if strings.Count(text, "pod-") != pods || !strings.Contains(text, "pod-777") || strings.Contains(text, "1015 more, mostly Running") == whole {
			t.Errorf("with whole=%t, want %d pods and pod-777 among them in:\n%s", whole, pods, text)
		}
	}
}

func node(name, status string, gpus, free *int64, holders ...inspect.Holder) *inspect.Node {
	return &inspect.Node{Metadata: inspect.Metadata{Name: name}, Status: status, GPUs: gpus, Free: free, Holders: holders}
}

func TestNodes(t *testing.T) {
	eight := new(int64(8))
	llama := func(gpus, retained int64) inspect.Holder {
		return inspect.Holder{Namespace: "team", Gang: "llama", GPUs: gpus, Retained: retained}
	}
	expect(t, `
NODE    STATUS     GPUS                               FREE      HELD BY
gpu-1   Ready      AAAAaaaa                           0/8       A llama
gpu-2   Ready      BBAAAA#·                           1/8       B other/bert  A llama  # 1 other pod
gpu-3   Ready      ········                           8/8
gpu-4   NotReady   xxxxxxxx                           0/8
gpu-5   Ready      AAAAAAAA························   192/256   A llama

201 of 288 GPUs free, with 1 whole node. 8 more are on nodes that take no gang.
A a gang's   a kept for it   # in no gang   x takes no gang   · free
`, func(s *screen.Screen) error {
		return Nodes(s, []*inspect.Node{
			node("gpu-1", "Ready", eight, new(int64(0)), llama(4, 4)),
			node("gpu-2", "Ready", eight, new(int64(1)), inspect.Holder{Namespace: "other", Gang: "bert", GPUs: 2}, llama(4, 0), inspect.Holder{GPUs: 1, Pods: 1}),
			node("gpu-3", "Ready", eight, eight),
			{Metadata: inspect.Metadata{Name: "gpu-4"}, Status: "NotReady", GPUs: eight, Free: new(int64(0)), Closed: true},
			node("gpu-5", "Ready", new(int64(256)), new(int64(192)), llama(64, 0)),
		}, "team", Layout{})
	})
	expect(t, `
NODE    STATUS   GPUS       FREE   HELD BY
gpu-1   Ready    AAAA????   ?/8    A llama

4 GPUs held.
A a gang's   ? free, or another namespace's
`, func(s *screen.Screen) error {
		return Nodes(s, []*inspect.Node{node("gpu-1", "Ready", eight, nil, llama(4, 0))}, "team", Layout{})
	})
}

func TestLogLine(t *testing.T) {
	for name, c := range map[string]struct {
		text       string
		alone, raw bool
		want       string
	}{
		"the rank is as wide as the highest":   {text: "loss\t0.5 損失\n", want: "[ 3] loss\t0.5 損失\n"},
		"one rank has no prefix":               {text: "loss\r\n", alone: true, want: "loss\n"},
		"an empty line is kept":                {text: "\n", alone: true, want: "\n"},
		"a bar's return to the start is not":   {text: "\r", want: ""},
		"colours and cursor moves are dropped": {text: "\x1b[1;31mred\x1b[0m\x1b[2J\n", want: "[ 3] red\n"},
		"other sequences are shown as text":    {text: "\x1b]0;title\a\u009b\u202e\xff\b\n", want: `[ 3] \x1b]0;title\a\u009b\u202e\xff\b` + "\n"},
		"dropping one does not make another":   {text: "\x1b\x1b[0m[2J\n", want: `[ 3] \x1b[2J` + "\n"},
		"raw passes every byte of one rank":    {text: "\x1b[31m10%\r", alone: true, raw: true, want: "\x1b[31m10%\r"},
		"raw keeps the prefix of several":      {text: "\x1b[31m10%\r", raw: true, want: "[ 3] \x1b[31m10%\n"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, "\n"+c.want, func(s *screen.Screen) error {
				return LogLine(s, inspect.LogLine{Rank: 3, Size: 16, Alone: c.alone, Text: []byte(c.text)}, c.raw)
			})
		})
	}
}
