package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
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
	case state.Policy.OnFailure == gang.Fail || len(state.Owners) == 0:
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
	if r.rec.Phase == gang.Running && r.Now.Sub(state.Since) >= stableRun {
		state.Streak = 0
	}
	delay := min(r.RestartDelay<<min(state.Streak, 20), longestDelay)
	state.Streak++
	r.nextAttempt(f.Reason, f.Message, delay)
}

// takeDown ends the attempt for a cause that is no failure.
func (r *run) takeDown(reason gang.Reason, message string, keepRoom bool) {
	owners := r.rec.State.Owners
	comesBack := len(owners) > 0 && (len(r.liveOwners()) == len(owners) || r.rec.State.Policy.OnFailure != gang.Fail)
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
	return len(r.rec.State.Done) > 0 && slices.ContainsFunc(r.rec.State.Owners, member.IsJob)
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
	r.out.Claim.Want, r.out.Poll = nil, nil
}

// tearDown removes the pods of earlier attempts, and reports whether the next may begin.
func (r *run) tearDown() bool {
	if r.rec.Phase != gang.Restarting {
		return true
	}
	if r.Preemption != nil {
		r.releaseRoom()
	}
	r.refund()
	var running []*member.Member
	cleared := true
	for _, m := range r.bound {
		if m.Occupies() && !m.Deleted {
			running = append(running, m)
		}
		if m.Occupies() && !r.givesUpOn(m, r.rec.State.Since) {
			cleared = false
		}
	}
	r.remove(running)
	return cleared && r.passed(r.rec.State.RetryAt)
}

// remove gets rid of running pods in the way that costs their owner least.
// Deleting a Job's pods counts against its backoffLimit; suspending it does not.
func (r *run) remove(running []*member.Member) {
	suspend := false
	for _, m := range running {
		owner := r.Owners[m.Owner.UID]
		job := owner != nil && member.IsJob(m.Owner)
		switch {
		case r.after(r.TerminationTimeout):
			r.out.Pods.Delete = append(r.out.Pods.Delete, m)
		case r.rec.Reason == gang.ReasonPreempted && (!job || r.absorbsEvictions(owner)):
			r.out.Pods.Evict = append(r.out.Pods.Evict, m)
		case job:
			suspend = true
		default:
			r.out.Pods.Delete = append(r.out.Pods.Delete, m)
		}
	}
	if suspend {
		r.suspendJobs()
	}
}

// absorbsEvictions reports whether a Job's limits were raised for Muster, so that evicted pods cannot fail it.
func (r *run) absorbsEvictions(job *Owner) bool {
	return job.LimitPerIndex && r.rec.State.Policy.OnFailure != gang.Fail
}

// givesUpOn reports whether a terminating pod has been waited for long enough.
// On a lost node nobody will ever confirm its end, so it is abandoned.
func (r *run) givesUpOn(m *member.Member, since time.Time) bool {
	if !r.lost(m.Node) {
		return m.Deleted && r.passed(since.Add(m.Grace+r.TerminationTimeout))
	}
	if !m.Deleted || !r.passed(since.Add(r.TerminationTimeout)) {
		return false
	}
	if m.Grace > 0 {
		r.out.Pods.Abandon = append(r.out.Pods.Abandon, m)
	}
	return true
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
		suspects := append(r.rec.State.Suspects, node)
		r.rec.State.Suspects = suspects[max(0, len(suspects)-suspectMemory):]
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
