package workload

import (
	"reflect"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
)

func observe(object Object) Owner {
	i := slices.IndexFunc(kinds, func(k *Kind) bool { return reflect.TypeOf(k.Empty()) == reflect.TypeOf(object) })
	return kinds[i].Observe(object)
}

func TestIndexOf(t *testing.T) {
	type keys = map[string]string
	for name, c := range map[string]struct {
		labels, annotations keys
		index               int
		isOrdinal           bool
	}{
		"nothing":                            {nil, nil, gang.NoIndex, false},
		"a completion index":                 {nil, keys{batchv1.JobCompletionIndexAnnotation: "3"}, 3, false},
		"an ordinal":                         {keys{appsv1.PodIndexLabel: "10005"}, nil, 10005, true},
		"a completion index over an ordinal": {keys{appsv1.PodIndexLabel: "5"}, keys{batchv1.JobCompletionIndexAnnotation: "3"}, 3, false},
		"a rank over an ordinal":             {keys{appsv1.PodIndexLabel: "5"}, keys{gang.KeyRank: " 0 "}, 0, false},
		"a rank as a label":                  {keys{gang.KeyRank: "2"}, nil, 2, false},
	} {
		index, isOrdinal := IndexOf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: c.labels, Annotations: c.annotations}})
		if index != c.index || isOrdinal != c.isOrdinal {
			t.Errorf("%s: got %d and %t, want %d and %t", name, index, isOrdinal, c.index, c.isOrdinal)
		}
	}
}

func TestAStatefulSetHasNoRevisionUntilItReports(t *testing.T) {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Status: appsv1.StatefulSetStatus{ObservedGeneration: 1, UpdateRevision: "v1"}}
	if o := observe(set); !o.Unsettled || o.Revision != "" {
		t.Errorf("before the report: %+v", o)
	}
	set.Status.ObservedGeneration, set.Status.UpdateRevision = 2, "v2"
	if o := observe(set); o.Unsettled || o.Revision != "v2" {
		t.Errorf("after the report: %+v", o)
	}
}

func TestAReplicaSetInARollout(t *testing.T) {
	revision := func(n string) map[string]string { return map[string]string{"deployment.kubernetes.io/revision": n} }
	for name, c := range map[string]struct {
		replicas              int32
		observed              int64
		revision              string
		unsettled, superseded bool
	}{
		"at rest":                           {4, 2, "1", false, false},
		"a change that is not reported":     {4, 1, "1", true, false},
		"a rollback that is not renumbered": {2, 2, "1", true, false},
		"emptied for Recreate":              {0, 1, "1", false, true},
		"a newer revision":                  {2, 2, "2", false, true},
	} {
		o := observe(&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Annotations: revision("1")}, Spec: appsv1.ReplicaSetSpec{Replicas: &c.replicas}})
		o.Inherit(new(observe(&appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Generation: 2, Annotations: revision(c.revision)},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(4))}, Status: appsv1.DeploymentStatus{ObservedGeneration: c.observed},
		})))
		if o.Size != 4 || o.Unsettled != c.unsettled || o.Superseded != c.superseded {
			t.Errorf("%s: %+v", name, o)
		}
	}
}
