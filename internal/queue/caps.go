package queue

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/place"
)

func podCount(n int) place.Resources {
	return place.ResourcesOf(corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(n), resource.DecimalSI)})
}

// charge is what some assignments count for against a namespace.
func charge(assignments []place.Assignment) place.Resources {
	return total(assignments).Add(podCount(len(assignments)))
}

// demandOf is the charge for those members that do not run yet and are not left out.
func demandOf(members []place.Member) (sum place.Resources) {
	n := 0
	for i := range members {
		if m := &members[i]; m.At == "" && (m.Only == nil || len(m.Only) > 0) {
			sum = sum.Add(m.Demand.Resources)
			n++
		}
	}
	return sum.Add(podCount(n))
}

// usage is what the gangs of each namespace hold.
func (p *pass) usage() map[string]place.Resources {
	if p.used == nil {
		p.used = map[string]place.Resources{}
		for _, h := range p.Holders {
			if h.Gang {
				p.used[h.Namespace] = p.used[h.Namespace].Add(charge(h.Assignments))
			}
		}
	}
	return p.used
}

// limits are the caps of one namespace. A cap may be zero, which Resources cannot say alone.
type limits struct {
	names   []corev1.ResourceName
	amounts place.Resources
}

func (c Caps) of(namespace string) limits {
	list := corev1.ResourceList{}
	maps.Copy(list, c[anyNamespace])
	maps.Copy(list, c[namespace])
	return limits{slices.Sorted(maps.Keys(list)), place.ResourcesOf(list)}
}

// exceeded is the first resource of which more would take held over its cap, or "".
func (l limits) exceeded(held, more place.Resources) corev1.ResourceName {
	for _, name := range l.names {
		if more.Get(name) > 0 && held.Get(name)+more.Get(name) > l.amounts.Get(name) {
			return name
		}
	}
	return ""
}

// capped cuts an elastic request down to its namespace's cap, or says why the gang must wait. It leaves some of what the namespace holds out of account.
func (p *pass) capped(e *entry, without place.Resources) (r place.Request, why string) {
	r = e.Request
	r.Unrelated = !e.related
	if e.Grows {
		r.Min = 1
		for i := range r.Members {
			if r.Members[i].At != "" {
				r.Min++
			}
		}
		r.Min = max(r.Min, e.Request.Min)
	}
	if len(p.Caps) == 0 {
		return r, ""
	}
	caps := p.Caps.of(e.Namespace)
	held := p.usage()[e.Namespace].Add(p.charged[e.Namespace]).Sub(charge(e.Retained)).Sub(without)
	if caps.exceeded(held, demandOf(r.Members)) == "" {
		return r, ""
	}
	least := r
	if r.Min > 0 {
		within := sort.Search(len(r.Members), func(n int) bool { return caps.exceeded(held, demandOf(firstOf(r, n+1).Members)) != "" })
		if within >= r.Min {
			return firstOf(r, within), ""
		}
		least = firstOf(r, r.Min)
	}
	demand := demandOf(least.Members)
	if name := caps.exceeded(place.Resources{}, demand); name != "" {
		return r, fmt.Sprintf("its %s %s alone would exceed the cap of %s on namespace %s: it cannot start until the cap is raised",
			place.Quantity(name, demand.Get(name)), name, place.Quantity(name, caps.amounts.Get(name)), e.Namespace)
	}
	name := caps.exceeded(held, demand)
	// A large gang could wait for ever while small ones keep its namespace at the
	// cap. So in time its demand is charged ahead of theirs, if waiting can help.
	if !e.Grows && !e.BackingOff && !p.before(e.Since.Add(p.Patience)) && caps.exceeded(p.settledUse(e), demand) == "" && p.emptyCluster().Fits(least) {
		p.chargeAhead(e.Namespace, demand)
	}
	why = fmt.Sprintf("its %s %s would take namespace %s over its cap of %s",
		place.Quantity(name, demand.Get(name)), name, e.Namespace, place.Quantity(name, caps.amounts.Get(name)))
	if caps.exceeded(p.usage()[e.Namespace].Sub(charge(e.Retained)), demand) == "" {
		why += ", counting the gangs ahead of it"
	}
	return r, why
}

// firstOf cuts a request down to n members: those that run, and the lowest ranks of the rest.
func firstOf(r place.Request, n int) place.Request {
	for i := range r.Members {
		if r.Members[i].At != "" {
			n--
		}
	}
	r.Members = slices.Clone(r.Members)
	for i := range r.Members {
		if r.Members[i].At == "" {
			if n--; n < 0 {
				r.Members[i].Only = []string{}
			}
		}
	}
	return r
}

// chargeAhead charges a namespace for a gang that has not started.
func (p *pass) chargeAhead(namespace string, demand place.Resources) {
	if p.charged == nil {
		p.charged = map[string]place.Resources{}
	}
	p.charged[namespace] = p.charged[namespace].Add(demand)
}

// settledUse is what a waiter's namespace holds that the waiter takes for services.
func (p *pass) settledUse(e *entry) (sum place.Resources) {
	patience := p.patienceOf(e)
	for _, h := range p.Holders {
		if h.Gang && h.Namespace == e.Namespace && !h.Leaving && h.Ends.IsZero() && (h.Service || !p.before(h.Started.Add(patience))) {
			sum = sum.Add(charge(h.Assignments))
		}
	}
	return sum
}
