package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
)

// shelf sorts records and pods by gang.
type shelf map[gang.Key]*parts

// gangOf is false for a ConfigMap that is no record, and a pod that is no member.
func gangOf(object runtime.Object) (gang.Key, bool) {
	switch o := object.(type) {
	case *corev1.ConfigMap:
		return gang.Key{Namespace: o.Namespace, Name: o.Data["gang"]}, gang.IsRecord(o)
	case *corev1.Pod:
		return gang.Key{Namespace: o.Namespace, Name: o.Annotations[gang.AnnotationGang]}, member.Is(o)
	}
	return gang.Key{}, false
}

func (s shelf) put(object runtime.Object) {
	key, ok := gangOf(object)
	if !ok {
		return
	}
	if s[key] == nil || s[key].job != nil {
		s[key] = &parts{pods: map[types.UID]*corev1.Pod{}}
	}
	switch o := object.(type) {
	case *corev1.ConfigMap:
		s[key].record = o
	case *corev1.Pod:
		s[key].pods[o.UID] = o
	}
}

func (s shelf) remove(object runtime.Object) {
	key, ok := gangOf(object)
	p := s[key]
	if !ok || p == nil {
		return
	}
	switch o := object.(type) {
	case *corev1.ConfigMap:
		p.record = nil
	case *corev1.Pod:
		delete(p.pods, o.UID)
	}
	if p.record == nil && len(p.pods) == 0 {
		delete(s, key)
	}
}

func (s shelf) keys() []gang.Key { return slices.SortedFunc(maps.Keys(s), compareKeys) }

func compareKeys(a, b gang.Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// hint guesses what was meant by a name that is no gang's: one of its pods,
// the Deployment or CronJob that it is named after, or a slip of the hand.
func (s shelf) hint(name string) string {
	const slip = 2
	best, least := "", slip+1
	for _, key := range s.keys() {
		for _, pod := range s[key].pods {
			if pod.Name == name {
				return fmt.Sprintf(": that is a pod of the gang %q", key.Name)
			}
		}
		distance := levenshtein.ComputeDistance(name, key.Name)
		if len(key.Name) > len(name) && key.Name[:len(name)+1] == name+"-" {
			distance = min(distance, slip)
		}
		if distance < least {
			best, least = key.Name, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(": did you mean %q?", best)
}
