package queue

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/place"
)

// Health is how a disruption budget sees a pod.
type Health uint8

// A pod is healthy if it is ready.
const (
	Healthy Health = iota
	// Pending pods are evicted whatever their budgets say.
	Pending
	// Unready pods run.
	Unready
)

// HealthOf reads a pod that has not ended.
func HealthOf(pod *corev1.Pod) Health {
	ready := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	switch {
	case pod.Status.Phase == corev1.PodPending:
		return Pending
	case slices.ContainsFunc(pod.Status.Conditions, ready):
		return Healthy
	}
	return Unready
}

// Budget is what the Eviction API reads of a PodDisruptionBudget. That API checks one pod
// at a time and would leave a gang half evicted, so the queue makes its checks first, for all at once.
type Budget struct {
	namespace, name string
	selector        *place.Selector
	// allowed is how many more pods may go, and desired how many healthy ones must stay.
	allowed, desired int64
	// ignoresUnready reports that pods which are not ready go without counting.
	ignoresUnready bool
	// lenient reports that it lets all its pods go at once, however many they are.
	lenient bool
}

// maxDisruptedPods is how many evictions the API server lets a budget have that its controller has not confirmed.
const maxDisruptedPods = 2000

// BudgetOf reduces a budget.
func BudgetOf(pdb *policyv1.PodDisruptionBudget) *Budget {
	status := &pdb.Status
	b := &Budget{
		namespace: pdb.Namespace, name: pdb.Name, selector: place.NewSelector(pdb.Namespace, pdb.Spec.Selector), desired: int64(status.DesiredHealthy),
		ignoresUnready: ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
			status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy,
	}
	b.lenient = slices.Contains([]string{"0", "0%"}, pdb.Spec.MinAvailable.String()) || pdb.Spec.MaxUnavailable.String() == "100%"
	if status.ObservedGeneration >= pdb.Generation && len(status.DisruptedPods) <= maxDisruptedPods {
		b.allowed = int64(status.DisruptionsAllowed)
	}
	return b
}

// obstacleFor says that the budget is in a gang's way. Another tenant's is not named.
func (b *Budget) obstacleFor(e *entry) string {
	which := "a PodDisruptionBudget of another namespace"
	if e.Namespace == b.namespace {
		which = "PodDisruptionBudget " + b.name
	}
	if e.guaranteed {
		return fmt.Sprintf("it would evict pods, but %s protects them", which)
	}
	return fmt.Sprintf("it would preempt pods of lower priority, but %s protects them", which)
}

// disruptions counts evictions by budget.
type disruptions map[*Budget]int64

// forbidden is more than any budget allows.
const forbidden = 1 << 32

func (d disruptions) covers(wanted disruptions) bool {
	for budget, pods := range wanted {
		if pods > d[budget] {
			return false
		}
	}
	return true
}

func disruptionsOfAll(victims []*victim) disruptions {
	all := disruptions{}
	for _, v := range broadest(victims) {
		for budget, pods := range v.disrupts {
			all[budget] += pods
		}
	}
	return all
}

// Budgets are those of each namespace.
type Budgets map[string][]*Budget

// FirstForbidden names the first victim that would overdraw a budget, or is empty. It is for budgets that are newer than the pass's.
func (all Budgets) FirstForbidden(evictions []Eviction) ID {
	spent := disruptions{}
	for _, e := range evictions {
		for b, pods := range all.disruptionsOf(e.holder, e.Assignments) {
			if spent[b] += pods; spent[b] > b.allowed {
				return e.Victim
			}
		}
	}
	return ""
}

// Cover reports whether some budget selects a pod.
func (all Budgets) Cover(namespace string, pod *place.Traits) bool {
	return slices.ContainsFunc(all[namespace], func(b *Budget) bool { return b.selector.Selects(pod) })
}

// covering lists the budgets that select the pod of an assignment.
func (all Budgets) covering(h *Holder, a place.Assignment) (budgets []*Budget) {
	for _, b := range all[h.Namespace] {
		if a.Pod != "" && !a.Demand.Traits.Terminating() && b.selector.Selects(a.Demand.Traits) {
			budgets = append(budgets, b)
		}
	}
	return budgets
}

// disruptionsOf is what evicting some of a holder's pods takes from their budgets.
func (all Budgets) disruptionsOf(h *Holder, assignments []place.Assignment) (d disruptions) {
	if len(all[h.Namespace]) == 0 {
		return nil
	}
	d = disruptions{}
	for _, a := range assignments {
		switch budgets, health := all.covering(h, a), h.Unhealthy[a.Pod]; {
		case len(budgets) == 0 || health == Pending:
		case len(budgets) > 1:
			// The API server evicts no pod that has two budgets.
			d[budgets[0]] += forbidden
		case health == Healthy || !budgets[0].ignoresUnready:
			d[budgets[0]]++
		}
	}
	return d
}

// allowances is what each budget allows. Its status knows nothing of the victims that are chosen but not yet
// evicted, and comes through another watch than the pods. So the healthy pods that stay are counted too.
func (p *pass) allowances() disruptions {
	if p.allowed != nil || len(p.Budgets) == 0 {
		return p.allowed
	}
	p.allowed = disruptions{}
	for _, h := range p.Holders {
		if h.Leaving || len(p.Budgets[h.Namespace]) == 0 {
			continue
		}
		for _, a := range h.Assignments {
			for _, b := range p.Budgets.covering(h, a) {
				if h.Unhealthy[a.Pod] == Healthy {
					p.allowed[b]++
				}
			}
		}
	}
	for b, healthy := range p.allowed {
		p.allowed[b] = max(min(b.allowed, healthy-b.desired), 0)
	}
	return p.allowed
}

// budgetInTheWay finds a budget that forbids a set of victims with which a request would fit, or nil.
func (p *pass) budgetInTheWay(c *place.Cluster, r place.Request, candidates []*victim) (first *Budget) {
	if !slices.ContainsFunc(candidates, func(v *victim) bool { return len(v.disrupts) > 0 }) {
		return nil
	}
	wanted := disruptionsOfAll(choice{cluster: c, request: r}.leading(candidates))
	for b, pods := range wanted {
		if pods > p.allowed[b] && (first == nil || b.namespace+"/"+b.name < first.namespace+"/"+first.name) {
			first = b
		}
	}
	return first
}

// shareBlame gives a gang whose search was skipped the budget that thwarted the same search of another.
func (p *pass) shareBlame(e *entry, a attempt) {
	if e.budget == nil {
		e.budget = p.thwarted[a]
		return
	}
	if p.thwarted == nil {
		p.thwarted = map[attempt]*Budget{}
	}
	p.thwarted[a] = e.budget
}
