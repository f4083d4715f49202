package queue_test

import (
	"testing"
)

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
