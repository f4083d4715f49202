package devices

import (
	"context"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// celFeatures are all on. The API server refuses the expressions that its own features do not allow.
var celFeatures = cel.Features{EnableConsumableCapacity: true, EnableListTypeAttributes: true}

// selectorCost bounds, in CEL's units, a claim's selector for one device. Anybody can write one, and it is
// run on every device of its class. Comparing an attribute costs about 5; Kubernetes allows a million.
const selectorCost = 1000

// filter is a compiled class or selection.
type filter struct {
	selection
	// parent is the filter of a selection's class, and nil for a class.
	parent   *filter
	programs []cel.CompilationResult
	limit    uint64
}

func newFilter(s selection, parent *filter, selectors []resourcev1.DeviceSelector, limit uint64) *filter {
	f := &filter{selection: s, parent: parent, limit: limit}
	for _, selector := range selectors {
		if selector.CEL != nil {
			options := cel.Options{CostLimit: &limit, DisableCostEstimation: true}
			f.programs = append(f.programs, cel.GetCompiler(celFeatures).CompileCELExpression(selector.CEL.Expression, options))
		}
	}
	return f
}

// matches takes an expression that fails, as on an attribute that the device lacks, to mean no. If
// known is false there is no answer: the expression is too costly, or needs a later Kubernetes.
func (f *filter) matches(ctx context.Context, d *device) (matches, known bool) {
	input := cel.Device{Driver: d.id.driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity}
	for _, program := range f.programs {
		if program.Error != nil {
			return true, false
		}
		matches, details, err := program.DeviceMatches(ctx, input)
		if err != nil && details != nil && details.ActualCost() != nil && *details.ActualCost() > f.limit {
			return true, false
		}
		if !matches {
			return false, true
		}
	}
	return true, true
}

// tolerates reports whether no taint keeps the selection from a device.
func (s *selection) tolerates(taints []resourcev1.DeviceTaint) bool {
	return !slices.ContainsFunc(taints, func(taint resourcev1.DeviceTaint) bool {
		bars := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		return bars && !slices.ContainsFunc(s.tolerations, func(t resourcev1.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) })
	})
}

// withRules gives a slice the taints that DeviceTaintRules put on its devices. It changes neither.
func withRules(slice *resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) *resourcev1.ResourceSlice {
	allows := func(wanted *string, name string) bool { return wanted == nil || *wanted == name }
	patched := slice
	for _, rule := range rules {
		s := rule.Spec.DeviceSelector
		if s == nil || !allows(s.Driver, slice.Spec.Driver) || !allows(s.Pool, slice.Spec.Pool.Name) {
			continue
		}
		if patched == slice {
			patched = slice.DeepCopy()
		}
		for i := range patched.Spec.Devices {
			if d := &patched.Spec.Devices[i]; allows(s.Device, d.Name) {
				d.Taints = append(d.Taints, rule.Spec.Taint)
			}
		}
	}
	return patched
}
