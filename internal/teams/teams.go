// Package teams reads who shares a cluster and what each is promised, and keeps
// the account of what each has used. It has no client, clock or logger.
package teams

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/muster/muster/internal/place"
)

// The operator writes the teams in this key of this ConfigMap, in Muster's namespace.
const (
	ConfigMap = "muster-teams"
	Key       = "teams.yaml"
)

// Config never changes once it is parsed.
type Config struct {
	Pools []*Pool
	Teams []*Team
	// MinRuntime is the age below which no gang is evicted.
	MinRuntime time.Duration
	// ReclaimGrace bounds the grace period of a pod that is evicted from borrowed room.
	ReclaimGrace  time.Duration
	UsageHalfLife time.Duration

	byNamespace, byName map[string]*Team
}

// None is the configuration of a cluster that has no teams.
func None() *Config {
	return &Config{ReclaimGrace: 2 * time.Minute, UsageHalfLife: 7 * 24 * time.Hour}
}

// Kind is a kind of GPU: the name of a pool, or of a resource.
type Kind = corev1.ResourceName

// Pool is the GPUs of some nodes. A node is in the first pool that selects it.
type Pool struct {
	Name     Kind
	Selector labels.Set
	// Inside all hold for its nodes, and Outside for none of them.
	Inside  []*corev1.NodeSelector
	Outside *corev1.NodeSelector
}

// Team is some namespaces that share a guarantee, a cap and a weight.
type Team struct {
	Name   string
	Weight int
	// Guarantee has only kinds of GPU. Cap may also have other resources.
	Guarantee, Cap Limits
}

// Limits are amounts by kind. One may be zero, which Resources cannot say alone.
type Limits struct {
	Kinds   []Kind
	Amounts place.Resources
}

// LimitsOf orders the kinds by name.
func LimitsOf(list corev1.ResourceList) Limits {
	return Limits{slices.Sorted(maps.Keys(list)), place.ResourcesOf(list)}
}

// Exceeded is the first kind of which more would take held over its limit, or "".
func (l Limits) Exceeded(held, more place.Resources) Kind {
	for _, kind := range l.Kinds {
		if more.Get(kind) > 0 && held.Get(kind)+more.Get(kind) > l.Amounts.Get(kind) {
			return kind
		}
	}
	return ""
}

// Of is nil for a namespace that no team names.
func (c *Config) Of(namespace string) *Team { return c.byNamespace[namespace] }

// NameOf names a namespace's team, which is the namespace itself if none has it.
func (c *Config) NameOf(namespace string) string {
	switch {
	case c.byNamespace[namespace] != nil:
		return c.byNamespace[namespace].Name
	case c.byName[namespace] != nil:
		return "namespace/" + namespace
	}
	return namespace
}

// Guarantees reports whether any team has one. Without any, nobody borrows.
func (c *Config) Guarantees() bool {
	return slices.ContainsFunc(c.Teams, func(t *Team) bool { return len(t.Guarantee.Kinds) > 0 })
}

// Pool is nil for a kind that is a resource.
func (c *Config) Pool(kind Kind) *Pool {
	if i := slices.IndexFunc(c.Pools, func(p *Pool) bool { return p.Name == kind }); i >= 0 {
		return c.Pools[i]
	}
	return nil
}

// PoolOf is "" for a node that is in no pool, or is nil.
func (c *Config) PoolOf(node *place.Node) Kind {
	for _, pool := range c.Pools {
		if node != nil && pool.selects(node) {
			return pool.Name
		}
	}
	return ""
}

func (p *Pool) selects(node *place.Node) bool {
	for key, want := range p.Selector {
		if value, ok := node.Labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// Shortfalls has a sentence for each kind of which more is guaranteed than the cluster has.
func (c *Config) Shortfalls(cluster *place.Cluster, gpus []corev1.ResourceName) (warnings []string) {
	var promised place.Resources
	for _, t := range c.Teams {
		promised = promised.Add(t.Guarantee.Amounts)
	}
	have, all := map[Kind]int64{}, int64(0)
	for node := range cluster.Nodes() {
		have[c.PoolOf(node)] += node.Allocatable.Sum(gpus)
		for _, name := range gpus {
			have[name], all = have[name]+node.Allocatable.Get(name), all+node.Allocatable.Get(name)
		}
	}
	total := int64(0)
	for kind, n := range promised.All() {
		if total += n; n > have[kind] {
			warnings = append(warnings, fmt.Sprintf("the guarantees of %s add up to %d, but the cluster has %d", kind, n, have[kind]))
		}
	}
	if len(warnings) == 0 && total > all {
		warnings = append(warnings, fmt.Sprintf("all guarantees add up to %d GPUs, but the cluster has %d", total, all))
	}
	return warnings
}
