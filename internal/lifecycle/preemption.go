package lifecycle

import (
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/internal/member"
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
}

// Message is what the victim is told. The preemptor may be another tenant's, so it is not named.
func (p Preemption) Message() string {
	if len(p.Ranks) > 0 {
		return fmt.Sprintf("a gang of priority %d needs the room of %d of its members", p.Priority, len(p.Ranks))
	}
	return fmt.Sprintf("a gang of priority %d needs the room", p.Priority)
}

// evict removes the pods of a preempted gang. However long a disruption budget refuses that, they are never deleted instead.
func (d *decider) evict(running []*member.Member) {
	d.out.Pods.Evict = append(d.out.Pods.Evict, running...)
	d.rec.Message = strings.TrimSuffix(d.rec.Message, refusedRemark)
	if len(running) > 0 && !d.waitUntil(d.inPhase(evictionPatience)) {
		d.rec.Message += refusedRemark
	}
}
