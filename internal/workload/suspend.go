package workload

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
)

// Suspension says who, if anybody, has suspended an owner.
type Suspension int

// The states of the field suspend.
const (
	NotSuspended Suspension = iota
	SuspendedByMuster
	SuspendedByOther
)

// suspendField says where a kind has the field, if Muster may write it.
type suspendField int

const (
	notWritten suspendField = iota
	inSpec
	inRunPolicy
)

// StopsBySuspension reports whether an operator would take the end of a pod for that of its object, so that a gang can only be taken down by suspending that.
func (k *Kind) StopsBySuspension() bool { return k.Operator != nil && k.suspend != notWritten }

// suspendPatch is a merge patch. Its resource version makes it depend on what else the object says.
type suspendPatch struct {
	Metadata struct {
		UID             types.UID          `json:"uid"`
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Suspend   *bool `json:"suspend,omitempty"`
		RunPolicy struct {
			Suspend *bool `json:"suspend"`
		} `json:"runPolicy,omitzero"`
	} `json:"spec,omitzero"`
}

// Suspend leaves a mark with the gang's name in the same write, so neither is ever there without the other.
func (o *Owner) Suspend(gangName string) Patch { return o.suspension(&gangName, new(true)) }

// Resume takes the mark off, and resumes unless somebody else wants the owner suspended.
func (o *Owner) Resume() Patch {
	if o.Suspension == SuspendedByMuster {
		return o.suspension(nil, new(false))
	}
	return o.suspension(nil, nil)
}

func (o *Owner) suspension(mark *string, suspend *bool) Patch {
	var p suspendPatch
	p.Metadata.UID, p.Metadata.ResourceVersion = o.UID, o.ResourceVersion
	p.Metadata.Annotations = map[string]*string{gang.AnnotationSuspended: mark}
	if KindOf(o.OwnerRef).suspend == inRunPolicy {
		p.Spec.RunPolicy.Suspend = suspend
	} else {
		p.Spec.Suspend = suspend
	}
	body, _ := json.Marshal(p) // It is plain data.
	return Patch{Body: body}
}

func (o *Owner) observeSuspension(k *Kind, object Object, suspended bool) {
	if k.suspend != notWritten {
		o.SuspendedFor = object.GetAnnotations()[gang.AnnotationSuspended]
	}
	switch {
	case !suspended:
	case o.SuspendedFor != "" && !othersSuspend(object):
		o.Suspension = SuspendedByMuster
	default:
		o.Suspension = SuspendedByOther
	}
}

// othersSuspend reports whether anybody but Muster manages the field. That is so if
// they applied it, or resumed the object and suspended it again, after Muster's mark.
func othersSuspend(object Object) bool {
	for _, entry := range object.GetManagedFields() {
		var fields struct {
			Spec struct {
				Suspend   *struct{} `json:"f:suspend"`
				RunPolicy struct {
					Suspend *struct{} `json:"f:suspend"`
				} `json:"f:runPolicy"`
			} `json:"f:spec"`
		}
		if entry.Manager == gang.Manager || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		if fields.Spec.Suspend != nil || fields.Spec.RunPolicy.Suspend != nil {
			return true
		}
	}
	return false
}
