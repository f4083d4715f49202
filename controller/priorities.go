package controller

import (
	"slices"

	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/muster/muster/internal/cache"
	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/workload"
)

// priorityClass is all that is kept of one.
type priorityClass struct {
	metav1.ObjectMeta
	value     int32
	isDefault bool
}

func (c *Controller) watchPriorities() store[*priorityClass] {
	return watch(&c.watches, &schedulingv1.PriorityClass{}, source[*schedulingv1.PriorityClass, *priorityClass]{
		client: c.Client.SchedulingV1().RESTClient(), resource: "priorityclasses",
		reduce: func(class *schedulingv1.PriorityClass) *priorityClass {
			return &priorityClass{cache.Identity(class), class.Value, class.GlobalDefault}
		},
	})
}

// Priority is the value of a PriorityClass or, with no name, that of a pod which names none.
func (c *Controller) Priority(name string) (value int32, exists bool) {
	if class, exists := c.priorities.get("", name); exists {
		return class.value, true
	}
	for _, class := range c.priorities.all() {
		if name == "" && class.isDefault && (!exists || class.value < value) {
			value, exists = class.value, true
		}
	}
	return value, name == ""
}

func (c *Controller) prioritiesOf(owners map[types.UID]*workload.Owner) (values map[string]int32) {
	for _, owner := range owners {
		if class, exists := c.priorities.get("", owner.Overrides.PriorityClass); exists {
			if values == nil {
				values = map[string]int32{}
			}
			values[class.Name] = class.value
		}
	}
	return values
}

// HoldsRoom reports whether any gang of an owner, or of one of its revisions, has been given room.
func (c *Controller) HoldsRoom(namespace string, uid types.UID) bool {
	isOwner := func(ref gang.OwnerRef) bool {
		if ref.UID == uid || !workload.KindOf(ref).IsWatched() {
			return ref.UID == uid
		}
		cached, ok := c.owners.caches[workload.KindOf(ref)].get(namespace, ref.Name)
		return ok && cached.owner.Parent.UID == uid
	}
	return slices.ContainsFunc(c.records.cached.by(toolscache.NamespaceIndex, namespace), func(s *stored) bool {
		return s.record != nil && !s.record.Phase.Ended() && !s.record.State.Started.IsZero() && slices.ContainsFunc(s.record.State.Owners, isOwner)
	})
}
