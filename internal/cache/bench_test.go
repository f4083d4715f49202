package cache_test

import (
	"fmt"
	"runtime"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/test/fixture"
	"github.com/muster/muster/test/heap"
)

// BenchmarkMemory fills a cache with 50,000 running pods of Jobs of ten, and reports the heap that each takes.
func BenchmarkMemory(b *testing.B) {
	const nodes, pods = 5000, 50_000
	for b.Loop() {
		c := fixture.New(nodes)
		before := heap.Live()
		for i := range pods {
			job := fmt.Sprint("training-", i/10)
			pod := fixture.Pod(fmt.Sprint(job, "-", i%10), 1, fmt.Sprint("n", i%nodes))
			pod.Labels = map[string]string{
				batchv1.JobNameLabel: job, batchv1.ControllerUidLabel: fmt.Sprintf("%036d", i/10), batchv1.JobCompletionIndexAnnotation: fmt.Sprint(i % 10),
			}
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			c.Set(pod)
		}
		b.ReportMetric((heap.Live()-before)/pods, "B/pod")
		runtime.KeepAlive(c)
	}
}
