package lifecycle

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// followQueue acts on the answer to the gang's want, if there is one yet.
func (d *decider) followQueue(assignments []place.Assignment) {
	switch {
	case d.atBarrier(assignments):
		d.start()
	case d.Plan != nil && d.Volumes.Reason != "" && d.rec.Phase != gang.Restarting:
		d.waitIn(gang.Queued, d.Volumes.Reason, "%s", d.Volumes.Message)
	case d.Plan != nil:
		d.out.InTransit = true
	case d.Backoff.Message != "":
		d.waitIn(gang.Queued, d.Backoff.Reason, "%s", d.Backoff.Message)
	case d.Wait != nil:
		d.waitIn(gang.Queued, d.Wait.Reason, "%s", d.Wait.Message)
		if d.Wait.Position <= gang.Front {
			d.rec.Position, d.rec.NextStart, d.rec.State.Guessed = d.Wait.Position, d.Wait.Estimate.Round(time.Minute), d.Wait.Guessed
		}
		d.expose(assignments)
	default:
		d.out.InTransit = true
	}
}

// atBarrier reports whether every planned member waits at the barrier, and still has the rank that it was planned with.
func (v *view) atBarrier(assignments []place.Assignment) bool {
	return v.Plan != nil && len(v.Plan.Assignments) > 0 && !slices.ContainsFunc(v.Plan.Assignments, func(planned place.Assignment) bool {
		i, found := slices.BinarySearchFunc(assignments, planned, place.ByRank)
		return !found || assignments[i].Pod != planned.Pod
	})
}

// expose shows a gang that lacks room to the cluster's autoscaler, which acts only on Unschedulable pods.
func (d *decider) expose(assignments []place.Assignment) {
	if d.AutoscalerDelay == 0 || !d.Wait.AsksForNodes || d.waitUntil(d.inPhase(d.AutoscalerDelay)) {
		return
	}
	for _, a := range assignments {
		if m := d.byUID[a.Pod]; m.Gated {
			d.out.Pods.Expose = append(d.out.Pods.Expose, m)
		}
	}
}

func (d *decider) unnominate() {
	if d.Plan != nil {
		return
	}
	for _, m := range d.waiting {
		if m.Nominated != "" {
			d.out.Pods.Unnominate = append(d.out.Pods.Unnominate, m)
		}
	}
}
