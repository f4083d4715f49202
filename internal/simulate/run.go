package simulate

import (
	"time"
)

// Run is what became of one job.
type Run struct {
	Job
	// Turns is empty for a job that never ran. After an eviction a job goes on where it stopped.
	Turns []Turn
}

// Turn is a time for which a job had its GPUs.
type Turn struct {
	Start, End time.Time
	Pods       []Pod
}

// Pod is the part of a job on one node.
type Pod struct{ Node, GPUs int }

func (r *Run) submitted() time.Time { return epoch.Add(r.Submitted) }
func (r *Run) lastTurn() *Turn      { return &r.Turns[len(r.Turns)-1] }
func (r *Run) ran() bool            { return len(r.Turns) > 0 }
func (r *Run) isMultiNode() bool    { return r.ran() && len(r.Turns[0].Pods) > 1 }

// WaitHours is all the time that a job which ran spent in the queue.
func (r *Run) WaitHours() float64 {
	return hoursBetween(r.submitted(), r.lastTurn().End.Add(-r.Duration))
}

// hoursBetween does not saturate after 292 years, as Time.Sub does.
func hoursBetween(from, to time.Time) float64 {
	return float64(to.UnixMilli()-from.UnixMilli()) / float64(time.Hour.Milliseconds())
}
