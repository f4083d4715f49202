package recovery

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/test/cluster/clustertest"
)

// history watches a namespace, so that a state is seen however briefly it
// lasts, and so that scenarios which wait cost the API server nothing.
type history struct {
	podStore cache.Store

	mu sync.Mutex
	// records has every version of each gang's record.
	records map[string][]*gang.Record
	// occupants has the pods that hold room, by the slot that they were bound to.
	occupants  map[slot]*corev1.Pod
	violations []string
}

type slot struct{ gang, run, attempt, rank string }

type transition struct {
	phase  gang.Phase
	reason gang.Reason
}

func watch(s *clustertest.Scope) *history {
	h := &history{records: map[string][]*gang.Record{}, occupants: map[slot]*corev1.Pod{}}
	pods := coreinformers.NewPodInformer(s.Client, s.Namespace, 0, nil)
	records := coreinformers.NewConfigMapInformer(s.Client, s.Namespace, 0, nil)
	h.podStore = pods.GetStore()
	follow(s, pods, h.seePod)
	follow(s, records, h.seeRecord)
	return h
}

func follow[T any](s *clustertest.Scope, informer cache.SharedIndexInformer, see func(object T, gone bool)) {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { see(object.(T), false) },
		UpdateFunc: func(_, object any) { see(object.(T), false) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			see(object.(T), true)
		},
	})
	s.Must(err)
	ctx, cancel := context.WithCancel(context.Background())
	s.T.Cleanup(cancel)
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
}

func (h *history) seePod(pod *corev1.Pod, gone bool) {
	a := pod.Annotations
	at := slot{a[gang.AnnotationGang], a[gang.AnnotationRun], a[gang.AnnotationAttempt], a[gang.AnnotationRank]}
	if at.rank == "" {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	other, holds := h.occupants[at], !gone && clustertest.HoldsRoom(pod)
	switch mine := other == nil || other.UID == pod.UID; {
	case mine && holds:
		h.occupants[at] = pod
	case mine:
		delete(h.occupants, at)
	case holds:
		h.violations = append(h.violations, fmt.Sprintf("%s and %s both had %+v", other.Name, pod.Name, at))
	}
	for peer, p := range h.occupants {
		if peer.rank = at.rank; holds && peer == at && p.Spec.Containers[0].Image != pod.Spec.Containers[0].Image {
			h.violations = append(h.violations, fmt.Sprintf("%s and %s are of two revisions, in one attempt", p.Name, pod.Name))
		}
	}
}

func (h *history) seeRecord(cm *corev1.ConfigMap, gone bool) {
	if gone || !gang.IsRecord(cm) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if record, err := gang.DecodeRecord(cm.Data); err != nil {
		h.violations = append(h.violations, err.Error())
	} else {
		h.records[record.Gang] = append(h.records[record.Gang], record)
	}
}

func (h *history) versions(name string) []*gang.Record {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.records[name])
}

// pods gives the members of a gang that are in a state, by rank.
func (h *history) pods(name string, state func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	for _, object := range h.podStore.List() {
		if pod := object.(*corev1.Pod); pod.Annotations[gang.AnnotationGang] == name && state(pod) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return clustertest.Rank(a) - clustertest.Rank(b) })
	return pods
}

// audit checks what must hold in every scenario.
func (s *scene) audit() {
	h := s.past
	h.mu.Lock()
	violations, steps := slices.Clone(h.violations), map[transition]int{}
	for _, versions := range h.records {
		var last transition
		for _, r := range versions {
			if step := (transition{r.Phase, r.Reason}); step != last {
				steps[step]++
				last = step
			}
		}
	}
	h.mu.Unlock()
	for _, violation := range violations {
		s.T.Error(violation)
	}
	if s.stage.kills || s.eventsAreGone {
		// Counters, and the events that were on their way, die with the process.
		return
	}
	for step, times := range steps {
		if step.reason == "" {
			s.T.Errorf("a gang became %s for no reason", step.phase)
		}
		s.WaitEvent(step.reason)
		s.stage.mu.Lock()
		s.stage.seen[step] += times
		s.stage.mu.Unlock()
	}
}
