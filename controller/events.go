package controller

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/lifecycle"
	"github.com/muster/muster/internal/member"
)

// events tells users what happens to a gang, on the objects that they look at.
// A recorder sends one event at a time, so there are as many as workers, and events keep pace with the records.
type events struct {
	recorders [workers]record.EventRecorder
	seed      maphash.Seed
}

// newEvents sends them until ctx ends.
func newEvents(ctx context.Context, client kubernetes.Interface) *events {
	e := &events{seed: maphash.MakeSeed()}
	for i := range e.recorders {
		// The default filter would fall silent on a gang after a few restarts.
		broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 100, QPS: 0.1, LRUCacheSize: 256}))
		broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: client.CoreV1().Events("")})
		e.recorders[i] = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: gang.Manager})
	}
	return e
}

// send keeps the events of one subject in order.
func (e *events) send(subject *corev1.ObjectReference, kind, reason, message string) {
	e.recorders[maphash.String(e.seed, string(subject.UID))%workers].Event(subject, kind, reason, message)
}

func (e *events) announce(state lifecycle.State, s *stored) {
	rec := s.record
	subjects := subjectsOf(state, rec)
	if len(subjects) == 0 {
		subjects = append(subjects, &corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.Namespace, Name: s.Name, UID: s.UID})
	}
	message := rec.Message
	if slices.ContainsFunc(rec.State.Owners, func(o gang.OwnerRef) bool { return o.Part != "" }) {
		message = "gang " + rec.Gang + ": " + message
	}
	for _, subject := range subjects {
		e.send(subject, eventType(rec), string(rec.Reason), message)
	}
}

func (e *events) warn(state lifecycle.State, reason gang.Reason, message string) {
	for _, subject := range subjectsOf(state, &gang.Record{}) {
		e.send(subject, corev1.EventTypeWarning, string(reason), message)
	}
}

// subjectsOf are the gang's owners, or else its pod of rank 0.
func subjectsOf(state lifecycle.State, rec *gang.Record) []*corev1.ObjectReference {
	owners := rec.State.Owners
	if len(owners) == 0 && len(state.Members) > 0 {
		m := slices.MinFunc(state.Members, func(a, b *member.Member) int { return cmp.Compare(precedence(a, rec), precedence(b, rec)) })
		owners = []gang.OwnerRef{cmp.Or(m.Owner, gang.OwnerRef{APIVersion: "v1", Kind: "Pod", Name: m.Name, UID: m.UID})}
	}
	var subjects []*corev1.ObjectReference
	for _, o := range owners {
		subjects = append(subjects, &corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: state.Key.Namespace, Name: o.Name, UID: o.UID})
	}
	return subjects
}

// precedence is lowest for the pod that is rank 0, or is going to be. Among pods with no rank that is the oldest.
func precedence(m *member.Member, rec *gang.Record) int {
	switch {
	case m.Gone || (m.Bound() && m.Run != rec.State.Run):
		return 3 * gang.MaxSize
	case m.Bound():
		return m.Rank
	case m.Spec == nil || m.Index == gang.NoIndex:
		return 2 * gang.MaxSize
	}
	first, _ := m.Spec.Layout(gang.MaxSize).Span(m.Spec.Role)
	return first + m.Index
}

func eventType(rec *gang.Record) string {
	switch rec.Reason {
	case gang.ReasonMembersMissing, gang.ReasonForeignGate, gang.ReasonSuspended, gang.ReasonNoRoom, gang.ReasonBehindOthers,
		gang.ReasonNamespaceCap, gang.ReasonCannotBorrow, gang.ReasonPreempting, gang.ReasonOutsideWindow, gang.ReasonWindowClosed, gang.ReasonPlaced, gang.ReasonVolumeProvisioning,
		gang.ReasonStarted, gang.ReasonFinishing, gang.ReasonMaxRuntime, gang.ReasonResized, gang.ReasonScaled, gang.ReasonNewRevision, gang.ReasonEarlierRun, gang.ReasonCompleted:
		if rec.Phase != gang.Failed {
			return corev1.EventTypeNormal
		}
	}
	return corev1.EventTypeWarning
}
