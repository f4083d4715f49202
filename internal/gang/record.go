package gang

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Record is what Muster remembers of a gang beyond its pods. It is stored in
// the ConfigMap RecordName(Gang); docs/reference.md has the format.
type Record struct {
	Gang    string
	Phase   Phase
	Reason  Reason
	Message string
	Size    int
	// Attempt is the attempt that runs, or that comes next while the gang waits.
	Attempt int
	// Restarts is how much of max-restarts is spent.
	Restarts int
	// Demand is what all members request together, as the scheduler counts it.
	Demand corev1.ResourceList
	// Position counts from 1, and is 0 outside the queue.
	Position int
	// NextStart is the start of the next window, or the queue's estimate.
	NextStart time.Time
	// Progress is the last report of rank 0, as one line of plain text.
	Progress string
	// Failure is the latest fault, whether or not it ended the attempt.
	Failure *Failure
	History History
	State   State
	// Values are shared by all members. Their containers refer to them as required keys.
	Values Values
}

// Values maps a key of the record to the text that containers read from it.
// Each key starts with ValuePrefix.
type Values map[string]string

// ValuePrefix keeps the shared values apart from the record's other keys.
const ValuePrefix = "env."

// Failure names the member that failed first.
type Failure struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	Attempt int    `json:"attempt"`
	// Rank is NoIndex for a fault of the gang as a whole.
	Rank      int       `json:"rank"`
	Pod       string    `json:"pod,omitempty"`
	UID       types.UID `json:"uid,omitempty"`
	Node      string    `json:"node,omitempty"`
	Container string    `json:"container,omitempty"`
	ExitCode  int32     `json:"exitCode,omitempty"`
	// Spent reports that the fault was charged to max-restarts.
	Spent bool `json:"spent,omitempty"`
}

// State is the controller's bookkeeping: all that a new leader needs besides the pods.
type State struct {
	// Run is the value of AnnotationRun on this run's pods.
	Run    string     `json:"run"`
	Owners []OwnerRef `json:"owners,omitempty"`
	// Unbound are the bare pods that had been released, and had no node, when the run failed. They are sorted.
	Unbound []types.UID `json:"unbound,omitempty"`

	// Created orders the queue, so a gang that restarts keeps its place. Requeued takes over once it has had a whole turn.
	Created  time.Time `json:"created,omitzero"`
	Requeued time.Time `json:"requeued,omitzero"`
	// Since is when the phase last changed.
	Since time.Time `json:"since,omitzero"`
	// Started is when the gang got the room that it holds. max-runtime counts from it.
	Started time.Time `json:"started,omitzero"`
	// RetryAt is the end of the delay before the next attempt.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// Emptied is when the last pod of an ended run went.
	Emptied time.Time `json:"emptied,omitzero"`
	// Wired is when the last of the shared values became known.
	Wired time.Time `json:"wired,omitzero"`
	// Mark is a digest of the last progress report, and Moved is when it changed.
	Mark  string    `json:"mark,omitempty"`
	Moved time.Time `json:"moved,omitzero"`

	// LossSeen is when a pod was found deleted while its owner had yet to report on a change, for as long as that lasts.
	LossSeen time.Time `json:"lossSeen,omitzero"`

	// Policy has to be known also when every pod is gone.
	Policy Policy `json:"policy,omitzero"`

	// Assigned is the room that the gang holds, also while it restarts.
	Assigned Assignments `json:"seats,omitempty"`
	// Backoff is the scheduler's, kept here for the next leader.
	Backoff Backoff `json:"backoff,omitzero"`
	// Done ranks have nothing left to do, whether or not their pods still exist. Those of a Job that has completed stay so in later attempts.
	Done []int `json:"done,omitempty"`
	// Tallies are ordered by Job.
	Tallies []Tally `json:"tallies,omitempty"`
	// Finishing reports that the counted containers have succeeded, so that only other containers are waited for.
	Finishing bool `json:"finishing,omitempty"`
	// Vacancies wait for a replacement.
	Vacancies []Vacancy `json:"vacancies,omitempty"`
	// Streak counts the short-lived attempts in a row, which the delay grows with.
	Streak int `json:"streak,omitempty"`
	// Suspects has one entry for each recent fault, naming its node.
	Suspects []string `json:"suspects,omitempty"`
	// Charged names the node of each recent fault that spent a restart, and Refunded counts the restarts that were given back.
	Charged  []string `json:"charged,omitempty"`
	Refunded int      `json:"refunded,omitempty"`
	// Faulted is when a member last failed, and RanWell reports that the gang has lasted since.
	Faulted time.Time `json:"faulted,omitzero"`
	RanWell bool      `json:"ranWell,omitempty"`
	// Override is the max-runtime that the owners had when it was last looked at. It is nil in a record from before they could have one.
	Override *Override `json:"override,omitempty"`
	// Team is empty for a namespace that is in none.
	Team string `json:"team,omitempty"`
	// YieldsTo is the gang that this one suspended its Jobs for, in a quota deadlock.
	YieldsTo string `json:"yieldsTo,omitempty"`
	// Services are the subdomains that the members use.
	Services []string `json:"services,omitempty"`

	// Standing is the scheduler's, kept here so that a new leader demotes nobody.
	Standing Standing `json:"standing,omitempty"`
	// Evicted reports that the run has been preempted.
	Evicted bool `json:"evicted,omitempty"`
	// EvictionGrace bounds the grace of the pods in the latest preemption, unless it is 0.
	EvictionGrace time.Duration `json:"evictionGrace,omitempty"`
	// Guessed reports that Record.NextStart rests on earlier runs, and not on limits alone.
	Guessed bool   `json:"guessed,omitempty"`
	Ledger  Ledger `json:"ledger,omitzero"`
}

// Override is the max-runtime of a gang's owners.
type Override struct {
	// MaxRuntime is 0 for none.
	MaxRuntime time.Duration `json:"maxRuntime,omitempty"`
	// Dormant reports that the gang got its room while the annotation meant nothing, and keeps its old limit for as long as it has that room.
	Dormant bool `json:"dormant,omitempty"`
}

// QueuedSince is the gang's place in the queue.
func (s *State) QueuedSince() time.Time { return cmp.Or(s.Requeued, s.Created) }

// Tally is what the pods of one Job have achieved. The Job does not count them itself until its outcome is final.
type Tally struct {
	Job       types.UID `json:"job"`
	Attempt   int       `json:"attempt"`
	Succeeded Ranks     `json:"succeeded"`
	// First is the rank of the completion index 0.
	First int `json:"first,omitempty"`
	// Completed is when that was all that the Job asked for, or zero. Ranks are then all of the Job's.
	Completed time.Time `json:"completed,omitzero"`
	Ranks     Ranks     `json:"ranks,omitempty"`
}

// Indexes are the completion indexes that have succeeded. For a Job that is not Indexed, only their number means anything.
func (t Tally) Indexes() Ranks {
	indexes := make(Ranks, len(t.Succeeded))
	for i, rank := range t.Succeeded {
		indexes[i] = rank - t.First
	}
	return indexes
}

// Policy is the part of the members' Spec that outlives them, with the owner's defaults applied.
type Policy struct {
	OnFailure OnFailure `json:"onFailure,omitempty"`
	// MaxRestarts is nil for no limit.
	MaxRestarts *int           `json:"maxRestarts,omitempty"`
	MaxRuntime  time.Duration  `json:"maxRuntime,omitempty"`
	OnTimeout   OnTimeout      `json:"onTimeout,omitempty"`
	CrashGrace  time.Duration  `json:"crashGrace,omitempty"`
	TTL         *time.Duration `json:"ttl,omitempty"`
	Priority    int32          `json:"priority,omitempty"`
	Preemptible bool           `json:"preemptible,omitempty"`
}

// OwnerRef names the controller of some members.
type OwnerRef struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid"`
	// Revision is that of the pods, where one controller has several.
	Revision string `json:"revision,omitempty"`
	// Part is that of the pods, where one owner makes several gangs.
	Part string `json:"part,omitempty"`
	// Operated reports that the pods leave their gang's size, restarts and outcome to it.
	Operated bool `json:"operated,omitempty"`
}

// Title reads "Job train".
func (o OwnerRef) Title() string { return o.Kind + " " + o.Name }

// Vacancy is a rank whose pod was lost.
type Vacancy struct {
	Rank  int       `json:"rank"`
	Since time.Time `json:"since"`
	// Lost is the pod that held the rank, if it is known.
	Lost types.UID `json:"lost,omitempty"`
	// Spent reports that the loss was charged to max-restarts.
	Spent bool `json:"spent,omitempty"`
	// Fenced ranks stay empty in this attempt: the old pod may still run on a node that cannot be reached.
	Fenced bool `json:"fenced,omitempty"`
}

// Backoff is why a gang's last plan came to nothing. It is in force while Message is not empty.
type Backoff struct {
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Failures counts the plans in a row that failed, and At is when the last did.
	Failures int       `json:"failures,omitempty"`
	At       time.Time `json:"at,omitzero"`
	// Eviction is the round of evictions that the gang has had since it was last bound, or nil. It never changes.
	Eviction *Eviction `json:"eviction,omitempty"`
}

// Eviction keeps a gang from evicting again while nothing has changed.
type Eviction struct {
	// Nodes were cleared for it, and Circumstances is a digest of those and of the gang at that time.
	Nodes         []string `json:"nodes"`
	Circumstances string   `json:"circumstances"`
	// Vain reports that the gang did not start there.
	Vain bool `json:"vain,omitempty"`
}
