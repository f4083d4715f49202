// Package inspect gathers what the commands show: gangs, their members, events
// and logs, and who holds each node. It reads only records, pods, Jobs, events, nodes
// and devices, with the caller's rights. All text in its types has been made plain,
// so every output format is safe for a terminal. Package render draws them.
package inspect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/workload"
)

// Phases that no record holds.
const (
	// Unknown is the phase of a gang whose record cannot be read, or is missing though members are bound.
	Unknown gang.Phase = "Unknown"
	// Deleted ends the watch of a gang: its record and its pods have gone.
	Deleted gang.Phase = "Deleted"
)

// Gang is a record joined with the pods of its run.
type Gang struct {
	Metadata Metadata    `json:"metadata"`
	Phase    gang.Phase  `json:"phase"`
	Reason   gang.Reason `json:"reason,omitempty"`
	Message  string      `json:"message,omitempty"`
	// Since is when the phase last changed.
	Since time.Time `json:"since,omitzero"`
	Ready int       `json:"ready"`
	// Size is 0 while only the owner knows it.
	Size        int                 `json:"size"`
	MinSize     int                 `json:"minSize,omitempty"`
	GPUs        int64               `json:"gpus"`
	Demand      corev1.ResourceList `json:"demand,omitempty"`
	Attempt     int                 `json:"attempt"`
	Restarts    int                 `json:"restarts"`
	OnFailure   gang.OnFailure      `json:"onFailure,omitempty"`
	MaxRestarts *int                `json:"maxRestarts,omitempty"`
	Position    int                 `json:"position,omitempty"`
	NextStart   time.Time           `json:"nextStart,omitzero"`
	RetryAt     time.Time           `json:"retryAt,omitzero"`
	Deadline    time.Time           `json:"deadline,omitzero"`
	Progress    string              `json:"progress,omitempty"`
	// Moved is when Progress last changed.
	Moved     time.Time       `json:"progressMoved,omitzero"`
	Framework gang.Framework  `json:"framework,omitempty"`
	Address   gang.Address    `json:"address,omitempty"`
	Owners    []gang.OwnerRef `json:"owners,omitempty"`
	Failure   *gang.Failure   `json:"failure,omitempty"`
	// Team is the namespace's name if it is in none. Queued is its place in the queue, and Started when it got its room.
	Team       string          `json:"team,omitempty"`
	Priority   int32           `json:"priority"`
	MaxRuntime metav1.Duration `json:"maxRuntime,omitzero"`
	Queued     time.Time       `json:"queued,omitzero"`
	Started    time.Time       `json:"started,omitzero"`
	// Guessed reports that NextStart rests on earlier runs, and not on limits alone.
	Guessed  bool          `json:"nextStartIsGuess,omitempty"`
	Standing gang.Standing `json:"standing,omitempty"`
	Ledger   gang.Ledger   `json:"gpuTime,omitzero"`
	// Members are in rank order, with pods left from earlier attempts last.
	Members []Member `json:"members"`
	// Events are gathered only by Describe.
	Events []Event `json:"events,omitempty"`

	run string
	// record is where events go when there is neither an owner nor a pod.
	record types.UID
	// labels are those of its pods, or of a Job that has none.
	labels []labels.Set
	// history is as it was stored, and not plain.
	history gang.History
}

// Metadata is where tools made for kubectl's output look for a name.
type Metadata struct {
	Name      string    `json:"name"`
	Namespace string    `json:"namespace,omitempty"`
	Created   time.Time `json:"creationTimestamp,omitzero"`
}

// Key identifies the gang.
func (g *Gang) Key() gang.Key {
	return gang.Key{Namespace: g.Metadata.Namespace, Name: g.Metadata.Name}
}

// Nodes lists the nodes of the current members, each once, in rank order.
func (g *Gang) Nodes() (nodes []string) {
	seen := map[string]bool{"": true}
	for _, m := range g.Members {
		if !m.Earlier && !seen[m.Node] {
			seen[m.Node] = true
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

// parts are the objects of one gang. Either kind may be missing.
type parts struct {
	record *corev1.ConfigMap
	pods   map[types.UID]*corev1.Pod
	// job is set for a Job that was created suspended, and so has neither.
	job *batchv1.Job
}

// join makes the Gang.
func (p *parts) join(key gang.Key, gpus []corev1.ResourceName) *Gang {
	g := &Gang{Metadata: Metadata{Name: plain(key.Name), Namespace: key.Namespace}, Phase: Deleted, Members: []Member{}}
	var record *gang.Record
	var unreadable error
	if p.record != nil {
		g.record = p.record.UID
		record, unreadable = gang.DecodeRecord(p.record.Data)
	}
	for _, pod := range p.pods {
		if run, bound := pod.Annotations[gang.AnnotationRun]; !bound || record == nil || run == record.State.Run {
			g.Members = append(g.Members, memberOf(pod, record, gpus))
		}
	}
	slices.SortFunc(g.Members, compareMembers)
	g.readMembers()
	switch {
	case record != nil:
		g.readRecord(record)
	case unreadable != nil:
		g.Phase, g.Message = Unknown, plain(unreadable.Error())
	case len(g.Nodes()) > 0:
		g.Phase, g.Message = Unknown, "the members are bound, but there is no record"
	case len(g.Members) > 0:
		g.Phase, g.Message = gang.Assembling, "no record yet"
	case p.job != nil:
		g.readSuspended(p.job)
	}
	if g.Metadata.Created.IsZero() && p.record != nil {
		g.Metadata.Created = p.record.CreationTimestamp.UTC()
	}
	g.GPUs = place.ResourcesOf(g.Demand).Sum(gpus)
	return g
}

// readMembers fills in all that pods can tell. A record, if there is one, knows better.
func (g *Gang) readMembers() {
	var demand place.Resources
	for _, m := range g.Members {
		if created := m.pod.CreationTimestamp.UTC(); g.Metadata.Created.IsZero() || created.Before(g.Metadata.Created) {
			g.Metadata.Created = created
		}
		if g.labels = append(g.labels, m.pod.Labels); m.Earlier {
			continue
		}
		if m.Ready {
			g.Ready++
		}
		demand = demand.Add(place.DemandOf(m.pod).Resources)
		if owner := workload.OwnerOf(m.pod); owner.UID != "" {
			g.addOwner(owner)
		}
		if s := m.spec; s != nil && g.Framework == "" {
			g.Size, g.MinSize, g.Framework, g.Address = s.Size, s.MinSize, s.Framework, s.Address
		}
	}
	g.Demand = demand.List()
}

func (g *Gang) readRecord(r *gang.Record) {
	g.Phase, g.Reason, g.Message = r.Phase, gang.Reason(plain(string(r.Reason))), plain(r.Message)
	g.Size, g.Attempt, g.Restarts, g.history = r.Size, r.Attempt, r.Restarts, r.History
	g.Position, g.NextStart, g.Progress = r.Position, r.NextStart, plain(r.Progress)
	g.Team, g.Priority, g.MaxRuntime.Duration = plain(cmp.Or(r.State.Team, g.Metadata.Namespace)), r.State.Policy.Priority, r.State.Policy.MaxRuntime
	g.run, g.Queued, g.Started = r.State.Run, r.State.QueuedSince(), r.State.Started
	g.Guessed, g.Standing, g.Ledger = r.State.Guessed, gang.Standing(plain(string(r.State.Standing))), r.State.Ledger
	g.Ledger.Activity = gang.Activity(plain(string(g.Ledger.Activity)))
	maps.DeleteFunc(g.Ledger.Seconds, func(a gang.Activity, _ int64) bool { return !slices.Contains(gang.Activities(), a) })
	g.Since, g.RetryAt, g.Moved = r.State.Since, r.State.RetryAt, r.State.Moved
	g.OnFailure, g.MaxRestarts = gang.OnFailure(plain(string(r.State.Policy.OnFailure))), r.State.Policy.MaxRestarts
	if limit := r.State.Policy.MaxRuntime; limit > 0 && r.Phase.Active() {
		g.Deadline = r.State.Started.Add(limit)
	}
	g.Metadata.Created = cmp.Or(r.State.Created, g.Metadata.Created)
	if len(r.Demand) > 0 {
		g.Demand = corev1.ResourceList{}
		for name, quantity := range r.Demand {
			g.Demand[corev1.ResourceName(plain(string(name)))] = quantity
		}
	}
	for _, owner := range r.State.Owners {
		g.addOwner(owner)
	}
	if f := r.Failure; f != nil {
		f.Reason, f.Message, f.UID = gang.Reason(plain(string(f.Reason))), plain(f.Message), types.UID(plain(string(f.UID)))
		f.Pod, f.Node, f.Container = plain(f.Pod), plain(f.Node), plain(f.Container)
		g.Failure = f
	}
}

func (g *Gang) addOwner(o gang.OwnerRef) {
	o = gang.OwnerRef{APIVersion: plain(o.APIVersion), Kind: plain(o.Kind), Name: plain(o.Name), UID: types.UID(plain(string(o.UID))), Operated: o.Operated}
	if !slices.ContainsFunc(g.Owners, func(known gang.OwnerRef) bool { return known.UID == o.UID }) {
		g.Owners = append(g.Owners, o)
	}
}

// plain is for every string that a user or a workload could have chosen.
func plain(text string) string {
	const longest = 2048
	return gang.PlainText(text, longest)
}
