package health

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/versioned"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestWhoIsBlamed(t *testing.T) {
	// A step is "WORK/RUN fails NODE", "WORK/RUN runs NODE" or "days N".
	for name, c := range map[string]struct{ steps, want string }{
		"one failure":                     {"a/1 fails x", ""},
		"the run does well elsewhere":     {"a/1 fails x, a/1 runs y", "x"},
		"the run does well in place":      {"a/1 fails x, a/1 runs x", ""},
		"a script that fails everywhere":  {"a/1 fails x, a/1 fails y, b/2 fails x, b/2 fails y", ""},
		"one script, submitted again":     {"a/1 fails x, a/2 fails x, a/3 fails x", ""},
		"unrelated gangs":                 {"a/1 fails x, b/2 fails x", "x"},
		"success clears suspicion":        {"a/1 fails x, b/2 fails x, c/3 runs x", ""},
		"success does not clear a proof":  {"a/1 fails x, a/1 runs y, c/3 runs x", "x"},
		"a later failure undoes a proof":  {"a/1 fails x, a/1 runs y, a/1 fails y", ""},
		"a script that fails at times":    {"a/1 fails x, a/1 fails y, a/1 runs z", ""},
		"a proof lasts for its half-life": {"a/1 fails x, a/1 runs y, days 2", "x"},
		"and no longer":                   {"a/1 fails x, a/1 runs y, days 3", ""},
	} {
		blame, now := Blame{}, noon
		for step := range strings.SplitSeq(c.steps, ", ") {
			words := strings.Fields(step)
			switch work, run, _ := strings.Cut(words[0], "/"); {
			case work == "days":
				now = now.AddDate(0, 0, int(words[1][0]-'0'))
			case words[1] == "fails":
				blame.Failed(words[2], work, run, now)
			default:
				blame.RanWell(run, sets.New(words[2]))
			}
		}
		stored, err := Decode(Report{Blame: blame}.Encode())
		scores := stored.Blame.Scores(now)
		maps.DeleteFunc(scores, func(_ string, score float64) bool { return score < Blamed })
		if got := strings.Join(slices.Sorted(maps.Keys(scores)), " "); got != c.want || err != nil {
			t.Errorf("%s: blamed %q (%v), want %q", name, got, err, c.want)
		}
	}
}

func TestBlameFitsAConfigMap(t *testing.T) {
	blame := Blame{}
	for i := range (maxMarked + 10) * (perNode + 1) {
		blame.Failed(fmt.Sprintf("%0253d", i/(perNode+1)), gang.Digest(fmt.Sprint(i)), gang.Digest(fmt.Sprint(-i)), noon)
	}
	if size := len(Report{Blame: blame}.Encode()); size > 1<<19 || len(blame) != maxMarked {
		t.Errorf("%d nodes take %d bytes", len(blame), size)
	}
	if blame.Scores(noon.Add(forgotten + time.Second)); len(blame) > 0 {
		t.Errorf("%d nodes are never forgotten", len(blame))
	}
	if _, err := Decode(`{"version": 2, "blame": []}`); !errors.Is(err, versioned.ErrNewer) {
		t.Errorf("a later format gives %v", err)
	}
}

func TestRules(t *testing.T) {
	rules := DefaultRules()
	if err := rules.Set("KernelDeadlock: Leave, GpuMemWatch:ignore,example.com/burn-in=running:avoid"); err != nil {
		t.Fatal(err)
	}
	for signals, want := range map[string]Action{
		"Ready": Ignore, "GpuMemWatch": Ignore, "!GpuPcieWatch": Ignore, "example.com/burn-in=done": Ignore, "example.com/burn-in=running": Avoid,
		"GpuThermalWatch FrequentKubeletRestart": PlaceNothing, "KernelDeadlock": Leave, "autopilot.ibm.com/gpuhealth=WARN SysLogsXIDError": Leave,
	} {
		node := &corev1.Node{}
		for signal := range strings.FieldsSeq(signals) {
			if key, value, isLabel := strings.Cut(signal, "="); isLabel {
				node.Labels = map[string]string{key: value}
			} else if name, off := strings.CutPrefix(signal, "!"); off {
				node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeConditionType(name), Status: corev1.ConditionFalse})
			} else {
				node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeConditionType(name), Status: corev1.ConditionTrue})
			}
		}
		if got := rules.Read(node).Action; got != want {
			t.Errorf("%s: %s, want %s", signals, got, want)
		}
	}
	for _, bad := range []string{"", "Sick", "Sick:drain", "a=:leave", "not a name:leave"} {
		if rules.Set(bad) == nil {
			t.Errorf("%q is taken for a rule", bad)
		}
	}
}

func TestMaintenance(t *testing.T) {
	for text, want := range map[string]Action{"2030-01-01T12:00:00Z": Ignore, "2030-01-01t14:00:00+02:00": Ignore, "Friday": PlaceNothing, "": PlaceNothing} {
		node := &corev1.Node{}
		node.Annotations = map[string]string{gang.AnnotationMaintenance: " " + text + "\n"}
		if got := (Rules{}).Read(node); got.Action != want || got.Maintenance.Equal(noon) != (want == Ignore) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}
