package place

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Selector picks pods by their namespace and labels. It is immutable.
type Selector struct {
	namespaces []string
	// alsoIn selects more namespaces by their labels, or is nil.
	alsoIn labels.Selector
	labels labels.Selector
	// needs is covered by the signature of every pod that matches.
	needs signature
	// perPod reports that it may tell pods of one template apart.
	perPod bool
}

// NewSelector picks pods of one namespace. One that is nil or does not parse picks none.
func NewSelector(namespace string, selector *metav1.LabelSelector) *Selector {
	return newSelector([]string{namespace}, nil, parseSelector(selector))
}

// selectorOf reads a term of a pod's affinity. The API server has merged its matchLabelKeys and mismatchLabelKeys into it.
func selectorOf(pod *corev1.Pod, term *corev1.PodAffinityTerm) *Selector {
	switch {
	case term.NamespaceSelector != nil:
		return newSelector(term.Namespaces, parseSelector(term.NamespaceSelector), parseSelector(term.LabelSelector))
	case len(term.Namespaces) > 0:
		return newSelector(term.Namespaces, nil, parseSelector(term.LabelSelector))
	}
	return NewSelector(pod.Namespace, term.LabelSelector)
}

func parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

func newSelector(namespaces []string, alsoIn, podLabels labels.Selector) *Selector {
	s := &Selector{namespaces: namespaces, alsoIn: alsoIn, labels: podLabels}
	if alsoIn == nil && len(namespaces) == 1 {
		s.needs = signatureOf("", namespaces[0])
	}
	requirements, _ := podLabels.Requirements()
	for _, r := range requirements {
		switch values := r.ValuesUnsorted(); {
		case isPerPod(r.Key()):
			s.perPod = true
		case len(values) == 1 && (r.Operator() == selection.Equals || r.Operator() == selection.In):
			s.needs |= signatureOf(r.Key(), values[0])
		}
	}
	return s
}

// String is equal for selectors that are.
func (s *Selector) String() string {
	// The selectors of everything and of nothing both print as nothing.
	return fmt.Sprint(s.namespaces, s.alsoIn, s.alsoIn != nil && s.alsoIn.Empty(), s.labels, s.labels.Empty())
}

// Selects reports whether a selector from NewSelector picks a pod. It picks none that has no traits.
func (s *Selector) Selects(t *Traits) bool { return s.selectsAmong(nil, t) }

func (s *Selector) selectsAmong(namespaces map[string]labels.Set, t *Traits) bool {
	if t == nil || !t.signature().covers(s.needs) {
		return false
	}
	namespace := t.shared.Value().namespace
	inScope := slices.Contains(s.namespaces, namespace) || s.alsoIn != nil && s.alsoIn.Matches(namespaces[namespace])
	return inScope && s.labels.Matches((*podLabels)(t))
}

// matcher asks a selector about many pods. It spares the work for a pod of the same template as the last.
type matcher struct {
	cluster  *Cluster
	selector *Selector
	last     *Traits
	answer   bool
}

func (m *matcher) matches(t *Traits) bool {
	if t == nil || m.last == nil || m.selector.perPod || t.shared != m.last.shared {
		m.last, m.answer = t, m.selector.selectsAmong(m.cluster.namespaces, t)
	}
	return m.answer
}

// SetNamespace records the labels of a namespace, which it shares with the caller, and reports whether they changed. Nil forgets it.
func (c *Cluster) SetNamespace(name string, set labels.Set) (changed bool) {
	if labels.Equals(c.namespaces[name], set) {
		return false
	}
	c.ownInventory()
	if set == nil {
		delete(c.namespaces, name)
	} else {
		c.namespaces[name] = set
	}
	return true
}
