package scheduler

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/binder"
	"github.com/muster/muster/internal/cache"
)

// blindWake is when a pod is woken on the off chance: one that was refused a
// whole sample of nodes, to be offered another, or one whose nodes are not known.
const blindWake = 5 * time.Second

// turnedAway has the unlabelled pods that the filter left with no node. The end
// of a reservation is no event to kube-scheduler, so Muster has to wake them.
type turnedAway struct {
	mu   sync.Mutex
	pods map[types.UID]refusal
}

type refusal struct {
	unlabelledPod
	pod cache.PodRef
	// nodes is empty for a pod that an earlier leader turned away, or that could not be woken.
	nodes []string
	at    time.Time
}

func (t *turnedAway) add(r refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pods == nil {
		t.pods = map[types.UID]refusal{}
	}
	t.pods[r.pod.UID] = r
}

func (t *turnedAway) remove(uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.pods, uid)
}

func (t *turnedAway) list() []refusal {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.pods))
}

// adoptTurnedAway finds the pods that an earlier leader turned away.
func (s *Scheduler) adoptTurnedAway() {
	for _, pod := range s.config.Cache.Pods(func(p *cache.Pod) bool { return strings.Contains(p.Refusal, ReasonReserved) }) {
		s.turnedAway.add(refusal{pod: pod})
	}
}

// TakeWakeUps returns, once, the pods that were turned away from a node that they could now have.
func (s *Scheduler) TakeWakeUps() (pods []cache.PodRef) {
	for _, r := range s.turnedAway.list() {
		blind := (len(r.nodes) == 0 || len(r.nodes) >= binder.SampleSize) && s.config.WallClock.Since(r.at) > blindWake
		if blind || len(s.refused(r.unlabelledPod, r.nodes)) < len(r.nodes) {
			s.turnedAway.remove(r.pod.UID)
			pods = append(pods, r.pod)
		}
	}
	return pods
}

// RetryWakeUp makes TakeWakeUps return a pod once more, if it still waits.
func (s *Scheduler) RetryWakeUp(ref cache.PodRef) {
	if pod := s.config.Cache.Pod(ref.UID); pod != nil && pod.Pending() {
		s.turnedAway.add(refusal{pod: ref, at: s.config.WallClock.Now()})
	}
}
