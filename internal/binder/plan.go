package binder

import (
	"errors"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
)

// Why a bind call is refused. kube-scheduler copies the text into the pod's status, and tries again
// whenever that changes, so none has a varying part. Each names Muster, by which isEcho knows it.
var (
	ErrNotLeading = errors.New("this replica of Muster does not lead")
	ErrNoPlan     = errors.New("the pod is not in a plan of Muster's")
	ErrWrongNode  = errors.New("the pod is planned by Muster for another node")
	ErrWithdrawn  = errors.New("the gang is no longer ready to start, so Muster released it")
	ErrMemberGone = errors.New("a member of the gang was deleted, so Muster released it")
	ErrHostTaken  = errors.New("a planned host was taken, so Muster plans the gang again")
	ErrRefused    = errors.New("a member cannot run on its planned host, so Muster plans the gang again")
	ErrTimedOut   = errors.New("not all members reached Muster's barrier in time")
	ErrSuperseded = errors.New("a later call to Muster took over this binding")
)

// Plan is a placement that the queue has granted.
type Plan struct {
	Gang gang.Key
	// Request, Placement, Members and Nominate are parallel, in rank order. They include
	// the members that run already, and those of an elastic gang that are left out.
	Request   place.Request
	Placement place.Placement
	Members   []place.Assignment
	// Nominate marks the members whose node kube-scheduler has to be told of.
	Nominate []bool
	// Provisions reports that kube-scheduler has volumes to bind before it can call for some member.
	Provisions bool
	// Retained is room of the gang's that the plan takes over.
	Retained []place.Assignment
	// Waited reports that the gang comes from the queue, where kube-scheduler may have refused its pods for lack of room.
	Waited bool
	// Typical is set in an early plan, whose Members are all stand-ins for pods like it.
	Typical *member.Member
}

// Result is how a start ended.
type Result struct {
	// Err is nil for a gang that is bound.
	Err error
	// Reason and Message explain ErrRefused and ErrTimedOut to the user.
	Reason  gang.Reason
	Message string
	// With ErrRefused, Refused is the assignment that kube-scheduler would not
	// take. Feasible has the nodes that it would, or is nil if they are not known.
	Refused  place.Assignment
	Feasible []string
}
