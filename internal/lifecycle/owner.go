package lifecycle

import (
	"slices"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// defaultJobRestarts is max-restarts for a Job that declares none.
const defaultJobRestarts = 3

// adoptPolicy stores what the members ask for, with the defaults that depend on their owners.
func (d *decider) adoptPolicy(members []*member.Member) {
	policy := gang.Policy{
		OnFailure: d.spec.OnFailure, MaxRestarts: d.spec.MaxRestarts,
		OnTimeout: d.spec.OnTimeout, CrashGrace: d.spec.CrashGrace, TTL: d.spec.TTL, Preemptible: d.spec.Preemptible,
	}
	recovers, services, restarts := true, true, defaultJobRestarts
	for _, m := range members {
		owner := d.Owners[m.Owner.UID]
		if recovers = recovers && owner != nil; recovers && workload.IsBatch(m.Owner) && owner.BackoffLimit == 0 && policy.OnFailure == "" {
			// Such a Job is retried only for what its podFailurePolicy ignores.
			recovers, restarts = owner.IgnoresSome(), 0
		}
		services = services && workload.IsService(m.Owner)
	}
	switch {
	case d.spec.Operated:
		policy.OnFailure = gang.LeftToOwner
	case policy.OnFailure != "":
	case !recovers:
		policy.OnFailure = gang.Fail
	case d.spec.Elastic():
		policy.OnFailure = gang.Replace
	default:
		policy.OnFailure = gang.Restart
	}
	if policy.MaxRestarts == nil && !services && !d.spec.Operated {
		policy.MaxRestarts = &restarts
	}
	d.rec.State.Policy = policy
	d.override(members)
}

// ownerEnded reports whether the gang's Jobs have reached an outcome by their own rules.
func (v *view) ownerEnded() bool {
	owners := v.liveOwners()
	undecided := func(o *workload.Owner) bool { return o.Outcome != gang.Succeeded }
	return v.failedJob() != nil || len(owners) > 0 && len(owners) == len(v.rec.State.Owners) && !slices.ContainsFunc(owners, undecided)
}

// followOwner gives the gang the outcome of its Jobs.
func (d *decider) followOwner() {
	switch failed, first := d.failedJob(), d.firstLoss(false); {
	case d.isOperated():
		d.followOperator(d.operator())
	case failed != nil && first != nil && first.fault.Reason != gang.ReasonMemberDeleted:
		// A pod that failed is the likely cause, and the more useful thing to name.
		d.fail(d.failureOf(first), "")
	case failed != nil:
		d.fail(d.gangFailure(gang.ReasonOwnerFailed, "%s failed: %s", failed.Title(), failed.Why), "")
	case slices.ContainsFunc(d.bound, func(m *member.Member) bool { return m.Occupies() && !m.Deleted && d.decided(m.Owner) }):
		// The Job has seen each of its pods end, or has deleted it. The watch of pods is behind.
	default:
		d.end(gang.Succeeded, gang.ReasonCompleted, d.liveOwners()[0].Title()+" completed")
	}
}

// decided reports whether an owner is a Job that has its outcome.
func (v *view) decided(ref gang.OwnerRef) bool {
	owner := v.Owners[ref.UID]
	return owner != nil && owner.Outcome != ""
}

// nameCulprit completes the failure of a Job that was seen to fail before its pod was.
func (d *decider) nameCulprit() {
	if d.rec.Reason != gang.ReasonOwnerFailed {
		return
	}
	crashed := slices.DeleteFunc(d.boundAssignments(), func(a place.Assignment) bool {
		m := d.current[a.Rank]
		return m.Fault == nil || m.Fault.ExitCode == 0 || m.Stopping
	})
	if len(crashed) > 0 {
		first := d.current[slices.MinFunc(crashed, func(a, b place.Assignment) int { return d.current[a.Rank].Fault.Compare(d.current[b.Rank].Fault) }).Rank]
		d.fail(d.failureOf(&loss{first.Rank, first, first.Fault}), "")
	}
}

// findOwner is the first live owner that matches, or nil.
func (v *view) findOwner(matches func(*workload.Owner) bool) *workload.Owner {
	owners := v.liveOwners()
	if i := slices.IndexFunc(owners, matches); i >= 0 {
		return owners[i]
	}
	return nil
}

func isUnwanted(o *workload.Owner) bool { return o.Unwanted }

func (v *view) failedJob() *workload.Owner {
	return v.findOwner(func(o *workload.Owner) bool { return o.Outcome == gang.Failed })
}

// suspendedJob is one that somebody else has suspended. That is no failure.
func (v *view) suspendedJob() *workload.Owner {
	return v.findOwner(func(o *workload.Owner) bool { return o.Suspension == workload.SuspendedByOther })
}

// jobThatCannotRerun has counted some pods that it tracked. It never reruns those, so the gang cannot be whole again.
func (v *view) jobThatCannotRerun() *workload.Owner {
	return v.findOwner(func(o *workload.Owner) bool {
		return o.SucceededPods > 0 && v.rec.Attempt > 0 && !v.hasCompleted(o.OwnerRef)
	})
}

// podsOwed is how many pods the gang's owners mean to have.
func (v *view) podsOwed() (pods int) {
	for _, owner := range v.liveOwners() {
		if !v.isRetiring(owner) && !v.hasCompleted(owner.OwnerRef) {
			pods += owner.Size
		}
	}
	return pods
}

// verdictOn is what the podFailurePolicy of its Job says of a loss.
// A pod that vanished unseen may have been evicted, and gets the benefit of the doubt.
func (v *view) verdictOn(l *loss) workload.Verdict {
	switch {
	case l.pod == nil && slices.ContainsFunc(v.liveOwners(), (*workload.Owner).IgnoresDisruptions):
		return workload.Ignored
	case l.pod == nil || v.Owners[l.pod.Owner.UID] == nil:
		return workload.Counted
	}
	return v.Owners[l.pod.Owner.UID].Verdict(v.failureOf(l))
}

// resumeJobs goes by the marks on the Jobs, not by the record, which may have been lost.
func (d *decider) resumeJobs() {
	for _, owner := range d.Owners {
		if owner.SuspendedFor == d.Key.Name {
			d.out.Jobs.Resume = append(d.out.Jobs.Resume, owner)
		}
	}
}
