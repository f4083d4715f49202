package scheduler

import (
	"strings"
	"time"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
)

// blindWake is when a pod is woken on the off chance: one that was refused a
// whole sample of nodes, to be offered another, or one whose nodes are not known.
const blindWake = 5 * time.Second

// refusal is an unlabelled pod that the filter left with no node. The end
// of a reservation is no event to kube-scheduler, so Muster has to wake it.
type refusal struct {
	unlabelledPod
	pod cache.PodRef
	// nodes is empty for a pod that an earlier leader turned away, or that could not be woken.
	nodes []string
	at    time.Time
}

// adoptTurnedAway finds the pods that an earlier leader turned away.
func (s *Scheduler) adoptTurnedAway() {
	for _, pod := range s.config.Cache.Pods(func(p *cache.Pod) bool { return strings.Contains(p.Refusal, ReasonReserved) }) {
		s.turnedAway.Store(pod.UID, refusal{pod: pod})
	}
}

// TakeWakeUps returns, once, the pods that were turned away from a node that they could now have.
func (s *Scheduler) TakeWakeUps() (pods []cache.PodRef) {
	for _, r := range s.turnedAway.All() {
		blind := (len(r.nodes) == 0 || len(r.nodes) >= binder.SampleSize) && s.config.WallClock.Since(r.at) > blindWake
		if blind || len(s.refused(r.unlabelledPod, r.nodes)) < len(r.nodes) {
			s.turnedAway.Delete(r.pod.UID)
			pods = append(pods, r.pod)
		}
	}
	return pods
}

// RetryWakeUp makes TakeWakeUps return a pod once more, if it still waits.
func (s *Scheduler) RetryWakeUp(ref cache.PodRef) {
	if pod := s.config.Cache.Pod(ref.UID); pod != nil && pod.Pending() {
		s.turnedAway.Store(ref.UID, refusal{pod: ref, at: s.config.WallClock.Now()})
	}
}
