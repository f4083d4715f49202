// Package health says which nodes are bad or about to go: by what other tools
// publish on them, and by which gangs fail there. It has no client, clock or logger.
package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/internal/gang"
)

// Action is what a signal on a node leads to. Each includes those before it.
type Action int

// The actions.
const (
	Ignore Action = iota
	// Avoid uses the node only if nothing else fits.
	Avoid
	PlaceNothing
	// Leave moves the gangs that run there.
	Leave
)

var actionNames = []string{"ignore", "avoid", "place-nothing", "leave"}

func (a Action) String() string { return actionNames[a] }

// Rule gives an action for a condition that is True or, if it has a Value, for a label.
type Rule struct {
	Name, Value string
	Action      Action
}

func (r Rule) signal() string { return strings.TrimSuffix(r.Name+"="+r.Value, "=") }

func (r Rule) matches(node *corev1.Node) bool {
	if r.Value != "" {
		return node.Labels[r.Name] == r.Value
	}
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return string(c.Type) == r.Name && c.Status == corev1.ConditionTrue
	})
}

// Rules is a pflag.Value. Each use adds a rule, or replaces that for the same signal.
type Rules []Rule

// DefaultRules leave a node only for a fault that its tool calls fatal.
func DefaultRules() Rules {
	const hyperPod, autopilot = "sagemaker.amazonaws.com/node-health-status", "autopilot.ibm.com/gpuhealth"
	return Rules{
		// NVSentinel
		{"GpuMemWatch", "", Leave}, {"GpuNvlinkWatch", "", Leave}, {"GpuPcieWatch", "", Leave}, {"GpuDriverWatch", "", Leave},
		{"SysLogsXIDError", "", Leave}, {"SysLogsSXIDError", "", Leave}, {"SysLogsGPUFallenOff", "", Leave},
		{"GpuThermalWatch", "", PlaceNothing}, {"CSPMaintenance", "", PlaceNothing},
		// node-problem-detector
		{"KernelDeadlock", "", PlaceNothing}, {"ReadonlyFilesystem", "", PlaceNothing},
		{"FrequentKubeletRestart", "", Avoid}, {"FrequentContainerdRestart", "", Avoid}, {"FrequentUnregisterNetDevice", "", Avoid},
		{hyperPod, "Unschedulable", PlaceNothing}, {hyperPod, "UnschedulablePendingReboot", Leave}, {hyperPod, "UnschedulablePendingReplacement", Leave},
		{autopilot, "WARN", Avoid}, {autopilot, "TESTING", PlaceNothing}, {autopilot, "EVICT", Leave},
	}
}

// Set reads comma-separated rules.
func (all *Rules) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		signal, action, _ := strings.Cut(item, ":")
		name, value, isLabel := strings.Cut(signal, "=")
		r := Rule{strings.TrimSpace(name), strings.TrimSpace(value), Action(slices.Index(actionNames, strings.ToLower(strings.TrimSpace(action))))}
		if r.Action < 0 || len(validation.IsQualifiedName(r.Name))+len(validation.IsValidLabelValue(r.Value)) > 0 || isLabel && r.Value == "" {
			return fmt.Errorf("%s: expected CONDITION:ACTION or LABEL=VALUE:ACTION, where the action is one of %s", gang.Quote(item), strings.Join(actionNames, ", "))
		}
		*all = append(slices.DeleteFunc(*all, func(old Rule) bool { return old.signal() == r.signal() }), r)
	}
	return nil
}

// String is empty: the defaults are too many for a command's help.
func (all *Rules) String() string { return "" }

// Type names the value in a command's help.
func (all *Rules) Type() string { return "rules" }

// Notice is what a node says of itself. It is zero for most.
type Notice struct {
	Action Action
	// Signal is what led to the action.
	Signal string
	// Maintenance is when it has to be empty, or zero.
	Maintenance time.Time
}

// Read takes the gravest rule that matches. A time of maintenance that cannot be read may be any, so nothing is placed.
func (all Rules) Read(node *corev1.Node) (n Notice) {
	if text, due := node.Annotations[gang.AnnotationMaintenance]; due {
		at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(text)))
		if n.Maintenance = at.UTC(); err != nil {
			n.Action, n.Signal = PlaceNothing, gang.AnnotationMaintenance+" is not a time such as 2030-01-31T08:00:00Z"
		}
	}
	for _, r := range all {
		if r.Action > n.Action && r.matches(node) {
			n.Action, n.Signal = r.Action, r.signal()
		}
	}
	return n
}
