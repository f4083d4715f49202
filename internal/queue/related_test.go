package queue_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

func selecting(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

type podRule func(*corev1.PodSpec)

func avoiding(key, app string) podRule {
	return func(spec *corev1.PodSpec) {
		terms := []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: selecting(app)}}
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
}

func joining(key, app string) podRule {
	return func(spec *corev1.PodSpec) {
		terms := []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: selecting(app)}}
		spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
}

func spreading(key, app string) podRule {
	return func(spec *corev1.PodSpec) {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: key, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting(app)}}
	}
}

func podOf(app string, rules []podRule) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Labels: map[string]string{"app": app}}}
	for _, rule := range rules {
		rule(&pod.Spec)
	}
	return pod
}

// are gives a holder pods named ID-0 and up, with a label and some rules.
func are(h *queue.Holder, app string, rules ...podRule) *queue.Holder {
	for i := range h.Assignments {
		h.Assignments[i].Pod, h.Assignments[i].Demand.Traits = types.UID(fmt.Sprint(h.ID, "-", i)), place.DemandOf(podOf(app, rules)).Traits
	}
	return h
}

// wants labels a waiter's members with its ID, and gives them some rules.
func wants(w *queue.Waiter, rules ...podRule) {
	pod := podOf(string(w.ID), rules)
	for i := range w.Request.Members {
		w.Request.Members[i].Shape, w.Request.Members[i].Demand.Traits = place.ShapeOf(pod), place.DemandOf(pod).Traits
	}
}

func TestTheGangThatIsReallyInTheWayIsEvicted(t *testing.T) {
	const host = corev1.LabelHostname
	for name, tc := range map[string]struct {
		// arrange fills the nodes a1, a2 and b1 of the pools a and b, for a waiter of priority 10 with one pod of 8 GPUs.
		arrange func(*world, *queue.Waiter)
		want    []string
	}{
		"one that repels it from another node of the domain": {
			func(w *world, u *queue.Waiter) {
				wants(u)
				u.Request.Members[0].Host = "a2"
				are(w.run("x", 0, 1, "a1"), "x", avoiding("pool", "urgent"))
				w.run("bystander", 0, 1, "a1")
			},
			[]string{"x is evicted from a1 for urgent", "urgent: Preempting, keeps a2"},
		},
		"one that it avoids, with the one that has the room": {
			func(w *world, u *queue.Waiter) {
				wants(u, avoiding("pool", "x"))
				u.Request.Members[0].Host = "a2"
				are(w.run("x", 0, 1, "a1"), "x")
				are(w.run("elsewhere", 0, 1, "b1"), "x")
				w.run("y", 0, 1, "a2")
			},
			[]string{"x is evicted from a1 for urgent", "y is evicted from a2 for urgent", "urgent: Preempting, keeps a2"},
		},
		"nobody from a node that it could not use anyway": {
			func(w *world, u *queue.Waiter) {
				wants(u)
				are(w.run("equal", 0, 1, "a1"), "x", avoiding("pool", "urgent")).Priority = 10
				w.run("bystander", 0, 8, "a2")
				w.run("dearer", 0, 8, "b1").Priority = 5
			},
			[]string{"dearer is evicted from b1 for urgent", "urgent: Preempting, keeps b1"},
		},
		"not the one that it must run beside": {
			func(w *world, u *queue.Waiter) {
				wants(u, joining(host, "cache"))
				are(w.run("cache", 0, 0, "b1"), "cache")
				w.run("bystander", 0, 8, "a1", "a2")
				w.run("x", 0, 8, "b1").Priority = 5
			},
			[]string{"x is evicted from b1 for urgent", "urgent: Preempting, keeps b1"},
		},
		"nobody, if it would have to evict that one": {
			func(w *world, u *queue.Waiter) {
				wants(u, joining(host, "cache"))
				are(w.run("cache", 0, 1, "b1"), "cache")
			},
			[]string{"urgent: NoRoom"},
		},
		"one in the domain that its spread leaves it": {
			func(w *world, u *queue.Waiter) {
				wants(u, spreading("pool", "urgent"))
				are(w.run("equal", 0, 1, "a1"), "urgent").Priority = 10
				w.run("bystander", 0, 8, "a2")
				w.run("x", 0, 8, "b1").Priority = 5
			},
			[]string{"x is evicted from b1 for urgent", "urgent: Preempting, keeps b1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a1", "a2", "b1")
			urgent := w.submit("urgent", 0, 1, 8)
			urgent.Priority = 10
			tc.arrange(w, urgent)
			w.expect(t, tc.want...)
		})
	}
}

func TestGangsOfOnePassKeepApart(t *testing.T) {
	w := newWorld("a1", "a2", "b1")
	wants(w.submit("first", 0, 1, 1), avoiding("pool", "second"))
	wants(w.submit("second", 0, 1, 1))
	wants(w.submit("third", 0, 1, 1))
	w.expect(t, "first starts on a1", "second starts on b1", "third starts on a1")
}

func TestNoBackfillRepelsTheHead(t *testing.T) {
	w := newWorld("a1", "a2")
	w.MaxDeferral = 0
	w.run("x", hour, 8, "a1")
	head := w.submit("head", 0, 1, 8)
	wants(head)
	head.Request.Members[0].Host = "a1"
	wants(w.submit("long", 2*hour, 1, 1), avoiding("pool", "head"))
	wants(w.submit("brief", hour/2, 1, 1), avoiding("pool", "head"))
	w.expect(t, "brief starts on a2", "head: NoRoom, keeps a1", "long: BehindOthers")
}
