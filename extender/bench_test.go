package extender

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
)

const (
	clusterSize = 5000
	// sampleSize is how many nodes kube-scheduler offers in a cluster of that size.
	sampleSize = 500
	gangSize   = 1024

	gpu corev1.ResourceName = "nvidia.com/gpu"
)

type deaf struct{}

func (deaf) GangChanged(gang.Key) {}
func (deaf) RoomChanged()         {}

// BenchmarkFilter times the whole handler, from the request's bytes to the reply's, while a large gang has a plan.
// Each call offers another sample, so a member mostly has to change its node, and some nodes are barred to another pod with GPUs.
func BenchmarkFilter(b *testing.B) {
	for name, pod := range map[string]*corev1.Pod{"member": memberOf(0), "other": podOf("other", "0"), "other-with-gpus": podOf("other", "8")} {
		b.Run(name, func(b *testing.B) {
			book, nodes := plannedLedger(b)
			handler := (&Extender{Ledger: book, Log: logr.Discard()}).Handler()
			var bodies [][]byte
			for first := range clusterSize / sampleSize {
				var sample []string
				for i := first; i < clusterSize; i += clusterSize / sampleSize {
					sample = append(sample, nodes[i])
				}
				body, err := json.Marshal(extenderv1.ExtenderArgs{Pod: pod, NodeNames: &sample})
				if err != nil {
					b.Fatal(err)
				}
				bodies = append(bodies, body)
			}
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				reply := post(handler, "filter", bodies[len(took)%len(bodies)])
				took = append(took, time.Since(start))
				if !bytes.Contains(reply.Body.Bytes(), []byte(`"NodeNames":["node-`)) {
					b.Fatal(reply.Body)
				}
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs")
		})
	}
}

func plannedLedger(b *testing.B) (book *ledger.Ledger, nodes []string) {
	config := ledger.Config{Queue: queue.DefaultConfig(), BarrierTimeout: time.Hour, Now: time.Now}
	config.Queue.GPUs = []corev1.ResourceName{gpu}
	book = ledger.New(config)
	book.Lead(deaf{})
	b.Cleanup(book.Resign)
	room := corev1.ResourceList{gpu: resource.MustParse("8"), corev1.ResourcePods: resource.MustParse("110")}
	for i := range clusterSize {
		nodes = append(nodes, fmt.Sprint("node-", i))
		book.SetNode(ledger.NodeOf(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodes[i]}, Status: corev1.NodeStatus{Allocatable: room}}))
	}
	for i := range gangSize {
		book.SetPod(ledger.PodOf(memberOf(i), gang.Defaults{}))
	}
	view := book.View(gang.Key{Namespace: "ns", Name: "g"}, nil)
	want := &lifecycle.Want{Spec: view.Members[0].Spec, Since: time.Now()}
	for rank, m := range view.Members {
		want.Assignments = append(want.Assignments, place.Assignment{Rank: rank, Demand: m.Demand, Pod: m.UID})
	}
	book.Settle(view, lifecycle.Usage{Want: want}, func(*member.Member) []*corev1.NodeSelector { return nil })
	round := book.Round()
	book.Commit(round, queue.Pass(config.Queue, round.Snapshot))
	return book, nodes
}

func podOf(name, gpus string) *corev1.Pod {
	requests := corev1.ResourceList{gpu: resource.MustParse(gpus)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

func memberOf(index int) *corev1.Pod {
	pod := podOf(fmt.Sprint("g-", index), "8")
	pod.Labels = map[string]string{gang.Label: "g"}
	pod.Annotations = map[string]string{gang.AnnotationGang: "g", gang.Prefix + "size": strconv.Itoa(gangSize)}
	return pod
}
