package recovery

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

// BenchmarkRestart crashes one rank of a Job of 64, five times in a row. For the first and the fifth restart it reports
// the time from the crash until all are bound again, and how much of that passed before the last old pod had stopped,
// before the last new one was created, and before Muster's own delay was over.
//
//	go test ./test/integration/recovery -run '^$' -bench Restart -benchtime 3x
func BenchmarkRestart(b *testing.B) {
	const size, restarts = 64, 5
	for kind, edit := range map[string]func(*batchv1.Job){"Indexed": indexed, "NonIndexed": notIndexed} {
		b.Run(kind, func(b *testing.B) {
			s := clustertest.Serial(b).WithNodes(size)
			sums := map[string]time.Duration{}
			for i := 0; b.Loop(); i++ {
				name := fmt.Sprint(train, i)
				job := s.Gang(name).GPUs(8).Set("max-restarts", fmt.Sprint(restarts)).Job(size, edit)
				s.Create(job)
				for attempt := 1; attempt <= restarts; attempt++ {
					pods := s.WaitRunning(name, size)
					time.Sleep(settle)
					times := timeRestart(s, pods, attempt)
					state := s.WaitPhase(name, gang.Running).State
					if which := map[int]string{1: "first", restarts: "fifth"}[attempt]; which != "" {
						sums[which+"-bound"] += times.bound.Sub(times.crashed)
						sums[which+"-stopped"] += times.stopped.Sub(times.crashed)
						sums[which+"-created"] += times.created.Sub(times.crashed)
						sums[which+"-delay"] += state.RetryAt.Sub(times.crashed)
					}
				}
				s.Delete(job)
				s.WaitMembers(name, 0, clustertest.Exists)
			}
			b.ReportMetric(0, "ns/op")
			for name, sum := range sums {
				b.ReportMetric(sum.Seconds()/float64(b.N), "s/"+name)
			}
		})
	}
}

// settle lets the Job controller finish with a start, and save up its client's burst again.
const settle = 5 * time.Second

// BenchmarkTypo reports the time from creating a Job whose script fails at once until it is Failed, with every default.
func BenchmarkTypo(b *testing.B) {
	s := clustertest.Serial(b).WithNodes(8)
	for i := 0; b.Loop(); i++ {
		name := fmt.Sprint(train, i)
		s.Create(s.Gang(name).GPUs(8).Shell("pyhton train.py").Job(8))
		s.WaitJob(name, batchv1.JobFailed)
	}
}

type restartTimes struct{ crashed, stopped, created, bound time.Time }

// timeRestart crashes one of the pods, and waits until an attempt is bound.
func timeRestart(s *clustertest.Scope, pods []*corev1.Pod, attempt int) (t restartTimes) {
	client := s.Client.CoreV1().Pods(s.Namespace)
	list, err := client.List(s.T.Context(), metav1.ListOptions{Limit: 1})
	s.Must(err)
	// The API server closes a watch that falls behind in a burst.
	events, err := watchtools.NewRetryWatcherWithContext(s.T.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: client.Watch})
	s.Must(err)
	defer events.Stop()
	defer time.AfterFunc(clustertest.Patience, events.Stop).Stop()

	t.crashed = time.Now()
	s.Exit(pods[len(pods)/2], 1)
	stopped, created, bound := map[string]bool{}, map[string]bool{}, map[string]bool{}
	note := func(seen map[string]bool, pod *corev1.Pod, last *time.Time) {
		if !seen[pod.Name] {
			seen[pod.Name], *last = true, time.Now()
		}
	}
	for event := range events.ResultChan() {
		switch pod := event.Object.(*corev1.Pod); {
		case !clustertest.Bound(pod):
			note(created, pod, &t.created)
		case pod.Annotations[gang.AnnotationAttempt] == fmt.Sprint(attempt):
			note(bound, pod, &t.bound)
		case pod.Annotations[gang.AnnotationAttempt] == fmt.Sprint(attempt-1) && clustertest.Ended(pod):
			note(stopped, pod, &t.stopped)
		}
		if len(bound) == len(pods) {
			return t
		}
	}
	s.T.Fatalf("%d of %d pods were bound again", len(bound), len(pods))
	return t
}
