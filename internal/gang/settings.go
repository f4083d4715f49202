package gang

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// settings are a pod's keys, and the problems found so far in reading them.
type settings struct {
	values   map[string]string
	problems Problems
}

func readSettings(meta *metav1.ObjectMeta) *settings {
	s := &settings{values: map[string]string{}}
	for key, value := range meta.Labels {
		if isUserKey(key) {
			s.values[key] = value
		}
	}
	for key, value := range meta.Annotations {
		if isUserKey(key) {
			s.values[key] = strings.TrimSpace(value)
		}
	}
	known := Keys()
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		label, labelled := meta.Labels[key]
		switch {
		case !slices.Contains(known, key):
			s.unknown(key)
		case labelled && !sameValue(key, label, s.values[key]):
			s.fail(key, "the label says %s and the annotation %s: keep one", Quote(label), Quote(s.values[key]))
		}
	}
	return s
}

// isUserKey ignores case, so that Muster.dev/size is refused instead of passed over.
func isUserKey(key string) bool {
	return len(key) >= len(Prefix) && strings.EqualFold(key[:len(Prefix)], Prefix)
}

func sameValue(key, a, b string) bool {
	switch key {
	case Label, KeyHosts, KeyTopology, KeyPreferTopology, KeySegment:
		return a == b
	}
	return strings.EqualFold(a, b)
}

func (s *settings) unknown(key string) {
	near := ""
	if len(s.problems) < maxShown {
		names := Keys()
		for i := range names {
			names[i] = names[i][len(Prefix):]
		}
		near, _ = nearest(key[len(Prefix):], names)
	}
	s.fail(PlainText(key, 80), "unknown key (did you mean %s%s?)", Prefix, near)
}

func (s *settings) fail(key, format string, args ...any) {
	s.problems = append(s.problems, KeyErrorf(key, format, args...))
}

func (s *settings) has(key string) bool {
	_, ok := s.values[key]
	return ok
}
