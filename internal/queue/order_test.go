package queue_test

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/muster/muster/internal/queue"
)

func fullWorld() *world {
	w := newWorld("a", "b")
	w.run("busy", 0, 8, "a", "b").Protected = true
	return w
}

func TestOrder(t *testing.T) {
	w := fullWorld()
	w.submit("long", 100*hour, 1, 8)
	w.submit("undeclared", 0, 1, 1)
	w.submit("short", hour, 1, 1)
	w.submit("multi-node", hour, 2, 8)
	w.submit("urgent", 1000*hour, 1, 8).Priority = 1
	w.expectOrder(t, "urgent multi-node short undeclared long")

	w.MaxDeferral = 0
	w.expectOrder(t, "urgent long undeclared short multi-node")
}

func TestNobodyIsPassedForEver(t *testing.T) {
	w := fullWorld()
	w.submit("long", 10000*hour, 1, 8)
	w.submit("wide", 10000*hour, 2, 8)
	w.now = w.now.Add(w.MaxDeferral / 16)
	w.submit("soon", time.Second, 1, 1)
	w.now = noon.Add(w.MaxDeferral)
	w.submit("late", time.Second, 1, 1)
	w.expectOrder(t, "wide soon long late")
}

func TestTheHeadYieldsOnlyToPriority(t *testing.T) {
	w := fullWorld()
	w.submit("head", 100*hour, 1, 8)
	w.pass()
	w.submit("short", time.Minute, 1, 1)
	w.expectOrder(t, "head short")
	w.submit("urgent", 0, 1, 1).Priority = 1
	w.expectOrder(t, "urgent head short")
}

func TestAgeingReordersButNeverPreempts(t *testing.T) {
	w := newWorld("a")
	w.run("busy", 0, 8, "a").Priority = 10
	w.submit("old", 0, 1, 8)
	w.now = w.now.Add(2 * hour)
	w.submit("new", 0, 1, 8).Priority = 10
	w.expectOrder(t, "new old")
	w.Ageing = 6
	w.expect(t, "old: NoRoom, keeps a", "new: NoRoom")
	w.end("busy")
	w.now = w.now.Add(time.Second)
	w.expect(t, "old starts on a", "new: NoRoom, keeps a")
	w.expect(t, "new: NoRoom, keeps a")
}

func TestFairShare(t *testing.T) {
	w := newWorld("a", "b")
	w.run("busy", 0, 4, "a", "a", "b")
	w.run("unlabelled", 0, 4, "b").Gang = false
	for _, id := range []queue.ID{"team1", "team2", "other1", "other2", "other3"} {
		w.submit(id, 0, 1, 8).Namespace = string(id[:len(id)-1])
	}
	w.expectOrder(t, "team1 team2 other1 other2 other3")
	w.FairShare = true
	w.expectOrder(t, "other1 other2 team1 other3 team2")
	w.Weights = map[string]int{"team": 4}
	w.expectOrder(t, "other1 team1 team2 other2 other3")

	w.now = w.now.Add(w.MaxDeferral)
	w.submit("newcomer", 0, 1, 8).Namespace = "new"
	w.expectOrder(t, "team1 team2 other1 other2 other3 newcomer")
}

func (w *world) cap(t testing.TB, caps string) {
	t.Helper()
	if err := w.Caps.Set(caps); err != nil {
		t.Fatal(err)
	}
}

func TestCaps(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.cap(t, "*:nvidia.com/gpu=0, team:nvidia.com/gpu=10, team:pods=2")
	w.MaxDeferral = 0
	w.submit("first", 0, 1, 8)
	w.submit("second", 0, 1, 8)
	w.submit("small", 0, 1, 1)
	w.submit("third-pod", 0, 1, 1)
	w.submit("guest", 0, 1, 1).Namespace = "guests"
	w.submit("no-gpu", 0, 1, 0).Namespace = "guests"
	result := w.expect(t, "first starts on a", "small starts on b", "no-gpu starts on a", "second: NamespaceCap", "third-pod: NamespaceCap", "guest: NamespaceCap")
	for i, want := range map[int]string{
		0: "its 8 nvidia.com/gpu would take namespace team over its cap of 10",
		2: "its 1 nvidia.com/gpu alone would exceed the cap of 0 on namespace guests: it cannot start until the cap is raised",
	} {
		if got := result.Waits[i].Message; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCapTrimsAnElasticGang(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.cap(t, "team:nvidia.com/gpu=20")
	w.submit("elastic", 0, 3, 8).Request.Min = 1
	w.expect(t, "elastic starts on a b")
}

func TestSmallGangsDoNotKeepALargeOneAtTheCap(t *testing.T) {
	w := newWorld("a", "b", "c")
	w.cap(t, "team:nvidia.com/gpu=16")
	w.run("busy", 100*hour, 1, "a")
	w.submit("large", 0, 2, 8)
	w.submit("hopeless", 0, 3, 8)
	w.submit("early", 0, 1, 1)
	w.expect(t, "early starts on a", "large: NamespaceCap", "hopeless: NamespaceCap")
	w.end("early")
	w.now = w.now.Add(w.Patience)
	w.submit("late", 0, 1, 1)
	w.expect(t, "large: NamespaceCap", "hopeless: NamespaceCap", "late: NamespaceCap")
	w.end("busy")
	w.expect(t, "large starts on a b", "hopeless: NamespaceCap", "late: NamespaceCap")
}

func TestBadFlagsAreNamed(t *testing.T) {
	for arg, want := range map[string]string{
		"--priority-ageing=NaN":           "--priority-ageing is NaN",
		"--max-deferral=-1h":              "--max-deferral is -1h",
		"--reservation-patience=0":        "--reservation-patience is 0s",
		"--hold-timeout=-1s":              "--hold-timeout is -1s",
		"--namespace-weight=a=0":          "--namespace-weight of a is 0",
		"--namespace-weight=A=1":          `"A" is not a namespace's name`,
		"--namespace-cap=a=8":             "expected NAMESPACE:RESOURCE=QUANTITY",
		"--namespace-cap=a:gpu=8":         `"gpu" is not a resource`,
		"--namespace-cap=a:cpu=-1":        `"-1" is not a quantity`,
		"--namespace-cap=a b:memory=1Gi":  `"a b" is not a namespace's name`,
		"--namespace-cap=a:memory=plenty": `"plenty" is not a quantity`,
	} {
		c, flags := queue.DefaultConfig(), pflag.NewFlagSet("", pflag.ContinueOnError)
		c.AddFlags(flags)
		err := flags.Parse([]string{arg})
		if err == nil {
			err = c.Validate()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}
}
