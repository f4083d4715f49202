package gang

import (
	"maps"
	"time"
)

// Activity is what some GPUs are held for.
type Activity string

// The activities. A gang's Ledger has those up to ActivityReserved.
const (
	ActivityRunning    Activity = "running"
	ActivityStarting   Activity = "starting"
	ActivityRestarting Activity = "restarting"
	// ActivityPreempted is the time from a preemption until the pods have gone.
	ActivityPreempted Activity = "preempted"
	// ActivityReserved is for GPUs that stand idle in a reservation.
	ActivityReserved Activity = "reserved"
	// ActivityStopping is for the pods of a run that is over.
	ActivityStopping   Activity = "stopping"
	ActivityUnlabelled Activity = "unlabelled"
)

// Activities lists them all.
func Activities() []Activity {
	return []Activity{ActivityRunning, ActivityStarting, ActivityRestarting, ActivityPreempted, ActivityReserved, ActivityStopping, ActivityUnlabelled}
}

// Ledger is where a run's GPU time went. It changes only when the activity or the GPUs do, and so costs no write of its own.
type Ledger struct {
	// Seconds are GPU-seconds, up to Since. The map is never changed once it is shared.
	Seconds map[Activity]int64 `json:"seconds,omitempty"`
	// The run has held GPUs for Activity from Since on.
	Activity Activity  `json:"activity,omitempty"`
	GPUs     int64     `json:"gpus,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	// Began is when the latest attempt was bound.
	Began time.Time `json:"began,omitzero"`
	// Lost is the GPU-seconds of the attempts that preemption ended.
	Lost int64 `json:"lost,omitempty"`
}

// Plus has more GPU-seconds of one activity.
func (l Ledger) Plus(activity Activity, seconds int64) Ledger {
	if seconds > 0 {
		all := map[Activity]int64{}
		maps.Copy(all, l.Seconds)
		all[activity] += seconds
		l.Seconds = all
	}
	return l
}

// Until has the time of the present activity counted.
func (l Ledger) Until(now time.Time) Ledger {
	if l.GPUs > 0 {
		l = l.Plus(l.Activity, GPUSeconds(l.GPUs, now.Sub(l.Since)))
	}
	l.Since = now
	return l
}

// GPUSeconds is rounded, and never negative.
func GPUSeconds(gpus int64, length time.Duration) int64 {
	return int64(float64(gpus)*max(length, 0).Seconds() + 0.5)
}

// Standing is whether a gang that holds room is within its team's guarantee. It is empty where no team has one.
type Standing string

// The standings.
const (
	Guaranteed Standing = "guaranteed"
	Borrowing  Standing = "borrowing"
)
