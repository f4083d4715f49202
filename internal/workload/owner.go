package workload

import "github.com/muster/muster/internal/gang"

// Owner is what a gang's lifecycle needs to know of its pods' controller.
type Owner struct {
	// OwnerRef has the Revision that new pods get, or none if that is not known.
	gang.OwnerRef
	ResourceVersion string
	// Size is how many pods it is to have.
	Size int
	// FirstOrdinal is the ordinal of rank 0.
	FirstOrdinal int
	// Rolls reports that a new Revision is meant to replace running pods.
	Rolls bool
	// Unsettled reports that the controller may have acted on a change that it has yet
	// to report. It deletes pods first and writes the status afterwards.
	Unsettled bool

	Overrides gang.Overrides

	// Parent, unless it is zero, makes one owner for each revision. Sequence orders those,
	// and Superseded reports that there is a newer one.
	Parent     gang.OwnerRef
	Sequence   int64
	Superseded bool
	// ScaledDown reports that it is to have fewer pods than Size.
	ScaledDown bool

	// Unwanted reports that it means the gang to have no pods: a group was scaled away, or a stage has yet to come.
	Unwanted bool
	groups   groups

	Suspension Suspension
	// SuspendedFor is the gang named in the mark that Muster left when it suspended the owner.
	SuspendedFor string
	// Outcome is Succeeded or Failed once the controller has decided, and Why is its message.
	Outcome gang.Phase
	Why     string

	// These fields are for a kind with an Operator. MinSize is 0 if the gang needs all its pods to start.
	// Step of those that join later go together. Problem is a setting under which the gang cannot work.
	MinSize, Step int
	Late          []Late
	Problem       string
	blueprint     *blueprint

	// The remaining fields are for a kind with Batch.
	Rules
	// SucceededPods will never run again. Uncounted of them have yet to be added to the status's count.
	SucceededPods, Uncounted, FailedPods int32
	CompletedIndexes, failedIndexes      string
	// firstIndex is the completion index of rank 0 in a sweep.
	firstIndex int
	// Finished reports that the controller has counted all its pods.
	Finished bool
	// Woken is the value of gang.AnnotationWake.
	Woken string
}

// Observe reads an object of a kind that is watched.
func (k *Kind) Observe(object Object) Owner {
	o := Owner{OwnerRef: k.refTo(object), ResourceVersion: object.GetResourceVersion()}
	k.observe(object, &o)
	// Admission has checked them only on a workload that has opted in, and anybody can write a pod that names another.
	if overrides, _ := gang.OverridesOf(object.GetAnnotations()); overrides != (gang.Overrides{}) && k.TakesOverrides() && len(k.read(object).Members()) > 0 {
		o.Overrides = overrides
	}
	return o
}

// Inherit completes an owner with what only its Parent knows.
func (o *Owner) Inherit(parent *Owner) { KindOf(o.OwnerRef).inherit(o, parent) }

// For is a copy of the owner as one of its gangs sees it. The part is empty for an owner's only gang.
func (o Owner) For(part string) *Owner {
	o.Part = part
	if narrow := KindOf(o.OwnerRef).narrow; narrow != nil {
		narrow(&o)
	}
	return &o
}
