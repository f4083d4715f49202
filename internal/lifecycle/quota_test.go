package lifecycle

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/gang"
)

func TestRival(t *testing.T) {
	cpus := func(name corev1.ResourceName, n int64) corev1.ResourceList {
		return corev1.ResourceList{name: *resource.NewQuantity(n, resource.DecimalSI)}
	}
	contender := func(name string, size int, age time.Duration, job bool) Contender {
		rec := &gang.Record{Gang: name, Size: size, State: gang.State{Created: time.Unix(1e6, 0).Add(-age)}}
		if job {
			rec.State.Owners = []gang.OwnerRef{{APIVersion: "batch/v1", Kind: "Job"}}
		}
		containers := []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus("cpu", 1)}}}
		return Contender{rec, &corev1.Pod{Spec: corev1.PodSpec{Containers: containers}}}
	}
	for name, c := range map[string]struct {
		other Contender
		used  int64
		want  string
	}{
		"the younger gives way":                       {contender("other", 4, 2*time.Hour, true), 4, "other"},
		"the older does not":                          {contender("other", 4, 0, true), 4, ""},
		"a Job gives way to younger bare pods":        {contender("other", 4, 0, false), 4, "other"},
		"nobody gives way to what can never be whole": {contender("other", 5, 2*time.Hour, true), 4, ""},
		"nobody gives way while the quota has room":   {contender("other", 4, 2*time.Hour, true), 3, ""},
	} {
		quota := corev1.ResourceQuota{Status: corev1.ResourceQuotaStatus{Hard: cpus("requests.cpu", 4), Used: cpus("requests.cpu", c.used)}}
		if got := Rival("me", []Contender{contender("me", 4, time.Hour, true), c.other}, []corev1.ResourceQuota{quota}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
