// Package workload has one adapter for each kind of object that makes a gang's pods.
// An adapter is one file that calls register. The package has no client, clock or logger.
package workload

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/internal/gang"
)

// Object is an object of the API.
type Object interface {
	metav1.Object
	runtime.Object
}

// Kind is the adapter of one kind. The zero Kind stands for any controller that
// Muster does not know, which is taken to exist for as long as its pods do.
type Kind struct {
	schema.GroupVersionKind
	// Resource is the kind's name in the API's paths.
	Resource string
	// Empty makes an object to decode into.
	Empty func() Object
	// Service reports that the pods are meant to run for ever.
	Service bool
	// Template is set for a built-in kind that is watched and makes pods.
	Template func(Object) *corev1.PodTemplateSpec
	// Batch is nil for a kind that has no outcome.
	Batch Batch
	// Operator is nil for a kind whose pods Muster restarts itself.
	Operator *Operator

	suspend suspendField
	// read is nil for a kind that admission does not see.
	read func(Object) *Workload
	// observe is nil for a kind that is not watched.
	observe func(Object, *Owner)
	// narrow is set for a kind of which one object can make several gangs, and leaves what concerns Owner.Part.
	narrow func(*Owner)
	// inherit is set for a kind that gives its owners a Parent.
	inherit func(child, parent *Owner)
	// index and revision read what the controller writes on its pods, and may be nil.
	index    func(*corev1.Pod) (index int, isOrdinal, ok bool)
	revision func(*corev1.Pod) string
}

// Batch controls a kind that runs to an outcome. Its controller would count each pod that ends, and never rerun one
// that succeeded. So its pods are admitted without their tracking finalizer, and it learns the outcome from Muster.
type Batch interface {
	// RaiseLimit ends Rules.LimitsRestarts.
	RaiseLimit(o *Owner) Patch
	Conclude(c Conclusion, now time.Time) Patch
	// Wake sets gang.AnnotationWake.
	Wake(ref gang.OwnerRef, token string) Patch
}

// Conclusion is what an owner has to be told of its pods.
type Conclusion struct {
	Owner *Owner
	// Succeeded are completion indexes.
	Succeeded gang.Ranks
	// Outcome is empty for an owner that is to carry on.
	Outcome gang.Phase
	Message string
	// Failure may be nil.
	Failure *gang.Failure
}

// Patch is a strategic merge patch for an owner of a built-in kind, and a merge patch for any other.
type Patch struct {
	Body         []byte
	Subresources []string
}

// kinds is written only while the package is initialised, in the order of the files' names.
var kinds []*Kind

func register(k *Kind) { kinds = append(kinds, k) }

var unknown Kind

func find(gvk schema.GroupVersionKind) *Kind {
	if i := slices.IndexFunc(kinds, func(k *Kind) bool { return k.GroupVersionKind == gvk }); i >= 0 {
		return kinds[i]
	}
	return &unknown
}

// KindOf is never nil. An operator is a controller like any other to the pods that declare their own gang.
func KindOf(ref gang.OwnerRef) *Kind {
	if k := find(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)); k.Operator == nil || ref.Operated {
		return k
	}
	return &unknown
}

// Watched lists the kinds whose objects the controller follows.
func Watched() []*Kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k *Kind) bool { return !k.IsWatched() })
}

// IsWatched reports whether an owner of this kind is known to exist or not.
func (k *Kind) IsWatched() bool { return k.observe != nil }

// TakesOverrides reports whether an owner's annotations can change its gangs.
func (k *Kind) TakesOverrides() bool { return k.IsWatched() && k.read != nil }

// TellsSize reports whether the pods need not declare their gang's size.
func (k *Kind) TellsSize() bool { return k.IsWatched() || k.Operator != nil }

// IsBatch reports whether an owner runs to an outcome, and is controlled through Batch.
func IsBatch(ref gang.OwnerRef) bool { return KindOf(ref).Batch != nil }

// IsService reports whether an owner's pods are meant to run for ever.
func IsService(ref gang.OwnerRef) bool { return KindOf(ref).Service }

// IsOperated reports whether an owner restarts, ends and cleans up its own pods.
func IsOperated(ref gang.OwnerRef) bool { return KindOf(ref).Operator != nil }

// OwnerOf is a pod's operator or else its controller, with the pod's revision and part. It is zero for a bare pod.
func OwnerOf(pod *corev1.Pod) gang.OwnerRef {
	ref := controllerOf(pod)
	switch m := gang.MembershipOf(&pod.ObjectMeta); {
	case m.Operated():
		m.Operator.Part = m.Part
		return m.Operator
	case m != nil && ref.Kind != "":
		ref.Part = m.Part
	}
	for _, k := range kinds {
		if k.revision != nil && ref.Kind != "" && ref.Revision == "" {
			ref.Revision = k.revision(pod)
		}
	}
	return ref
}

func controllerOf(object metav1.Object) gang.OwnerRef {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return gang.OwnerRef{}
	}
	return gang.OwnerRef{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
}

// IndexOf is a pod's rank within its role: from the rank key, or else from its controller's
// numbering. Every kind is asked, as an orphan keeps its number. An ordinal has yet to have
// Owner.FirstOrdinal subtracted, and gang.NoIndex leaves the rank to placement.
//
// A number that is out of range is left for the lifecycle to report. Refused at
// admission, the pod would only be retried for ever by its owner.
func IndexOf(pod *corev1.Pod) (index int, isOrdinal bool) {
	if m := gang.MembershipOf(&pod.ObjectMeta); m != nil {
		return m.Index, false
	}
	if rank, ok := gang.DeclaredRank(&pod.ObjectMeta); ok {
		return rank, false
	}
	for _, k := range kinds {
		if k.index == nil {
			continue
		}
		if index, isOrdinal, ok := k.index(pod); ok {
			return index, isOrdinal
		}
	}
	return gang.NoIndex, false
}
