package lifecycle

import (
	"time"

	"github.com/muster/muster/internal/gang"
)

// Rank 0 is polled four times within stall-timeout, but within these bounds.
const fastestPoll, slowestPoll = time.Second, 5 * time.Second

// followProgress polls rank 0, and ends an attempt that has stalled.
func (d *decider) followProgress() {
	leader, limit := d.current[0], d.spec.StallTimeout
	if d.spec.Progress == nil || leader == nil || leader.IP == "" || leader.HasFinished() {
		return
	}
	d.out.Poll = &Target{Pod: leader.UID, IP: leader.IP, Probe: *d.spec.Progress, Every: slowestPoll}
	if limit > 0 {
		d.out.Poll.Every = min(max(limit/4, fastestPoll), slowestPoll)
	}
	report, state := d.Report, &d.rec.State
	if report == nil {
		return
	}
	if report.Mark != "" && report.Mark != state.Mark {
		d.rec.Progress, state.Mark, state.Moved = report.Text, report.Mark, d.Now
	}
	// Only a poll made after the deadline counts: Muster's own absence is no stall.
	if limit == 0 || report.At.Before(state.Moved.Add(limit)) {
		return
	}
	last := "the last report was " + d.rec.Progress
	if report.Problem != "" {
		last = report.Problem
	}
	d.handleFailure(d.gangFailure(gang.ReasonStalled, "rank 0 has reported no progress for %s: %s", limit, last), false)
}
