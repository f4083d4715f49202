package inspect

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

func TestOccupancy(t *testing.T) {
	demand := place.Demand{Resources: place.ResourcesOf(corev1.ResourceList{gpus[0]: resource.MustParse("4")})}
	assigned := gang.Assignments{{Rank: 0, Node: "gpu-0", Demand: demand}, {Rank: 1, Node: "gpu-0", Demand: demand}}
	member := Holder{Namespace: "team", Gang: "llama", GPUs: 4, Pods: 1, Ranks: []int{0}}
	retaining := member
	retaining.Retained = 4
	for name, c := range map[string]struct {
		record gang.Record
		want   Holder
	}{
		"room with no pod is retained":     {gang.Record{Phase: gang.Restarting, State: gang.State{Assigned: assigned}}, retaining},
		"a rank that is done keeps none":   {gang.Record{Phase: gang.Running, State: gang.State{Assigned: assigned, Done: []int{1}}}, member},
		"a gang that has ended keeps none": {gang.Record{Phase: gang.Failed, State: gang.State{Assigned: assigned}}, member},
	} {
		t.Run(name, func(t *testing.T) {
			unlabelled := func(p *corev1.Pod) { p.Labels = nil }
			held := occupancy{}
			held.addPod(pod("notebook", bound("", 0, 0), unlabelled), 4)
			held.addPod(pod("daemon", bound("", 0, 0), unlabelled), 0)
			held.addPod(pod("a", bound("now", 0, 0)), 4)
			held.addRetained(stored(t, c.record), gpus)
			if diff := cmp.Diff([]Holder{c.want, {GPUs: 4, Pods: 1}}, held.on("gpu-0")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
