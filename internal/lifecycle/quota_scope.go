package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

type scopeRule = corev1.ScopedResourceSelectorRequirement

// covers reports whether a pod is in all the scopes of a quota, by the API server's rules.
func covers(quota corev1.ResourceQuotaSpec, pod *corev1.Pod) bool {
	var rules []scopeRule
	for _, scope := range quota.Scopes {
		rules = append(rules, scopeRule{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.ScopeSelector != nil {
		rules = append(rules, quota.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(rules, func(rule scopeRule) bool { return !inScope(rule, pod) })
}

func inScope(rule scopeRule, pod *corev1.Pod) bool {
	switch rule.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return isBestEffort(pod)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !isBestEffort(pod)
	case corev1.ResourceQuotaScopePriorityClass:
		return selectsClass(rule, pod.Spec.PriorityClassName)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(affinityTerms(pod.Spec.Affinity), func(term corev1.PodAffinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		})
	default:
		return false
	}
}

// isBestEffort does not read the status, which a template lacks.
func isBestEffort(pod *corev1.Pod) bool {
	cpu, memory := chargeOf(pod, corev1.ResourceCPU), chargeOf(pod, corev1.ResourceMemory)
	return cpu.IsZero() && memory.IsZero()
}

func selectsClass(rule scopeRule, class string) bool {
	switch rule.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.Contains(rule.Values, class)
	case corev1.ScopeSelectorOpNotIn:
		return !slices.Contains(rule.Values, class)
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	default:
		return class != ""
	}
}

func affinityTerms(affinity *corev1.Affinity) (terms []corev1.PodAffinityTerm) {
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		terms = append(terms, required...)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	if affinity == nil {
		return nil
	}
	if a := affinity.PodAffinity; a != nil {
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; a != nil {
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}
