// Package place fits the members of a gang onto nodes: a snapshot and a request
// go in, a placement or a shortfall comes out. It has no client, clock or logger.
//
// A plan is advice. What is not modelled here is left to kube-scheduler, whose
// answer comes back in Member.Refused and Member.Only.
package place

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxAmount is above anything that a node has, and low enough that the sum
// over the largest gang cannot overflow.
const maxAmount = 1 << 49

// Resources is an immutable set of positive amounts: millicores for CPU, whole
// units for the rest. The zero value is empty.
type Resources struct {
	amounts []amount // by name
}

type amount struct {
	name  corev1.ResourceName
	value int64
}

// ResourcesOf converts a list, dropping quantities of zero.
func ResourcesOf(list corev1.ResourceList) Resources {
	amounts := make([]amount, 0, len(list))
	for name, q := range list {
		if q.Sign() <= 0 {
			continue
		}
		value := int64(maxAmount)
		if q.CmpInt64(maxAmount) < 0 {
			value = min(q.ScaledValue(scaleOf(name)), maxAmount)
		}
		amounts = append(amounts, amount{unique.Make(name).Value(), value})
	}
	slices.SortFunc(amounts, func(a, b amount) int { return cmp.Compare(a.name, b.name) })
	return Resources{amounts}
}

func scaleOf(name corev1.ResourceName) resource.Scale {
	if name == corev1.ResourceCPU {
		return resource.Milli
	}
	return 0
}

// Quantity turns an amount back into the form in which users write it.
func Quantity(name corev1.ResourceName, value int64) *resource.Quantity {
	inBytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(value, resource.DecimalSI)
	case inBytes && value%(1<<20) == 0:
		return resource.NewQuantity(value, resource.BinarySI)
	default:
		return resource.NewQuantity(value, resource.DecimalSI)
	}
}

// Get is the amount of one resource, or 0.
func (r Resources) Get(name corev1.ResourceName) int64 {
	for _, a := range r.amounts {
		if a.name == name {
			return a.value
		}
	}
	return 0
}

// Sum is the total of several resources, such as every kind of GPU.
func (r Resources) Sum(names []corev1.ResourceName) (total int64) {
	for _, name := range names {
		total += r.Get(name)
	}
	return total
}

// All yields the amounts by name.
func (r Resources) All() iter.Seq2[corev1.ResourceName, int64] {
	return func(yield func(corev1.ResourceName, int64) bool) {
		for _, a := range r.amounts {
			if !yield(a.name, a.value) {
				return
			}
		}
	}
}

// Add is the sum of both.
func (r Resources) Add(other Resources) Resources { return r.combine(other, 1) }

// Sub is what is left of r after taking other away. No amount goes below zero.
func (r Resources) Sub(other Resources) Resources { return r.combine(other, -1) }

func (r Resources) combine(other Resources, sign int64) Resources {
	sum := slices.Clone(r.amounts)
	for _, a := range other.amounts {
		i, found := slices.BinarySearchFunc(sum, a, func(a, b amount) int { return cmp.Compare(a.name, b.name) })
		if !found {
			sum = slices.Insert(sum, i, amount{name: a.name})
		}
		sum[i].value += sign * a.value
	}
	return Resources{slices.DeleteFunc(sum, func(a amount) bool { return a.value <= 0 })}
}

// Equal reports whether both hold the same amounts.
func (r Resources) Equal(other Resources) bool { return slices.Equal(r.amounts, other.amounts) }

// List converts back to the API's type.
func (r Resources) List() corev1.ResourceList {
	list := make(corev1.ResourceList, len(r.amounts))
	for _, a := range r.amounts {
		list[a.name] = *Quantity(a.name, a.value)
	}
	return list
}

// String reads "4 cpu, 16Gi memory, 8 nvidia.com/gpu".
func (r Resources) String() string {
	parts := make([]string, len(r.amounts))
	for i, a := range r.amounts {
		parts[i] = a.String()
	}
	return strings.Join(parts, ", ")
}

func (a amount) String() string { return Quantity(a.name, a.value).String() + " " + describe(a.name) }

// Amount is so much of one resource, in the units of Resources.
func Amount(name corev1.ResourceName, value int64) Resources {
	if value <= 0 {
		return Resources{}
	}
	return Resources{[]amount{{name, value}}}
}

// Only leaves out all resources but some.
func (r Resources) Only(names []corev1.ResourceName) Resources {
	return Resources{slices.DeleteFunc(slices.Clone(r.amounts), func(a amount) bool { return !slices.Contains(names, a.name) })}
}

// IsZero reports whether there is nothing of any resource.
func (r Resources) IsZero() bool { return len(r.amounts) == 0 }

// IsResourceName reports whether a pod could request a resource of that name.
func IsResourceName(name string) bool {
	native := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}
	return len(validation.IsQualifiedName(name)) == 0 &&
		(strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) || slices.Contains(native, corev1.ResourceName(name)))
}

// Total adds up many Resources, in place. The zero value is empty.
type Total struct{ amounts []amount }

// Add counts some resources.
func (t *Total) Add(r Resources) {
	for _, a := range r.amounts {
		t.AddAmount(a.name, a.value)
	}
}

// AddAmount counts one resource.
func (t *Total) AddAmount(name corev1.ResourceName, value int64) {
	if i := slices.IndexFunc(t.amounts, func(a amount) bool { return a.name == name }); i >= 0 {
		t.amounts[i].value += value
	} else if value > 0 {
		t.amounts = append(t.amounts, amount{name, value})
	}
}

// Resources is the total so far.
func (t *Total) Resources() Resources {
	return Resources{slices.SortedFunc(slices.Values(t.amounts), func(a, b amount) int { return cmp.Compare(a.name, b.name) })}
}
