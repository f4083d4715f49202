// Package queue decides which waiting gangs start, which have room kept for
// them, and who is evicted for whom: a snapshot goes in, decisions with their
// reasons come out. It has no client, clock or logger. docs/scheduling.md
// explains the policy.
package queue

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// ID names a gang, or a pod that is in none.
type ID string

// Waiter is a gang whose members all exist and that wants room for them.
type Waiter struct {
	ID            ID
	Namespace     string
	Priority      int32
	NeverPreempts bool
	Since         time.Time
	// MaxRuntime is 0 if the gang declares none.
	MaxRuntime time.Duration
	Guess      Guess
	Request    place.Request
	// Sheds marks an elastic gang that will be able to lose its members above Request.Min.
	Sheds bool
	// Preemptible marks a gang that may use reserved room. It comes late, and never reserves or preempts.
	Preemptible bool
	// WasEvicted marks a gang that has been preempted before.
	WasEvicted bool
	// Retained is room that it holds already, counted in the Cluster. It is the
	// waiter's own to use, and puts it at the front.
	Retained []place.Assignment
	// Grows marks a gang that runs and wants more members. It comes last,
	// starts only if at least one more fits, and never reserves or preempts.
	Grows bool
	// BackingOff marks a gang that kube-scheduler has lately refused, or that is planned early.
	// It keeps its place and starts if it fits, but nothing is reserved or evicted for it.
	BackingOff bool
	// HasEvicted marks a gang that has had its round of evictions. It keeps the room that they free, and gets no more.
	HasEvicted bool
	// Incomplete marks a gang that lacks a pod for a moment. It keeps its reservation, but cannot start.
	Incomplete bool
	// Replaces are the gang's earlier revisions.
	Replaces []ID
}

// Holder is a gang or a pod that takes room.
type Holder struct {
	ID        ID
	Namespace string
	Priority  int32
	// Ends is zero if no limit is declared. For pods that are leaving it is the end of their grace, or zero for at once.
	Started, Ends time.Time
	Guess         Guess
	Assignments   []place.Assignment
	Gang          bool
	// Preemptible marks a gang that any other may evict.
	Preemptible bool
	// Leaving marks pods that are terminating, or are about to be told to.
	Leaving bool
	// Protected holders are never victims.
	Protected bool
	// Resident marks a DaemonSet or static pod: nobody waits for its room, or evicts it.
	Resident bool
	// Service marks the pods of a StatefulSet or Deployment: without a limit, nobody waits for their room.
	Service bool
	// Spare is how many of its last assignments an elastic gang can lose without stopping.
	Spare int
	// Minimum is how many assignments it will keep once it can lose the others, or 0 for all.
	Minimum int
	// Unhealthy has those of its pods that are not ready.
	Unhealthy map[types.UID]Health
}

// Snapshot is all that a pass knows.
type Snapshot struct {
	Now time.Time
	// Cluster is changed by the pass.
	Cluster *place.Cluster
	Waiting []*Waiter
	// Holders are all that Cluster counts. A gang's terminating pods are further Holders with the same ID.
	Holders  []*Holder
	Budgets  Budgets
	Closures Closures
	// Guaranteed are the gangs that were so in the last pass. They stay so for as long as they fit.
	Guaranteed sets.Set[ID]
	// Usage is the mean number of GPUs that each team has lately held.
	Usage map[string]float64
	// Previous are the reservations of the last pass.
	Previous []Reservation
	// NewNodes is how many nodes the cluster has gained while gangs have been waiting.
	NewNodes int
	// Terse leaves Result.Waits out, which costs more than the decisions do.
	Terse bool
}

// Result is what a pass decided.
type Result struct {
	Starts       []Start
	Waits        []Wait
	Reservations []Reservation
	Evictions    []Eviction
	// Guaranteed are the gangs that hold room within their teams' guarantees, those of Starts included.
	Guaranteed sets.Set[ID]
	// Again is when time alone may change the answer, or zero.
	Again time.Time
}

// Start is a gang that may go to the scheduler now.
type Start struct {
	ID        ID
	Placement place.Placement
	// Members are the waiter's, with the nodes that the queue has ruled out for them. One that has to move keeps to that.
	Members []place.Member
}

// Wait is a gang that stays in the queue.
type Wait struct {
	ID ID
	// Position counts from 1.
	Position int
	Reason   gang.Reason
	Message  string
	// Estimate is when it starts if all run as long as expected and nobody passes it, or zero.
	Estimate time.Time
	// Guessed reports that the estimate rests on earlier runs, and not on limits alone.
	Guessed bool
	// AsksForNodes reports that an autoscaler should see its pods.
	AsksForNodes bool
}

// Reservation is room that is kept for a waiting gang as it frees up.
type Reservation struct {
	ID       ID
	Priority int32
	// Head marks the first reservation on its nodes, and Since is when it became that.
	Head        bool
	Since       time.Time
	Assignments []place.Assignment
	// At is when the room is expected to be free, or zero if that hangs on pods of which nothing is known.
	At time.Time
	// Preempting marks room that has been or is being cleared by eviction.
	Preempting bool
	// Matures is set for room whose holders may be evicted once they have had their minimum run time, and is when.
	Matures time.Time
	// Guaranteed reports that the gang fits its team's guarantee.
	Guaranteed bool
	// Promised is the first At of a head that rested on limits alone, or zero.
	Promised time.Time
	// Lapses is set while no room can be found for the gang, and it only keeps what it had.
	Lapses time.Time
}

// Eviction takes room from one holder for one waiter.
type Eviction struct {
	For, Victim ID
	// Priority is that of the waiter.
	Priority int32
	// Whole is false where an elastic gang only loses spare assignments.
	Whole bool
	// Replaced reports that the victim is an earlier revision of the waiter.
	Replaced    bool
	Assignments []place.Assignment
	Right       Right
	// Grace bounds that of the victim's pods, unless it is 0.
	Grace time.Duration

	holder *Holder
}

// Right is what entitles a gang to a victim's room.
type Right int

// A gang that has several rights uses the last of them.
const (
	ByPriority Right = iota
	ByGuarantee
	OverPreemptible
)

// assignmentsOf lists the assignments that a placement adds.
func assignmentsOf(r place.Request, p place.Placement) []place.Assignment {
	assignments := make([]place.Assignment, 0, len(p))
	for i, node := range p {
		if node != "" && r.Members[i].At == "" {
			assignments = append(assignments, place.Assignment{Node: node, Demand: r.Members[i].Demand})
		}
	}
	return assignments
}

func occupy(c *place.Cluster, assignments []place.Assignment) {
	for i := range assignments {
		c.Add(assignments[i].Node, assignments[i].Demand)
	}
}

func vacate(c *place.Cluster, assignments []place.Assignment) {
	for i := range assignments {
		c.Remove(assignments[i].Node, assignments[i].Demand)
	}
}
