package lifecycle

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// defaultJobRestarts is max-restarts for a Job that declares none.
const defaultJobRestarts = 3

// adoptPolicy stores what the members ask for, with the defaults that depend on their owners.
func (r *run) adoptPolicy(members []*member.Member) {
	policy := gang.Policy{
		OnFailure: r.spec.OnFailure, MaxRestarts: r.spec.MaxRestarts,
		MaxRuntime: r.spec.MaxRuntime, TTL: r.spec.TTL, Priority: members[0].Priority,
	}
	recovers, services := true, true
	for _, m := range members {
		owner := r.Owners[m.Owner.UID]
		recovers = recovers && owner != nil && (!workload.IsBatch(m.Owner) || owner.BackoffLimit > 0)
		services = services && workload.IsService(m.Owner)
		policy.Priority = min(policy.Priority, m.Priority)
	}
	switch {
	case policy.OnFailure != "":
	case !recovers:
		policy.OnFailure = gang.Fail
	case r.spec.Elastic():
		policy.OnFailure = gang.Replace
	default:
		policy.OnFailure = gang.Restart
	}
	if policy.MaxRestarts == nil && !services {
		policy.MaxRestarts = ptr.To(defaultJobRestarts)
	}
	r.rec.State.Policy = policy
}

// ownerEnded follows a Job that reached an outcome by its own rules.
func (r *run) ownerEnded() bool {
	owners := r.liveOwners()
	if i := slices.IndexFunc(owners, func(o *workload.Owner) bool { return o.Outcome == gang.Failed }); i >= 0 {
		// A pod that failed is the likely cause, and the more useful thing to name.
		if first := r.firstLoss(false); first != nil && first.fault.Reason != gang.ReasonMemberDeleted {
			r.fail(r.failureOf(first), "")
		} else {
			r.fail(r.gangFailure(gang.ReasonOwnerFailed, "%s failed: %s", owners[i].Title(), owners[i].Why), "")
		}
		return true
	}
	if len(owners) > 0 && len(owners) == len(r.rec.State.Owners) &&
		!slices.ContainsFunc(owners, func(o *workload.Owner) bool { return o.Outcome != gang.Succeeded }) {
		// The Job has seen each of its pods end, or has deleted it. The watch of pods may be behind.
		if !slices.ContainsFunc(r.bound, func(m *member.Member) bool { return m.Occupies() && !m.Deleted && r.decided(m.Owner) }) {
			r.end(gang.Succeeded, gang.ReasonCompleted, owners[0].Title()+" completed")
		}
		return true
	}
	return false
}

// decided reports whether an owner is a Job that has its outcome.
func (r *run) decided(ref gang.OwnerRef) bool {
	owner := r.Owners[ref.UID]
	return owner != nil && owner.Outcome != ""
}

// nameCulprit completes the failure of a Job that was seen to fail before its pod was.
func (r *run) nameCulprit() {
	if r.rec.Reason != gang.ReasonOwnerFailed {
		return
	}
	crashed := slices.DeleteFunc(r.boundAssignments(), func(a place.Assignment) bool {
		m := r.current[a.Rank]
		return m.Fault == nil || m.Fault.ExitCode == 0 || m.Stopping
	})
	if len(crashed) > 0 {
		first := r.current[slices.MinFunc(crashed, func(a, b place.Assignment) int { return r.current[a.Rank].Fault.Compare(r.current[b.Rank].Fault) }).Rank]
		r.fail(r.failureOf(&loss{first.Rank, first, first.Fault}), "")
	}
}

// suspender is a Job of the gang that somebody else has suspended, or nil.
func (r *run) suspender() *workload.Owner {
	owners := r.liveOwners()
	if i := slices.IndexFunc(owners, func(o *workload.Owner) bool { return o.Suspension == workload.SuspendedByOther }); i >= 0 {
		return owners[i]
	}
	return nil
}

func (r *run) heldByOwner() bool {
	job := r.suspender()
	if job != nil {
		r.hold(gang.Assembling, gang.ReasonSuspended, "%s is suspended, and not by Muster", job.Title())
	}
	return job != nil
}

// cannotRerun fails a gang that could never be whole again, because a Job never reruns a pod that succeeded.
func (r *run) cannotRerun() bool {
	for _, owner := range r.liveOwners() {
		if owner.SucceededPods > 0 && r.rec.Attempt > 0 {
			r.fail(r.gangFailure(gang.ReasonOwnerFailed, "%s cannot restart: %d of its pods succeeded, and it never reruns those", owner.Title(), owner.SucceededPods), "")
			return true
		}
	}
	return false
}

func (r *run) suspendJobs() {
	for _, owner := range r.liveOwners() {
		if workload.IsBatch(owner.OwnerRef) && owner.Suspension == workload.NotSuspended && owner.Outcome == "" {
			r.out.Jobs.Suspend = append(r.out.Jobs.Suspend, owner)
		}
	}
}

// resumeJobs goes by the marks on the Jobs, not by the record, which may have been lost.
func (r *run) resumeJobs() {
	for _, owner := range r.Owners {
		if owner.SuspendedFor == r.Key.Name {
			r.out.Jobs.Resume = append(r.out.Jobs.Resume, owner)
		}
	}
}
