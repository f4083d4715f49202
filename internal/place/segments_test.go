package place_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/place"
)

func segmented(size int, members []place.Member) []place.Member {
	for i := range members {
		members[i].Segment = 1 + i/size
	}
	return members
}

func TestSegments(t *testing.T) {
	whole, inRacks := member("gpu=8"), place.Request{SegmentLabel: "rack"}
	runPlans(t, map[string]planCase{
		"the tightest domain that holds one comes first": {
			nodes:   racks(map[string][]int{"z/a": {8, 8, 8}, "z/b": {8}, "z/c": {8, 8}}),
			members: segmented(2, times(4, whole)), request: inRacks, want: "c0 c1 a0 a1",
		},
		"room in pieces is none": {
			nodes:   racks(map[string][]int{"z/a": {8, 8, 8}, "z/b": {8}}),
			members: segmented(2, times(4, whole)), request: inRacks, want: "2 of 4 pods fit with each segment in one rack: short of 16 nvidia.com/gpu",
		},
		"a topology is above them": {
			nodes:   racks(map[string][]int{"y/a": {8, 8}, "z/b": {8, 8, 8}, "z/c": {8, 8, 8}}),
			members: segmented(2, times(4, whole)), request: place.Request{SegmentLabel: "rack", Topology: "zone"}, want: "b0 b1 c0 c1",
		},
		"and so is a preference": {
			nodes:   racks(map[string][]int{"y/a": {8, 8}, "z/b": {8, 8, 8}, "z/c": {8, 8, 8}}),
			members: segmented(2, times(4, whole)), request: place.Request{SegmentLabel: "rack", PreferTopology: []string{"zone"}}, want: "b0 b1 c0 c1",
		},
		"a replacement joins its segment": {
			nodes:   racks(map[string][]int{"z/a": {0, 8, 8}, "z/b": {8}}),
			members: segmented(2, []place.Member{at("a0"), whole}), request: inRacks, want: "a0 a1",
		},
	})
}

func TestSegmentsOfLikeMembersFitExactlyWhenTheyCan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, segments := rapid.IntRange(1, 4).Draw(t, "size"), rapid.IntRange(1, 5).Draw(t, "segments")
		free, room := map[string][]int{}, 0
		for rack := range rapid.IntRange(1, 5).Draw(t, "racks") {
			nodes, slots := rapid.SliceOfN(rapid.SampledFrom([]int{0, 4, 8}), 1, 4).Draw(t, "free"), 0
			for _, gpus := range nodes {
				slots += gpus / 4
			}
			free[fmt.Sprintf("z/%c", 'a'+rack)], room = nodes, room+slots/size
		}
		r := place.Request{Members: segmented(size, times(size*segments, member("gpu=4"))), SegmentLabel: "rack"}
		placement, short := clusterOf(racks(free)...).Plan(r)
		if fits := short == nil; fits != (room >= segments) {
			t.Fatalf("there is room for %d segments, and the shortfall is %v", room, short)
		}
		for rank := 0; short == nil && rank < len(placement); rank++ {
			if placement[rank][0] != placement[rank/size*size][0] {
				t.Fatalf("a segment spans racks: %v", placement)
			}
		}
	})
}
