package lifecycle

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/internal/gang"
)

func cpus(name corev1.ResourceName, n int64) corev1.ResourceList {
	return corev1.ResourceList{name: *resource.NewQuantity(n, resource.DecimalSI)}
}

func contender(name string, size int, age time.Duration, job bool) Contender {
	rec := &gang.Record{Gang: name, Size: size, State: gang.State{Created: time.Unix(1e6, 0).Add(-age)}}
	if job {
		rec.State.Owners = []gang.OwnerRef{{APIVersion: "batch/v1", Kind: "Job"}}
	}
	containers := []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus("cpu", 1)}}}
	return Contender{rec, &corev1.Pod{Spec: corev1.PodSpec{Containers: containers}}}
}

func TestRival(t *testing.T) {
	for name, c := range map[string]struct {
		other Contender
		used  int64
		want  string
	}{
		"the younger gives way":                       {contender("other", 4, 2*time.Hour, true), 4, "other"},
		"the older does not":                          {contender("other", 4, 0, true), 4, ""},
		"a Job gives way to younger bare pods":        {contender("other", 4, 0, false), 4, "other"},
		"nobody gives way to what can never be whole": {contender("other", 5, 2*time.Hour, true), 4, ""},
		"nobody gives way while the quota has room":   {contender("other", 4, 2*time.Hour, true), 3, ""},
	} {
		quota := corev1.ResourceQuota{Status: corev1.ResourceQuotaStatus{Hard: cpus("requests.cpu", 4), Used: cpus("requests.cpu", c.used)}}
		if got := Rival("me", []Contender{contender("me", 4, time.Hour, true), c.other}, []corev1.ResourceQuota{quota}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func ofClass(operator corev1.ScopeSelectorOperator, classes ...string) corev1.ResourceQuotaSpec {
	rule := scopeRule{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: operator, Values: classes}
	return corev1.ResourceQuotaSpec{ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []scopeRule{rule}}}
}

func TestOnlyAQuotaThatCountsBothGangsMakesOneGiveWay(t *testing.T) {
	full := func(classes ...string) corev1.ResourceQuota {
		return corev1.ResourceQuota{
			Spec:   ofClass(corev1.ScopeSelectorOpIn, classes...),
			Status: corev1.ResourceQuotaStatus{Hard: cpus("cpu", 4), Used: cpus("cpu", 4)},
		}
	}
	me, other := contender("me", 4, 0, true), contender("other", 4, time.Hour, true)
	me.Pod.Spec.PriorityClassName, other.Pod.Spec.PriorityClassName = "mine", "theirs"
	for name, c := range map[string]struct {
		quotas []corev1.ResourceQuota
		want   string
	}{
		"it counts both":      {[]corev1.ResourceQuota{full("mine", "theirs")}, "other"},
		"it counts neither":   {[]corev1.ResourceQuota{full("third")}, ""},
		"it counts only mine": {[]corev1.ResourceQuota{full("mine")}, ""},
		"each has its own":    {[]corev1.ResourceQuota{full("mine"), full("theirs")}, ""},
	} {
		if got := Rival("me", []Contender{me, other}, c.quotas); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestQuotaScopes(t *testing.T) {
	scoped := func(scopes ...corev1.ResourceQuotaScope) corev1.ResourceQuotaSpec {
		return corev1.ResourceQuotaSpec{Scopes: scopes}
	}
	plain := &corev1.Pod{}
	special := &corev1.Pod{Spec: corev1.PodSpec{
		Containers:            []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}},
		ActiveDeadlineSeconds: new(int64(60)), PriorityClassName: "high",
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{PodAffinityTerm: corev1.PodAffinityTerm{Namespaces: []string{"other"}}}},
		}},
	}}
	for name, c := range map[string]struct {
		quota          corev1.ResourceQuotaSpec
		plain, special bool
	}{
		"no scope":                   {scoped(), true, true},
		"terminating":                {scoped(corev1.ResourceQuotaScopeTerminating), false, true},
		"not terminating":            {scoped(corev1.ResourceQuotaScopeNotTerminating), true, false},
		"best effort":                {scoped(corev1.ResourceQuotaScopeBestEffort), true, false},
		"not best effort":            {scoped(corev1.ResourceQuotaScopeNotBestEffort), false, true},
		"affinity across namespaces": {scoped(corev1.ResourceQuotaScopeCrossNamespacePodAffinity), false, true},
		"a scope of volumes":         {scoped(corev1.ResourceQuotaScopeVolumeAttributesClass), false, false},
		"all scopes must hold":       {scoped(corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeBestEffort), false, false},
		"any class":                  {scoped(corev1.ResourceQuotaScopePriorityClass), false, true},
		"no class":                   {ofClass(corev1.ScopeSelectorOpDoesNotExist), true, false},
		"a named class":              {ofClass(corev1.ScopeSelectorOpIn, "high"), false, true},
		"all but a named class":      {ofClass(corev1.ScopeSelectorOpNotIn, "high"), true, false},
	} {
		if got, want := [2]bool{covers(c.quota, plain), covers(c.quota, special)}, [2]bool{c.plain, c.special}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
