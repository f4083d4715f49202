package chaos

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
)

// The labels by which a pod tells the judge what was asked for, so that it need not take Muster's word.
const (
	// LabelWorkload is unique to one submission of a gang, whose name may be used again.
	LabelWorkload = "chaos/workload"
	// LabelSize is the number of pods in it.
	LabelSize = "chaos/size"
	// LabelMinSize is the fewest that an elastic gang runs with.
	LabelMinSize = "chaos/min-size"
)

// Invariant is one of the guarantees in docs/reliability.md.
type Invariant int

// The invariants, in the order of that page.
const (
	WholeOrNothing Invariant = iota + 1
	NoOvercommit
	RanksAgree
	NoBadValue
	NothingLeft
	OthersGoOn
	NoVainEviction
	NoIdleDevice
	HeadIsNotPassed
	NoFalseSuccess
)

// Violation is a broken invariant.
type Violation struct {
	Invariant Invariant
	// Subject is the pod, node or gang. Each is reported once for an invariant.
	Subject, Detail string
}

func (v Violation) String() string {
	return fmt.Sprintf("invariant %d: %s %s", v.Invariant, v.Subject, v.Detail)
}

// Outage is a time in which a component was down. Outages do not overlap.
type Outage struct {
	From, To time.Time
	// MusterOnly outages excuse nothing that happens to pods outside gangs.
	MusterOnly bool
}

// Limits are the bounds on time. Outages do not count towards them.
type Limits struct {
	PartlyBound time.Duration
	// Unscheduled applies to a pod that is in no gang and asks for no GPU.
	Unscheduled time.Duration
	// Preemption is from an eviction to its preemptor's start, and Unbound how long a pod has devices and no node.
	Preemption, Unbound time.Duration
	// Stale is how far Muster, or a record, may be behind the pods.
	Stale   time.Duration
	Outages []Outage
	Claims  []Claim
}

// Claim is a time in which a gang of another team waited within its guarantee. It started at the end.
type Claim struct{ From, To time.Time }

func (l Limits) charged(from, to time.Time, gangs bool) time.Duration {
	total := to.Sub(from)
	for _, outage := range l.Outages {
		if gangs || !outage.MusterOnly {
			total -= max(0, min(to.Sub(from), outage.To.Sub(from))-max(0, outage.From.Sub(from)))
		}
	}
	return total
}

// Verdict is the violations, and figures that show what was put to the test.
type Verdict struct {
	Violations []Violation
	// Whole has the workloads of which all ranks started in one attempt.
	Whole map[string]bool
	// Failed has the reason of each workload whose record said so.
	Failed map[string]gang.Reason

	Attempts, Environments, Others, Allocations int
	// Excused counts the Evictions that a fault came near. Backfills are the gangs that started behind a head with a reservation.
	// Reclaimed counts those during a Claim.
	Evictions, Excused, Reclaimed, Backfills int
	// Completions are the Jobs whose success was judged, and PoliteExits their pods that exited with 0 after they were told to stop.
	Completions, PoliteExits int
	// Unrouted counts the GPU pods that the cluster's own scheduler bound, and Gateless the members that were created without a gate.
	Unrouted, Gateless                             int
	LongestPartlyBound, LongestOthers, LongestHeld time.Duration
}

// judge is the cluster as it was at one version.
type judge struct {
	Verdict
	limits Limits
	now    time.Time
	// version is for messages. certain is false inside a gap.
	version int64
	certain bool

	pods    map[types.UID]*corev1.Pod
	nodes   map[string]*corev1.Node
	records map[string]*corev1.ConfigMap
	// attempts is in the order in which they began. open are those that have a pod.
	attempts []*attempt
	open     map[attemptKey]*attempt
	// workloads maps a run to its LabelWorkload.
	workloads map[string]string
	// pending has the time at which each pod under the Unscheduled limit appeared.
	pending map[types.UID]time.Time

	// decoded are the records, by name.
	decoded map[string]*gang.Record
	// disturbed is when a node last changed, or an unrouted pod was bound.
	disturbed  time.Time
	contenders map[string]contender
	// evictions are those that no start has followed yet.
	evictions []eviction
	claims    map[types.UID]*heldClaim
	head      *head
	granted   map[string][]grant
	outcomes  map[types.UID]*outcome
	stopped   sets.Set[types.UID]
}

// Judge checks every state in a history. NothingLeft is about the end of a run, and is the caller's to check.
func Judge(h History, limits Limits) Verdict {
	j := &judge{
		Verdict: Verdict{Whole: map[string]bool{}, Failed: map[string]gang.Reason{}}, limits: limits,
		pods: map[types.UID]*corev1.Pod{}, nodes: map[string]*corev1.Node{}, records: map[string]*corev1.ConfigMap{},
		open: map[attemptKey]*attempt{}, workloads: map[string]string{}, pending: map[types.UID]time.Time{},
		decoded: map[string]*gang.Record{}, contenders: map[string]contender{}, claims: map[types.UID]*heldClaim{}, granted: map[string][]grant{},
		outcomes: map[types.UID]*outcome{}, stopped: sets.New[types.UID](),
	}
	for _, change := range h.Changes {
		j.version = change.Version
		j.certain = !slices.ContainsFunc(h.Gaps, func(g Gap) bool { return g.After < change.Version && change.Version <= g.Until })
		if change.At.After(j.now) {
			j.now = change.At
		}
		j.apply(change)
		if job, ok := change.Object.(*batchv1.Job); ok {
			j.checkOutcome(job, h.Gaps)
		}
		j.checkTimes()
	}
	j.now = h.End
	j.checkTimes()
	for uid := range j.pending {
		j.timeOther(j.pods[uid], true)
	}
	j.Attempts, j.PoliteExits = len(j.attempts), len(j.stopped)
	return j.Verdict
}

func (j *judge) checkTimes() {
	j.timeAttempts()
	j.timeEvictions()
	j.timeClaims()
	j.timeHead()
}

func (j *judge) apply(change Change) {
	switch object := change.Object.(type) {
	case *corev1.Node:
		if old := j.nodes[object.Name]; old != nil && (change.Deleted || old.Spec.Unschedulable != object.Spec.Unschedulable) {
			j.disturbed = j.now
		}
		put(j.nodes, object.Name, object, change.Deleted)
	case *corev1.ConfigMap:
		put(j.records, object.Name, object, change.Deleted)
		j.checkRecord(object, change.Deleted)
	case *resourcev1.ResourceClaim:
		j.noteClaim(object, change.Deleted)
	case *corev1.Pod:
		before := j.pods[object.UID]
		put(j.pods, object.UID, object, change.Deleted)
		if isUnrouted(object) && waits(before) && object.Spec.NodeName != "" {
			j.disturbed, j.Unrouted = j.now, j.Unrouted+1
		}
		if object.Labels[gang.Label] == "" {
			j.timeOther(object, change.Deleted)
		} else {
			if before == nil && len(object.Spec.SchedulingGates) == 0 && len(object.Status.Conditions) == 0 {
				j.Gateless++
			}
			j.noteContender(before, j.pods[object.UID])
			j.noteUngating(before, j.pods[object.UID])
			if object.Spec.NodeName != "" {
				j.checkMember(object)
				j.noteExit(object)
			}
		}
		j.checkNode(object.Spec.NodeName)
	}
}

// put leaves a newer object alone when an older one of that name is found to have gone.
func put[K comparable, V interface{ GetUID() types.UID }](objects map[K]V, key K, object V, deleted bool) {
	if old, ok := objects[key]; !deleted {
		objects[key] = object
	} else if ok && old.GetUID() == object.GetUID() {
		delete(objects, key)
	}
}

func (j *judge) violate(invariant Invariant, subject, format string, args ...any) {
	if !slices.ContainsFunc(j.Violations, func(v Violation) bool { return v.Invariant == invariant && v.Subject == subject }) {
		detail := fmt.Sprintf(format, args...) + fmt.Sprintf(" (version %d, %s)", j.version, j.now.Format("15:04:05.000"))
		j.Violations = append(j.Violations, Violation{invariant, subject, detail})
	}
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
