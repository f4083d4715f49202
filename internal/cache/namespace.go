package cache

import (
	"maps"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/muster/muster/internal/queue"
)

// SetNamespace records the labels by which affinity terms select a namespace. Nil forgets it.
func (c *Cache) SetNamespace(name string, set labels.Set) {
	c.update(func(change *Change) { change.Room = c.cluster.SetNamespace(name, set) })
}

// SetBudgets records all the disruption budgets of a namespace.
func (c *Cache) SetBudgets(namespace string, budgets []*queue.Budget) {
	c.update(func(change *Change) {
		next := make(queue.Budgets, len(c.budgets)+1)
		maps.Copy(next, c.budgets)
		if next[namespace] = budgets; len(budgets) == 0 {
			delete(next, namespace)
		}
		c.budgets, change.Room = next, true
	})
}

// affectsBudgets reports whether a change in a pod's health could change what the budgets of its namespace allow.
func (c *Cache) affectsBudgets(namespace string, before, after queue.Health) bool {
	return before != after && len(c.budgets[namespace]) > 0
}
