package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

const (
	// stableRun is how long an attempt must last for the delay to start afresh.
	stableRun = 10 * time.Minute
	// longestDelay caps the delay between attempts.
	longestDelay = 5 * time.Minute
	// A host is shunned when it is named in shunAfter of the last suspectMemory faults.
	shunAfter, suspectMemory = 2, 8
)

// suffer ends the attempt with a failure, and starts another if the policy allows.
// An excused failure is not the workload's fault, and spends no restart.
func (r *run) suffer(f *gang.Failure, excused bool) {
	state := &r.rec.State
	switch {
	case state.Policy.OnFailure == gang.Fail || len(state.Owners) == 0 || r.ownersGone():
		r.fail(f, "")
		return
	case r.irreversible():
		r.fail(f, irreversibleRemark)
		return
	case !excused && !r.spend(f):
		r.fail(f, fmt.Sprintf("max-restarts (%d) is spent", *state.Policy.MaxRestarts))
		return
	}
	r.rec.Failure = f
	r.suspect(f.Node)
	r.nextAttempt(f.Reason, f.Message, r.backOff())
}

// backOff is the delay after one more fault.
func (r *run) backOff() time.Duration {
	state := &r.rec.State
	if r.rec.Phase == gang.Running && r.Now.Sub(state.Since) >= stableRun && r.Now.Sub(state.RetryAt) >= stableRun {
		state.Streak = 0
	}
	state.Streak++
	return min(min(r.RestartDelay, longestDelay)<<min(state.Streak-1, 20), longestDelay)
}

// takeDown ends the attempt for a cause that is no failure.
func (r *run) takeDown(reason gang.Reason, message string, keepRoom bool) {
	owners := r.rec.State.Owners
	comesBack := len(owners) > 0 && !r.ownersGone() && (len(r.liveOwners()) == len(owners) || r.rec.State.Policy.OnFailure != gang.Fail)
	switch {
	case !comesBack:
		r.fail(r.gangFailure(reason, "%s", message), "")
	case r.irreversible():
		r.fail(r.gangFailure(reason, "%s", message), irreversibleRemark)
	default:
		r.nextAttempt(reason, message, 0)
		if !keepRoom {
			r.releaseRoom()
		}
	}
}

const irreversibleRemark = "the gang cannot restart, because a Job never reruns a pod that succeeded"

func (r *run) irreversible() bool {
	return len(r.rec.State.Done) > 0 && slices.ContainsFunc(r.rec.State.Owners, workload.IsBatch)
}

// spend charges a failure to max-restarts, and reports whether there was any left.
func (r *run) spend(f *gang.Failure) bool {
	if limit := r.rec.State.Policy.MaxRestarts; limit != nil && r.rec.Restarts >= *limit {
		return false
	}
	r.rec.Restarts++
	f.Spent = true
	return true
}

// nextAttempt raises the attempt at once. From here on the bound pods belong to
// an earlier one, so however many of them crash, there is one restart.
func (r *run) nextAttempt(reason gang.Reason, message string, delay time.Duration) {
	r.rec.Attempt++
	r.rec.State.RetryAt = r.Now.Add(delay)
	r.resetAttempt()
	r.enter(gang.Restarting, reason, "%s", message)
}

func (r *run) resetAttempt() {
	state := &r.rec.State
	r.rec.Values, r.rec.Progress = nil, ""
	state.Done, state.Vacancies = nil, nil
	state.Wired, state.Moved, state.Mark = time.Time{}, time.Time{}, ""
	r.out.Usage.Want, r.out.Poll = nil, nil
}

// refund gives back a restart when its true cause comes to light. The peers of
// a pod on a dead node crash long before that node is seen not to be ready.
func (r *run) refund() {
	f := r.rec.Failure
	if f == nil || !f.Spent || f.Attempt != r.rec.Attempt-1 {
		return
	}
	for _, m := range r.bound {
		if m.Attempt == f.Attempt && m.Occupies() && r.lost(m.Node) {
			r.rec.Restarts--
			r.rec.Failure = r.failureOf(&loss{m.Rank, m, r.nodeLoss(m.Node)})
			r.rec.Failure.Attempt = f.Attempt
			r.enter(gang.Restarting, r.rec.Failure.Reason, "%s", r.rec.Failure.Message)
			return
		}
	}
}

func (r *run) suspect(node string) {
	if node != "" {
		earlier := r.rec.State.Suspects
		r.rec.State.Suspects = slices.Concat(earlier[max(0, len(earlier)+1-suspectMemory):], []string{node})
	}
}

// shunned lists the hosts that keep failing the gang.
func (r *run) shunned() []string {
	var hosts []string
	faults := map[string]int{}
	for _, node := range r.rec.State.Suspects {
		if faults[node]++; faults[node] == shunAfter {
			hosts = append(hosts, node)
		}
	}
	return hosts
}
