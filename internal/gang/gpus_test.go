package gang_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/gang"
)

func TestGPUFlag(t *testing.T) {
	for name, tc := range map[string]struct {
		uses        []string
		want, fails string
	}{
		"unused, it keeps the defaults": {want: "nvidia.com/gpu,amd.com/gpu,habana.ai/gaudi,aws.amazon.com/neuron,aws.amazon.com/neuroncore,google.com/tpu,gpu.intel.com/i915,gpu.intel.com/xe"},
		"the first use replaces them":   {uses: []string{"a.io/x,b.io/y"}, want: "a.io/x,b.io/y"},
		"a second use adds":             {uses: []string{"a.io/x", "b.io/y"}, want: "a.io/x,b.io/y"},
		"empty means no GPUs":           {uses: []string{""}},
		"a bad name is named":           {uses: []string{"my gpu"}, fails: `"my gpu" is not the name of a resource`},
	} {
		t.Run(name, func(t *testing.T) {
			names := gang.DefaultGPUs()
			flag := gang.GPUFlag{Names: &names}
			for _, use := range tc.uses {
				if err := flag.Set(use); (err != nil) != (tc.fails != "") || err != nil && !strings.Contains(err.Error(), tc.fails) {
					t.Errorf("%q: got the error %v, want %q", use, err, tc.fails)
				}
			}
			if got := flag.String(); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
