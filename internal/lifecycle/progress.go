package lifecycle

import (
	"time"

	"github.com/muster/muster/internal/gang"
)

// Rank 0 is polled four times within stall-timeout, but within these bounds.
const fastestPoll, slowestPoll = time.Second, 5 * time.Second

// stalls follows rank 0's progress, and reports whether a lack of it ended the attempt.
func (r *run) stalls() bool {
	leader, limit := r.current[0], r.spec.StallTimeout
	if r.spec.Progress == nil || leader == nil || leader.IP == "" || leader.Done {
		return false
	}
	r.out.Poll = &Target{Pod: leader.UID, IP: leader.IP, Probe: *r.spec.Progress, Every: slowestPoll}
	if limit > 0 {
		r.out.Poll.Every = min(max(limit/4, fastestPoll), slowestPoll)
	}
	report, state := r.Report, &r.rec.State
	if report == nil {
		return false
	}
	if report.Mark != "" && report.Mark != state.Mark {
		r.rec.Progress, state.Mark, state.Moved = report.Text, report.Mark, r.Now
	}
	// Only a poll made after the deadline counts: Muster's own absence is no stall.
	if limit == 0 || report.At.Before(state.Moved.Add(limit)) {
		return false
	}
	last := "the last report was " + r.rec.Progress
	if report.Problem != "" {
		last = report.Problem
	}
	r.suffer(r.gangFailure(gang.ReasonStalled, "rank 0 has reported no progress for %s: %s", limit, last), false)
	return true
}
