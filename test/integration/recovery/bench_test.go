package recovery

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

// BenchmarkRebind crashes one rank of a Job of 64. It reports the time from the
// creation of the last new pod until all are bound again, whose aim is under
// 2 s, and the time from the crash, most of which is the Job controller's delay.
//
//	go test ./test/integration/recovery -run '^$' -bench Rebind -benchtime 5x
func BenchmarkRebind(b *testing.B) {
	const size = 64
	s := clustertest.Serial(b)
	s.AddNodes(s.Node("n").Nodes(size)...)
	var rebind, slowest, outage time.Duration
	for i := 0; b.Loop(); i++ {
		// A new gang each time, because the delays grow with every restart.
		name := fmt.Sprint(train, i)
		job := s.Gang(name).GPUs(8).Job(size)
		s.Create(job)
		pods := s.WaitRunning(name, size)
		// The API server closes a watch that falls behind in a burst.
		watcher := &cache.ListWatch{WatchFuncWithContext: s.Client.CoreV1().Pods(s.Namespace).Watch}
		events, err := watchtools.NewRetryWatcherWithContext(b.Context(), newest(s), watcher)
		s.Must(err)
		crashed := time.Now()
		s.Exit(pods[size/2], 1)
		created, bound := timeRebind(b, events, size)
		rebind, slowest, outage = rebind+bound.Sub(created), max(slowest, bound.Sub(created)), outage+bound.Sub(crashed)
		s.Delete(job)
		s.WaitMembers(name, 0, clustertest.Exists)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rebind.Seconds()/float64(b.N), "s/rebind")
	b.ReportMetric(slowest.Seconds(), "s/slowest-rebind")
	b.ReportMetric(outage.Seconds()/float64(b.N), "s/crash-to-bound")
}

func newest(s *clustertest.Scope) string {
	list, err := s.Client.CoreV1().Pods(s.Namespace).List(s.T.Context(), metav1.ListOptions{Limit: 1})
	s.Must(err)
	return list.ResourceVersion
}

// timeRebind says when the last pod was created, and when the last of attempt 1 was bound.
func timeRebind(b *testing.B, events apiwatch.Interface, size int) (created, bound time.Time) {
	defer events.Stop()
	defer time.AfterFunc(clustertest.Patience, events.Stop).Stop()
	rebound := map[string]bool{}
	for event := range events.ResultChan() {
		if event.Type == apiwatch.Added {
			created = time.Now()
		}
		if pod, ok := event.Object.(*corev1.Pod); ok && pod.Annotations[gang.AnnotationAttempt] == "1" {
			if rebound[pod.Name] = true; len(rebound) == size {
				return created, time.Now()
			}
		}
	}
	b.Fatalf("%d of %d pods were bound again", len(rebound), size)
	return created, bound
}
