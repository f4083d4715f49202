package chaos

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster"
)

// head is the first gang in the queue, for as long as it is sure to have a reservation.
//
// The API does not show which nodes those are. But nobody waits for a service's room, and no gang here declares
// a limit. So if the head fits beside the services, and not beside them and a later gang, that gang has delayed it.
type head struct {
	run   string
	since time.Time
	// passed are the violations that stand if it is still the head a little later: its record may be behind.
	passed []passing
}

type passing struct {
	gang string
	at   time.Time
}

func gpusOf(pod *corev1.Pod) int64 {
	quantity := pod.Spec.Containers[0].Resources.Limits[cluster.GPU]
	return quantity.Value()
}

func isService(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind != "Job"
}

// headsPod is a pod of the first gang in the queue, if that is of fixed size and asks only for plain GPUs.
func (j *judge) headsPod() (*gang.Record, *corev1.Pod) {
	for _, record := range j.decoded {
		if record.Position != 1 || record.Reason != gang.ReasonNoRoom || record.State.Backoff.Failures > 0 {
			continue
		}
		for _, pod := range j.pods {
			if pod.Annotations[gang.AnnotationGang] == record.Gang && waits(pod) && gpusOf(pod) > 0 && pod.Labels[LabelMinSize] == "" && len(pod.Spec.Containers[0].Ports) == 0 {
				return record, pod
			}
		}
	}
	return nil, nil
}

// fits reports whether a gang would fit if only the services that count stayed, and some more GPUs were taken.
func (j *judge) fits(size int, pod *corev1.Pod, counts func(*corev1.Pod) bool, taken map[string]int64) bool {
	for _, other := range j.pods {
		if isService(other) && !ended(other) && counts(other) {
			taken[other.Spec.NodeName] += gpusOf(other)
		}
	}
	var room int64
	for name, node := range j.nodes {
		if has := node.Status.Allocatable[cluster.GPU]; !node.Spec.Unschedulable && len(node.Spec.Taints) == 0 {
			room += max(has.Value()-taken[name], 0) / gpusOf(pod)
		}
	}
	return room >= int64(size)
}

// servicesMove reports whether a service may hold room that no pod shows.
func (j *judge) servicesMove() bool {
	for _, pod := range j.pods {
		if isService(pod) && waits(pod) && len(pod.Spec.SchedulingGates) == 0 {
			return true
		}
	}
	for _, record := range j.decoded {
		if record.Phase == gang.Restarting || len(record.State.Vacancies) > 0 {
			if slices.ContainsFunc(record.State.Owners, func(o gang.OwnerRef) bool { return o.Kind != "Job" }) {
				return true
			}
		}
	}
	return false
}

// timeHead checks HeadIsNotPassed.
func (j *judge) timeHead() {
	record, pod := j.headsPod()
	down := slices.ContainsFunc(j.limits.Outages, func(o Outage) bool { return j.now.After(o.From) && j.now.Before(o.To.Add(j.limits.Stale)) })
	switch {
	case record == nil || down || !j.certain || j.servicesMove() || !j.fits(record.Size, pod, func(*corev1.Pod) bool { return true }, map[string]int64{}):
		j.head = nil
	case j.head == nil || j.head.run != record.State.Run:
		j.head = &head{run: record.State.Run, since: j.now}
	default:
		for _, p := range j.head.passed {
			if j.now.Sub(p.at) > j.limits.Stale {
				j.violate(HeadIsNotPassed, p.gang, "took room that %s, the head of the queue, cannot do without", record.Gang)
			}
		}
	}
}

// noteUngating keeps when each workload was first given room in an attempt, unless that was room which it had retained.
func (j *judge) noteUngating(before, after *corev1.Pod) {
	if before == nil || after == nil || len(before.Spec.SchedulingGates) == 0 || len(after.Spec.SchedulingGates) > 0 {
		return
	}
	name := after.Annotations[gang.AnnotationGang]
	if record := j.decoded[gang.RecordName(name)]; record == nil || len(record.State.Assigned) == 0 {
		j.granted[name] = append(j.granted[name], grant{after, j.now})
	}
}

type grant struct {
	pod *corev1.Pod
	at  time.Time
}

// notePassing looks at a gang that has just been placed.
func (j *judge) notePassing(started *gang.Record) {
	grants := j.granted[started.Gang]
	delete(j.granted, started.Gang)
	record, pod := j.headsPod()
	if j.head == nil || record == nil || len(grants) == 0 || grants[0].at.Sub(j.head.since) <= j.limits.Stale ||
		corev1helpers.PodPriority(grants[0].pod) > corev1helpers.PodPriority(pod) {
		return
	}
	j.Backfills++
	taken := map[string]int64{}
	for _, a := range started.State.Assigned {
		taken[a.Node] += a.Demand.Resources.Get(cluster.GPU)
	}
	stays := func(other *corev1.Pod) bool { return j.live(other) }
	if !j.fits(record.Size, pod, stays, taken) {
		j.head.passed = append(j.head.passed, passing{started.Gang, j.now})
	}
}
