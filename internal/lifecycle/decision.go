package lifecycle

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// Decision is what to do about a gang. The record is written first. A decision
// that changes the phase asks for little else: the next one, which finds the new
// phase stored, does the work. So a crash between the two loses nothing.
type Decision struct {
	// Record is nil if there should be none.
	Record *gang.Record
	// InTransit reports that the gang is about to start, so that a first record can wait until it does.
	InTransit bool
	// NeedsLiveOwner reports that the decision rests on what an owner has not done. Owners and
	// pods come through separate watches, so it must be confirmed against the API.
	NeedsLiveOwner bool
	// Again is when time alone could change the decision, or zero.
	Again time.Time

	Usage Usage
	// Bindings opens the barrier, with each member's annotations.
	Bindings map[types.UID]map[string]string
	// Services must exist, and Retired ones are no longer needed.
	Services, Retired []string
	// Poll is where to ask for progress, or nil.
	Poll *Target
	// Contended reports that members are overdue, so that a quota deadlock is worth looking for.
	Contended bool
	// Starved reports that the gang keeps room for pods that are overdue, so that it is worth looking who holds its quota.
	Starved bool

	Jobs JobActions
	Pods PodActions
}

// Usage is the room that a gang holds and asks for.
type Usage struct {
	// Run is the one that holds the room. Pods of another are no part of it.
	Run string
	// Want is nil for a gang that asks for nothing.
	Want *Want
	// Assigned is the room that stays with the gang, and Retained the part of it whose pods have gone.
	// Both are in rank order, have Pod empty, and must not be changed.
	Assigned, Retained []place.Assignment
	// Binding reports that Bindings which are under way should be seen through.
	Binding bool
	// Holds is false for a gang whose bound pods are all on their way out.
	Holds         bool
	Priority      int32
	Started, Ends time.Time
	// Released is about when a gang that does not hold its room gave it up, or zero.
	Released time.Time
	// AwaitsPods reports that a head should keep its reservation, because its owner is about to replace the pods that it lacks.
	AwaitsPods bool
	// Service marks a gang that is meant to run for ever.
	Service bool
	// Spare is how many of its highest ranks an elastic gang can lose.
	Spare int

	Profile
}

// Profile is what the queue and the accounts need to know of a gang, whatever room it has.
type Profile struct {
	// Minimum is set for an elastic gang that can lose the members above it while it runs.
	Minimum     int
	Preemptible bool
	MaxRuntime  time.Duration
	// Charged reports that it has spent a restart which a node may yet be blamed for.
	Charged bool
	// Evicted reports that the run has been preempted, and Completed that it has run to its end or its limit.
	Evicted, Completed bool
	Activity           gang.Activity
	// Size, Image and Procs tell which gangs are like it. They are zero while it has no pods.
	Size, Procs int
	Image       string
}

// Want asks the queue for nodes.
type Want struct {
	Spec *gang.Spec
	// Assignments is in rank order, with each pod's preferred node if it has one. Bound members are there as anchors.
	Assignments []place.Assignment
	// Late has a stand-in for each assignment whose pod does not exist yet.
	Late []*member.Member
	// Typical is set in the early want of a gang that is not complete. It stands in for every assignment.
	Typical *member.Member
	// Min is how many assignments must be filled, anchors included; 0 means all.
	Min int
	// Grows marks the want of a gang that runs already.
	Grows bool
	Since time.Time
	// Avoid lists the hosts that keep failing this gang.
	Avoid []string
	// Earlier and Later are those of State.
	Earlier, Later []gang.Key
}

// Target is rank 0's progress endpoint.
type Target struct {
	Pod   types.UID
	IP    string
	Probe gang.Probe
	Every time.Duration
}

// JobActions are changes to Jobs, and to the objects of operators.
type JobActions struct {
	RaiseLimit []*workload.Owner
	Conclude   []workload.Conclusion
	// Suspend is for giving way in a quota deadlock, and for taking down the gang of some operators.
	Suspend []*workload.Owner
	// Resume takes Muster's mark off, and resumes the Job unless somebody else wants it suspended.
	Resume []*workload.Owner
	// Wake sets gang.AnnotationWake to Token.
	Wake  []*workload.Owner
	Token string
}

// PodActions are changes to members.
type PodActions struct {
	// Untrack keeps a Job from counting a pod, and Track has it counted after all.
	Untrack, Track []*member.Member
	// Disrupt sets the condition DisruptionTarget. Like Untrack, it comes before the pod is stopped in any way.
	Disrupt []*member.Member
	// Stop ends a pod through its deadline, which keeps its logs.
	Stop          []*member.Member
	Evict, Delete []*member.Member
	// Kill deletes a pod with Grace in place of its own grace period.
	Kill  []*member.Member
	Grace time.Duration
	// EvictionGrace bounds the grace period of those that are evicted, unless it is 0.
	EvictionGrace time.Duration
	// Abandon deletes a pod without waiting for its kubelet.
	Abandon []*member.Member
	// Expose ungates a pod that has no plan, so that an autoscaler sees it.
	Expose []*member.Member
	// Unnominate frees the room that a plan which is no more held inside kube-scheduler.
	Unnominate []*member.Member
	// Wake sets gang.AnnotationWake to Token.
	Wake  []*member.Member
	Token string
}
