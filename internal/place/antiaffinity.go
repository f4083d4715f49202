package place

import (
	"runtime"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
)

// antiAffinity is the required terms of a pod. Pods of one namespace with equal terms have the same value.
type antiAffinity struct {
	rules []*peerRule
	// needs is covered by the signature of every pod that any term selects.
	needs signature
}

// antiAffinities has each value for as long as some pod has it.
var antiAffinities = struct {
	sync.Mutex
	byText map[string]weak.Pointer[antiAffinity]
}{byText: map[string]weak.Pointer[antiAffinity]{}}

// antiAffinityOf is nil for a pod that has none.
func antiAffinityOf(pod *corev1.Pod) *antiAffinity {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	terms := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if len(terms) == 0 {
		return nil
	}
	// Marshal fails only for types that a term does not hold.
	data, _ := (&corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}).Marshal()
	text := pod.Namespace + "/" + string(data)

	antiAffinities.Lock()
	defer antiAffinities.Unlock()
	if known := antiAffinities.byText[text].Value(); known != nil {
		return known
	}
	a := &antiAffinity{needs: ^signature(0)}
	for i := range terms {
		selector := selectorOf(pod, &terms[i])
		a.rules = append(a.rules, identified(&peerRule{kind: keepsAway, key: terms[i].TopologyKey, selectors: []*Selector{selector}}))
		a.needs &= selector.needs
	}
	antiAffinities.byText[text] = weak.Make(a)
	runtime.AddCleanup(a, forgetAntiAffinity, text)
	return a
}

func forgetAntiAffinity(text string) {
	antiAffinities.Lock()
	defer antiAffinities.Unlock()
	// Another pod may have brought the same terms since.
	if antiAffinities.byText[text].Value() == nil {
		delete(antiAffinities.byText, text)
	}
}

// repels reports whether any of the terms selects any of some members.
func (c *Cluster) repels(a *antiAffinity, members []Member) bool {
	for _, r := range a.rules {
		m := matcher{cluster: c, selector: r.selectors[0]}
		for i := range members {
			if m.matches(members[i].Demand.Traits) {
				return true
			}
		}
	}
	return false
}
