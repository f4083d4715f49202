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
	// nodes is empty for a pod that an earlier leader turned away, or that could not be woken.
	nodes  []string
	reason string
	at     time.Time
}

// adoptTurnedAway finds the pods that an earlier leader turned away.
func (s *Scheduler) adoptTurnedAway() {
	for _, pod := range s.config.Cache.Pods(func(p *cache.Pod) bool {
		return strings.Contains(p.Refusal, ReasonReserved) || strings.Contains(p.Refusal, ReasonCapped)
	}) {
		s.turnedAway.Store(pod.UID, refusal{unlabelledPod: unlabelledPod{ref: pod}})
	}
}

// TakeWakeUps returns, once, the pods that were turned away from a node that they could now have.
func (s *Scheduler) TakeWakeUps() (pods []cache.PodRef) {
	s.admitted.Lock()
	defer s.admitted.Unlock()
	held := heldByTeam{}
	for _, r := range s.turnedAway.All() {
		// Another sample of nodes is no use to a pod whose team is at its cap on all of them.
		sampled := len(r.nodes) >= binder.SampleSize && (r.reason != ReasonCapped || len(s.Teams().Pools) > 0)
		blind := (len(r.nodes) == 0 || sampled) && s.config.WallClock.Since(r.at) > blindWake
		if refused, _ := s.refusedOrCapped(r.unlabelledPod, r.nodes, held); blind || len(refused) < len(r.nodes) {
			s.turnedAway.Delete(r.ref.UID)
			pods = append(pods, r.ref)
		}
	}
	return pods
}

// RetryWakeUp makes TakeWakeUps return a pod once more, if it still waits.
func (s *Scheduler) RetryWakeUp(ref cache.PodRef) {
	if pod := s.config.Cache.Pod(ref.UID); pod != nil && pod.Pending() {
		s.turnedAway.Store(ref.UID, refusal{unlabelledPod: unlabelledPod{ref: ref}, at: s.config.WallClock.Now()})
	}
}
