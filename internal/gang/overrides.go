package gang

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// KeyPriorityClass is an annotation of a gang's owner, where KeyMaxRuntime can be one too.
	KeyPriorityClass = Prefix + "priority-class"
	// AnnotationMaintenance is a node's.
	AnnotationMaintenance = Prefix + "maintenance"
)

// Overrides are what an owner says in place of its pod template. Unlike the template's keys, they can change at any time.
type Overrides struct {
	// MaxRuntime is 0, and PriorityClass empty, where the template decides.
	MaxRuntime    time.Duration
	PriorityClass string
}

// IsOverride reports whether a key means something on an owner.
func IsOverride(key string) bool { return key == KeyMaxRuntime || key == KeyPriorityClass }

// OverridesOf reads an owner's annotations. It leaves out those that are wrong, and names them.
func OverridesOf(annotations map[string]string) (o Overrides, problems Problems) {
	if text, ok := annotations[KeyMaxRuntime]; ok {
		var err error
		if o.MaxRuntime, err = ParseDuration(strings.TrimSpace(text), time.Second); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", KeyMaxRuntime, err))
		}
	}
	if text, ok := annotations[KeyPriorityClass]; ok {
		if o.PriorityClass = strings.TrimSpace(text); len(validation.IsDNS1123Subdomain(o.PriorityClass)) > 0 {
			o.PriorityClass, problems = "", append(problems, fmt.Errorf("%s: %s is not the name of a PriorityClass", KeyPriorityClass, Quote(text)))
		}
	}
	return o, problems
}
