package chaos

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
)

// member is a bound pod of the gang "g" of two, with the address 127.0.0.<rank+1>.
func member(rank int, edits ...func(*corev1.Pod)) *corev1.Pod {
	builder := cluster.NewPod("test", fmt.Sprint("g-", rank)).Gang("g").Label(LabelWorkload, "1").Label(LabelSize, "2").GPUs(4).On("node")
	builder = builder.Edit(func(p *corev1.Pod) {
		p.UID, p.Status.PodIP = types.UID(p.Name), fmt.Sprint("127.0.0.", rank+1)
		p.Annotations = map[string]string{gang.AnnotationGang: "g", gang.AnnotationRun: "r", gang.AnnotationAttempt: "0", gang.AnnotationRank: fmt.Sprint(rank)}
		for key, variable := range shared {
			p.Spec.Containers[0].Env = append(p.Spec.Containers[0].Env, corev1.EnvVar{Name: variable.Name, ValueFrom: &corev1.EnvVarSource{
				ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "muster-g"}, Key: key},
			}})
		}
	}).Env("MUSTER_RANK", fmt.Sprint(rank)).Env("MUSTER_ATTEMPT", "0")
	for _, edit := range edits {
		builder = builder.Edit(edit)
	}
	return builder.Pod()
}

var shared = map[string]corev1.EnvVar{
	"env.run": {Name: "MUSTER_RUN", Value: "r"}, "env.size": {Name: "MUSTER_SIZE", Value: "2"},
	"env.addr": {Name: "MUSTER_MASTER_ADDR", Value: "127.0.0.1"}, "env.port": {Name: "MUSTER_MASTER_PORT", Value: "29500"},
}

// record has the right values, but for the given pairs of key and value.
func record(phase gang.Phase, pairs ...string) *corev1.ConfigMap {
	r := gang.Record{Gang: "g", Phase: phase, State: gang.State{Run: "r"}, Values: gang.Values{}}
	for key, variable := range shared {
		r.Values[key] = variable.Value
	}
	for pair := range slices.Chunk(pairs, 2) {
		r.Values[pair[0]] = pair[1]
	}
	data, err := r.Encode()
	if err != nil {
		panic(err)
	}
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "muster-g"}, Data: data}
}

func TestJudge(t *testing.T) {
	start := time.Unix(0, 0)
	wholeMinute := Outage{From: start, To: start.Add(time.Minute), MusterOnly: true}
	phase := func(phase corev1.PodPhase) func(*corev1.Pod) { return func(p *corev1.Pod) { p.Status.Phase = phase } }
	port := func(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 29500}} }
	plain := cluster.NewPod("test", "plain")
	for name, tc := range map[string]struct {
		objects []metav1.Object
		gaps    []Gap
		outages []Outage
		want    []Invariant
	}{
		"a gang that starts well":              {objects: []metav1.Object{member(0), member(1), record(gang.Running)}},
		"a rank that has finished is not lost": {objects: []metav1.Object{member(0), member(1, phase(corev1.PodSucceeded))}},
		"a member alone":                       {objects: []metav1.Object{member(0)}, want: []Invariant{WholeOrNothing}},
		"a member alone while Muster is down":  {objects: []metav1.Object{member(0)}, outages: []Outage{wholeMinute}},
		"a survivor that is not stopped":       {objects: []metav1.Object{member(0), member(1, phase(corev1.PodFailed))}, want: []Invariant{WholeOrNothing}},
		"one GPU too many":                     {objects: []metav1.Object{member(0), member(1), plain.GPUs(1).On("node").Pod()}, want: []Invariant{NoOvercommit}},
		"one too many where a deletion may be missing": {
			objects: []metav1.Object{member(0), member(1), plain.GPUs(1).On("node").Pod()}, gaps: []Gap{{After: 2, Until: 3}},
		},
		"a port twice":           {objects: []metav1.Object{member(0, port), member(1, port)}, want: []Invariant{NoOvercommit}},
		"a rank twice":           {objects: []metav1.Object{member(0), member(0, func(p *corev1.Pod) { p.UID = "other" })}, want: []Invariant{RanksAgree}},
		"a rank beyond the size": {objects: []metav1.Object{member(0), member(2)}, want: []Invariant{RanksAgree}},
		"Running with a rank missing": {
			objects: []metav1.Object{member(0), record(gang.Running), member(1)}, want: []Invariant{RanksAgree},
		},
		"a wrong size": {objects: []metav1.Object{member(0), member(1), record(gang.Running, "env.size", "3")}, want: []Invariant{RanksAgree}},
		"a port that changes": {
			objects: []metav1.Object{member(0), member(1), record(gang.Starting), record(gang.Starting, "env.port", "1")}, want: []Invariant{RanksAgree},
		},
		"an empty value":           {objects: []metav1.Object{member(0), member(1), record(gang.Starting, "env.port", "")}, want: []Invariant{NoBadValue}},
		"the master of an old run": {objects: []metav1.Object{record(gang.Starting, "env.addr", "127.0.0.9"), member(0), member(1)}, want: []Invariant{NoBadValue}},
		"the record of an old run": {objects: []metav1.Object{record(gang.Starting, "env.run", "old"), member(0), member(1)}, want: []Invariant{NoBadValue}},
		"a pod that is never scheduled, with Muster down": {
			objects: []metav1.Object{plain.Pod()}, outages: []Outage{wholeMinute}, want: []Invariant{OthersGoOn},
		},
	} {
		t.Run(name, func(t *testing.T) {
			history := History{Gaps: tc.gaps, End: start.Add(time.Minute)}
			for i, object := range append([]metav1.Object{cluster.NewNode("node").Node()}, tc.objects...) {
				history.Changes = append(history.Changes, Change{Version: int64(i), At: start.Add(time.Duration(i) * time.Second), Object: object})
			}
			verdict := Judge(history, Limits{PartlyBound: 10 * time.Second, Unscheduled: 10 * time.Second, Outages: tc.outages})
			if diff := cmp.Diff(tc.want, broken(verdict)); diff != "" {
				t.Errorf("%s\n%v", diff, verdict.Violations)
			}
		})
	}
}

func broken(verdict Verdict) (invariants []Invariant) {
	for _, violation := range verdict.Violations {
		invariants = append(invariants, violation.Invariant)
	}
	slices.Sort(invariants)
	return slices.Compact(invariants)
}
