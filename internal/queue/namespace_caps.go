package queue

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/internal/place"
)

// Caps are limits by namespace, and a pflag.Value.
type Caps map[string]corev1.ResourceList

// anyNamespace holds the caps of each namespace that has none of its own on that resource.
const anyNamespace = "*"

// Set adds comma-separated caps.
func (c *Caps) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		namespace, rest, _ := strings.Cut(item, ":")
		name, value, complete := strings.Cut(rest, "=")
		namespace, name = strings.TrimSpace(namespace), strings.TrimSpace(name)
		q, err := resource.ParseQuantity(strings.TrimSpace(value))
		switch {
		case !complete:
			return fmt.Errorf("%q: expected NAMESPACE:RESOURCE=QUANTITY, such as team-a:nvidia.com/gpu=64", item)
		case namespace != anyNamespace && len(validation.IsDNS1123Label(namespace)) > 0:
			return fmt.Errorf("%q is not a namespace's name", namespace)
		case !place.IsResourceName(name):
			return fmt.Errorf("%q is not a resource: expected cpu, memory, ephemeral-storage, pods, hugepages-SIZE or a name such as nvidia.com/gpu", name)
		case err != nil || q.Sign() < 0:
			return fmt.Errorf("%q is not a quantity of 0 or more", value)
		}
		if *c == nil {
			*c = Caps{}
		}
		if (*c)[namespace] == nil {
			(*c)[namespace] = corev1.ResourceList{}
		}
		(*c)[namespace][corev1.ResourceName(name)] = q
	}
	return nil
}

func (c *Caps) String() string {
	var items []string
	for namespace, list := range *c {
		for name, q := range list {
			items = append(items, fmt.Sprintf("%s:%s=%s", namespace, name, &q))
		}
	}
	slices.Sort(items)
	return strings.Join(items, ",")
}

// Type names the value in a command's help.
func (c *Caps) Type() string { return "caps" }
