package chaos

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/muster/muster/internal/gang"
)

// eviction is an attempt that lost pods to a preemptor. Muster does not say to which, so any that had the right may redeem it.
type eviction struct {
	victim *corev1.Pod
	at     time.Time
}

// contender is what became of one gang of a workload.
type contender struct {
	pod *corev1.Pod
	// left is when a pod of it last stopped waiting, by being bound or deleted.
	left time.Time
}

func mayPreempt(pod, victim *corev1.Pod) bool {
	nextRevision := pod.Labels[LabelWorkload] == victim.Labels[LabelWorkload] && pod.Annotations[gang.AnnotationGang] != victim.Annotations[gang.AnnotationGang]
	return nextRevision || corev1helpers.PodPriority(pod) > corev1helpers.PodPriority(victim)
}

func waits(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && !ended(pod)
}

// noteContender follows a member from its last version, which may be nil, to the next, which is nil if it has gone.
func (j *judge) noteContender(before, after *corev1.Pod) {
	if !waits(before) || waits(after) {
		return
	}
	// A preemptor that is withdrawn excuses its victims, as one that starts does.
	j.contenders[before.Labels[LabelWorkload]+"/"+before.Annotations[gang.AnnotationGang]] = contender{before, j.now}
	j.evictions = slices.DeleteFunc(j.evictions, func(e eviction) bool { return mayPreempt(before, e.victim) })
}

// noteEviction counts each attempt once, at the first sign.
func (j *judge) noteEviction(a *attempt) {
	if a.evicted {
		return
	}
	a.evicted = true
	j.Evictions++
	if slices.ContainsFunc(j.limits.Claims, func(c Claim) bool {
		return j.now.After(c.From) && j.limits.charged(c.To, j.now, true) <= j.limits.Stale
	}) {
		j.Reclaimed++
		return
	}
	for _, victim := range a.members {
		// The preemptor may have found other room, or gone, while the word was on its way to the victim.
		for _, c := range j.contenders {
			if mayPreempt(c.pod, victim) && j.limits.charged(c.left, j.now, true) <= j.limits.Stale {
				return
			}
		}
		j.evictions = append(j.evictions, eviction{victim, j.now})
		return
	}
}

func wasEvicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "EvictionByEvictionAPI" })
}

// makesWay is true of a gang that is preempted, or replaced by its next revision.
func makesWay(record *gang.Record) bool {
	return record.Reason == gang.ReasonPreempted || record.Reason == gang.ReasonNewRevision && strings.Contains(record.Message, "needs the room")
}

// timeEvictions checks NoVainEviction.
func (j *judge) timeEvictions() {
	j.evictions = slices.DeleteFunc(j.evictions, func(e eviction) bool {
		lasted := j.limits.charged(e.at, j.now, true)
		switch {
		case j.disturbed.After(e.at.Add(-j.limits.Stale)):
			j.Excused++
		case lasted > j.limits.Preemption:
			j.violate(NoVainEviction, e.victim.Name, "was evicted %s ago, and no gang with a right to its room has started", lasted)
		default:
			return false
		}
		return true
	})
}
