package scheduler

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/volumes"
)

// want is a gang's wish for nodes, with the request that says it to the planner. It never changes.
type want struct {
	*lifecycle.Want
	// request.Members is parallel to Assignments.
	request place.Request
	// unbound marks the members that have a claim which kube-scheduler has yet to bind.
	unbound       []bool
	neverPreempts bool
}

func wantOf(w *lifecycle.Want, members []*member.Member, needs volumes.Needs) *want {
	if w == nil {
		return nil
	}
	byUID := make(map[types.UID]*member.Member, len(members))
	for _, m := range slices.Concat(members, w.Late) {
		byUID[m.UID] = m
	}
	out := &want{Want: w, unbound: make([]bool, len(w.Assignments)), request: place.Request{
		Members: make([]place.Member, len(w.Assignments)), Min: w.Min,
		Topology: w.Spec.Topology, PreferTopology: w.Spec.PreferTopology, Avoid: w.Avoid,
	}}
	for i, a := range w.Assignments {
		pod := cmp.Or(w.Typical, byUID[a.Pod])
		m := place.Member{Shape: pod.Shape, Demand: a.Demand}
		m.Volumes, out.unbound[i] = needs.Of(pod)
		if pod.Bound() {
			m.At = a.Node
		} else if m.Volumes = append(m.Volumes, pod.Devices.Nodes...); !slices.Contains(w.Avoid, a.Node) {
			m.Prefer = a.Node
		}
		if a.Rank < len(w.Spec.Hosts) {
			m.Host = w.Spec.Hosts[a.Rank]
		}
		out.request.Members[i] = m
		out.neverPreempts = out.neverPreempts || pod.NeverPreempts
	}
	if w.Typical != nil {
		return out
	}
	out.cutSegments(byUID)
	if out.request.Topology == "" && shareOneNode(w.Assignments, byUID) {
		out.request.Topology = corev1.LabelHostname
	}
	return out
}

// isEarly is false for nil.
func (w *want) isEarly() bool { return w != nil && w.Typical != nil }

// cutSegments counts from the first role that asks for segments, so that a launcher need not be in one.
func (w *want) cutSegments(pods map[types.UID]*member.Member) {
	first := 0
	for i, a := range w.Assignments {
		spec := pods[a.Pod].Spec
		if spec == nil || spec.Segment.Ranks == 0 {
			continue
		}
		if w.request.SegmentLabel == "" {
			w.request.SegmentLabel = spec.Segment.Label
			first, _ = spec.Layout(gang.MaxSize).Span(spec.Role)
		}
		w.request.Members[i].Segment = 1 + (a.Rank-first)/spec.Segment.Ranks
	}
}

// sameAs reports whether two wants are for the same pods in the same ranks. Either may be nil.
func (w *want) sameAs(other *want) bool {
	return w != nil && other != nil && w.Min == other.Min &&
		slices.EqualFunc(w.Assignments, other.Assignments, func(a, b place.Assignment) bool { return a.Pod == b.Pod && a.Rank == b.Rank }) &&
		slices.EqualFunc(w.request.Members, other.request.Members, func(a, b place.Member) bool { return a.At == b.At })
}

// fitsLike reports whether the queue would give both the same answer. A new version of a waiting pod may tolerate more.
func (w *want) fitsLike(other *want) bool {
	return w == other || w.sameAs(other) && slices.Equal(w.Earlier, other.Earlier) && slices.Equal(w.unbound, other.unbound) && slices.EqualFunc(w.request.Members, other.request.Members, func(a, b place.Member) bool {
		return a.Shape.Equal(b.Shape) && a.Demand.Resources.Equal(b.Demand.Resources) && reflect.DeepEqual(a.Volumes, b.Volumes)
	})
}

// outdated reports whether one of its pods has been bound or deleted since. The gang is then about to be decided on again.
func (w *want) outdated(g *cache.Gang) bool {
	for i, a := range w.Assignments {
		if m := g.Members[a.Pod]; !a.IsLate() && (m == nil || m.Node != w.request.Members[i].At || !m.Bound() && !m.Waits()) {
			return true
		}
	}
	return false
}

// usable is the retained room that the next plan may take over: all of it, or for a gang that runs, that of its newcomers' ranks.
func (w *want) usable(retained []place.Assignment) []place.Assignment {
	return slices.DeleteFunc(slices.SortedFunc(slices.Values(retained), place.ByRank), func(a place.Assignment) bool {
		i, found := slices.BinarySearchFunc(w.Assignments, a, place.ByRank)
		return w.Grows && (!found || w.request.Members[i].At != "")
	})
}
