package gang

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultGPUs are the resources that count as GPUs unless --gpu-resources names others.
func DefaultGPUs() []corev1.ResourceName {
	return []corev1.ResourceName{
		"nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi", "aws.amazon.com/neuron", "aws.amazon.com/neuroncore",
		"google.com/tpu", "gpu.intel.com/i915", "gpu.intel.com/xe",
	}
}

// migPrefix starts the name of each size of slice that an NVIDIA GPU can be cut into.
const migPrefix = "nvidia.com/mig-"

// IsAccelerator reports whether each unit of a resource takes a process: a GPU, or a slice of one.
func (d Defaults) IsAccelerator(name corev1.ResourceName) bool {
	return slices.Contains(d.GPUResources, name) || strings.HasPrefix(string(name), migPrefix)
}

// GPUFlag is the value of --gpu-resources. Its first use replaces the defaults in Names, and later ones add to it.
type GPUFlag struct {
	Names *[]corev1.ResourceName
	used  bool
}

func (f *GPUFlag) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(*f.Names), "[]"), " ", ",")
}

// Type names the flag's value in help.
func (*GPUFlag) Type() string { return "names" }

// Set reads names with commas between them.
func (f *GPUFlag) Set(text string) error {
	if !f.used {
		*f.Names, f.used = nil, true
	}
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		if why := validation.IsQualifiedName(name); len(why) > 0 {
			return fmt.Errorf("%s is not the name of a resource: %s", Quote(name), why[0])
		}
		*f.Names = append(*f.Names, corev1.ResourceName(name))
	}
	return nil
}
