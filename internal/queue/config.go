package queue

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/teams"
)

// Config is the operator's part of the policy.
type Config struct {
	// GPUs are the resources that count as GPUs. It has no flag here.
	GPUs []corev1.ResourceName
	// Ageing is the priority that a gang gains in an hour of waiting.
	Ageing float64
	// MaxDeferral bounds how much later a gang of equal priority may arrive and still go ahead.
	MaxDeferral time.Duration
	// Patience is how long a pod that declares no limit may run before it is taken for a service.
	Patience time.Duration
	// HoldTimeout is how long a reservation is kept against unlabelled pods.
	HoldTimeout time.Duration
	// FairShare is implied by Weights.
	FairShare         bool
	Weights           map[string]int
	Caps              Caps
	PreemptUnlabelled bool
	// Teams has no flag, and changes while Muster runs.
	Teams *teams.Config
}

// DefaultConfig is the policy with no flag set.
func DefaultConfig() Config {
	return Config{MaxDeferral: 96 * time.Hour, Patience: 24 * time.Hour, HoldTimeout: 10 * time.Minute, Teams: teams.None()}
}

// AddFlags registers the policy's flags, with c's values as their defaults.
func (c *Config) AddFlags(flags *pflag.FlagSet) {
	c.AddOrderFlags(flags)
	flags.Float64Var(&c.Ageing, "priority-ageing", c.Ageing, "Priority that a gang gains for each hour it waits. It reorders the queue and gives no right to preempt.")
	flags.DurationVar(&c.HoldTimeout, "hold-timeout", c.HoldTimeout, "How long reserved room is kept against unlabelled pods that ask for GPUs. 0 never holds them.")
	flags.BoolVar(&c.FairShare, "fair-share", c.FairShare, "Among gangs of equal priority, serve first the namespace that uses the least for its weight.")
	flags.StringToIntVar(&c.Weights, "namespace-weight", c.Weights, "Fair share weights as NAMESPACE=WEIGHT; others weigh 1. Implies --fair-share.")
	flags.Var(&c.Caps, "namespace-cap", "Most that a namespace in no team may hold, as NAMESPACE:RESOURCE=QUANTITY. Repeatable; the namespace * sets the default.")
	flags.BoolVar(&c.PreemptUnlabelled, "preempt-unlabelled", c.PreemptUnlabelled, "Let gangs evict pods of lower priority that are in no gang.")
}

// AddOrderFlags registers only the flags that matter where there is one namespace and one priority.
func (c *Config) AddOrderFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&c.MaxDeferral, "max-deferral", c.MaxDeferral, "Gangs that declare less work pass one of equal priority only if they arrive within this time of it (a 16th of it for a multi-node gang). 0 is first come, first served.")
	flags.DurationVar(&c.Patience, "reservation-patience", c.Patience, "No room is kept idle behind a pod that declares no limit and has run for this long.")
}

// Validate names the flag of every value that is out of range.
func (c Config) Validate() error {
	var errs []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	check(c.Ageing >= 0 && c.Ageing <= math.MaxInt32, "--priority-ageing is %v: expected a number from 0 to %d", c.Ageing, math.MaxInt32)
	check(c.MaxDeferral >= 0, "--max-deferral is %s: expected 0 or more", c.MaxDeferral)
	check(c.Patience > 0, "--reservation-patience is %s: expected more than 0", c.Patience)
	check(c.HoldTimeout >= 0, "--hold-timeout is %s: expected 0 or more", c.HoldTimeout)
	for _, namespace := range slices.Sorted(maps.Keys(c.Weights)) {
		check(len(validation.IsDNS1123Label(namespace)) == 0, "--namespace-weight: %q is not a namespace's name", namespace)
		check(c.Weights[namespace] > 0, "--namespace-weight of %s is %d: expected 1 or more", namespace, c.Weights[namespace])
	}
	return errors.Join(errs...)
}

// Bars reports whether a reservation is kept against an unlabelled pod that is
// no DaemonSet or system pod.
func (c Config) Bars(r *Reservation, now time.Time, priority int32, d place.Demand) bool {
	return r.Head && priority <= r.Priority && d.Resources.Sum(c.GPUs) > 0 && now.Before(r.Since.Add(c.HoldTimeout))
}
