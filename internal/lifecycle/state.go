package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/volumes"
	"github.com/muster/muster/internal/workload"
)

// Settings are the operator's limits on how long things may take, and what there is to know of the cluster.
type Settings struct {
	// BindTimeout bounds how long a gang is partly bound, for each 1,024 members.
	BindTimeout time.Duration
	// StartTimeout bounds how long a bound member makes no progress towards running.
	StartTimeout time.Duration
	// ReplaceTimeout bounds how long room is kept for a pod that does not exist.
	ReplaceTimeout time.Duration
	// NodeTimeout is how long a node is not ready before its members are lost.
	NodeTimeout time.Duration
	// TerminationTimeout bounds the wait for a pod that was told to stop.
	TerminationTimeout time.Duration
	// RestartDelay doubles with each short-lived attempt.
	RestartDelay time.Duration
	// AutoscalerDelay is how long a gang lacks room before it is shown as
	// Unschedulable. Zero never shows it.
	AutoscalerDelay time.Duration
	ClusterDomain   string
	// GPUs are the resources that count as such.
	GPUs []corev1.ResourceName
}

// State is all that is known about one gang.
type State struct {
	Key gang.Key
	Now time.Time
	// Record is nil for a gang that has none.
	Record *gang.Record
	Observed
	// Owners has the watched workloads that still exist, of
	// those that the members and the record name or that Muster suspended.
	Owners map[types.UID]*workload.Owner
	// Priorities has the value of each PriorityClass that exists, of those that the owners name.
	Priorities map[string]int32
	// Report is nil until rank 0 has been polled.
	Report *Report
	// Rival is the gang that this one should let assemble first, in a quota deadlock.
	Rival string
	// Quota is zero unless the last decision was Starved.
	Quota QuotaUse
	// QuotaLost reports that some gang of the namespace, maybe this one, is half created after a restart.
	QuotaLost bool
	// DeadlineRefused reports that the API server has just refused to stop a pod through its deadline.
	DeadlineRefused bool
	Volumes         volumes.Needs
	// Earlier and Later are the gangs of a Deployment's other revisions.
	Earlier, Later []gang.Key
	// Seniority is the place in the queue that an earlier revision passes on, or zero.
	Seniority time.Time
}

// Observed is what the cache and the scheduler know about a gang.
type Observed struct {
	// Members are ordered by age, and include those that are Gone since the last decision.
	Members []*member.Member
	// Nodes has the nodes that exist, of those that members are bound or planned to.
	Nodes   map[string]Node
	Budgets queue.Budgets
	// Plan is the room reserved for waiting members, or nil.
	Plan *Plan
	// Wait is the queue's last answer, or nil.
	Wait *queue.Wait
	// Head reports that the gang is a head of the queue, and has a reservation.
	Head bool
	// Backoff says why the last plan came to nothing, unless its Message is empty.
	Backoff gang.Backoff
	// Preemption is nil unless the queue chose this gang as a victim.
	Preemption *Preemption
	Standing   gang.Standing
	// KeptIdle is the GPU-seconds that have stood idle in its reservation since it was last bound.
	KeptIdle int64
	// Team is empty for a namespace that is in none.
	Team string
	// Blamed are the nodes that have been found to fail gangs.
	Blamed sets.Set[string]
}

// Node is what a gang needs to know of a host.
type Node struct {
	Address string
	// NotReadySince is zero for a node that is ready.
	NotReadySince time.Time
	Cordoned      bool
	// Fatal is a signal for which gangs leave it, or empty.
	Fatal string
}

// Plan puts waiting members on nodes.
type Plan struct {
	ID uint64
	// Assignments is filled only while every member waits at the bind barrier, when the nodes are final.
	Assignments []place.Assignment
	// Open reports that the Bindings are being written.
	Open bool
}

// Report is the result of polling rank 0.
type Report struct {
	// At is when the last poll began, whether or not it was answered.
	At time.Time
	// Text and Mark describe the last good answer. Mark changes with any movement.
	Text, Mark string
	// Problem is why the last poll failed, or empty.
	Problem string
}
