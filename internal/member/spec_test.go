package member

import (
	"context"
	"runtime"
	"strconv"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/heap"
)

func pinned(index int, hosts string) *Member {
	return Of(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{gang.Label: "g"}, Annotations: map[string]string{
			gang.AnnotationGang: "g", gang.KeyHosts: hosts, batchv1.JobCompletionIndexAnnotation: strconv.Itoa(index),
		}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}},
	}, gang.Defaults{})
}

// BenchmarkTheLargestPinnedGang reports the memory that stays in use for the members of one gang.
func BenchmarkTheLargestPinnedGang(b *testing.B) {
	for b.Loop() {
		before := heap.Live()
		members := make([]*Member, gang.MaxSize)
		for i := range members {
			members[i] = pinned(i, "a=8192")
		}
		b.ReportMetric((heap.Live()-before)/(1<<20), "MiB")
		runtime.KeepAlive(members)
	}
}

func TestMembersOfOneTemplateShareASpec(t *testing.T) {
	first, second, other := pinned(0, "a=2"), pinned(1, "a=2"), pinned(1, "a,b")
	if first.Spec == nil || first.Spec != second.Spec || first.Index != 0 || second.Index != 1 {
		t.Errorf("the specs are %p and %p, and the indexes %d and %d", first.Spec, second.Spec, first.Index, second.Index)
	}
	if key, _, _ := first.Spec.Disagreement(other.Spec); key != gang.KeyHosts {
		t.Errorf("pods with other hosts disagree on %q", key)
	}
}

func TestASpecIsForgottenWithItsLastMember(t *testing.T) {
	digest := digestOf(pinned(0, "forgotten").Spec)
	err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		runtime.GC()
		_, known := specs.Load(digest)
		return !known, nil
	})
	if err != nil {
		t.Errorf("the spec is still known: %v", err)
	}
}
