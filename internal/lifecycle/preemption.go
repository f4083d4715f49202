package lifecycle

import (
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/queue"
)

const (
	// evictionPatience is how long a gang's evictions may take before its message says that they are refused.
	evictionPatience = 30 * time.Second
	refusedRemark    = "; some of its pods cannot be evicted, and run on: see their PodDisruptionBudget"
)

// Preemption takes room from a gang.
type Preemption struct {
	// Ranks are shed by an elastic gang. If there are none, the whole gang goes.
	Ranks []int
	// Priority is that of the preemptor.
	Priority int32
	// Replaced reports that the preemptor is the gang's next revision.
	Replaced bool
	Right    queue.Right
	// Grace bounds that of the gang's pods, unless it is 0.
	Grace time.Duration
}

// Message is what the victim is told. The preemptor may be another tenant's, so it is not named.
func (p Preemption) Message() string {
	room := "the room"
	if len(p.Ranks) > 0 {
		room += fmt.Sprintf(" of %d of its members", len(p.Ranks))
	}
	switch p.Right {
	case queue.ByGuarantee:
		return "another team reclaims " + room + " for its guarantee: it was borrowed"
	case queue.OverPreemptible:
		return "it is preemptible, and another gang needs " + room
	}
	return fmt.Sprintf("a gang of priority %d needs %s", p.Priority, room)
}

// givePlace takes the whole gang down for its preemptor.
func (d *decider) givePlace() {
	d.rec.State.Evicted, d.rec.State.EvictionGrace = true, d.Preemption.Grace
	d.interrupt(gang.ReasonPreempted, d.Preemption.Message())
}

// evict removes the pods of a preempted gang. However long a disruption budget refuses that, they are never deleted instead.
func (d *decider) evict(running []*member.Member) {
	d.out.Pods.Evict, d.out.Pods.EvictionGrace = append(d.out.Pods.Evict, running...), d.rec.State.EvictionGrace
	d.rec.Message = strings.TrimSuffix(d.rec.Message, refusedRemark)
	if len(running) > 0 && !d.waitUntil(d.inPhase(evictionPatience)) {
		d.rec.Message += refusedRemark
	}
}
