package gang

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The keys that a user writes besides Label. docs/keys.md describes them.
const (
	KeySize            = Prefix + "size"
	KeyMinSize         = Prefix + "min-size"
	KeyRoles           = Prefix + "roles"
	KeyRole            = Prefix + "role"
	KeyRank            = Prefix + "rank"
	KeyFramework       = Prefix + "framework"
	KeyMode            = Prefix + "mode"
	KeyProcs           = Prefix + "procs-per-pod"
	KeyContainers      = Prefix + "containers"
	KeyAddress         = Prefix + "address"
	KeyHostPorts       = Prefix + "host-ports"
	KeyHosts           = Prefix + "hosts"
	KeyTopology        = Prefix + "topology"
	KeyPreferTopology  = Prefix + "prefer-topology"
	KeySegment         = Prefix + "segment"
	KeyPreemptible     = Prefix + "preemptible"
	KeySuccess         = Prefix + "success"
	KeyOnFailure       = Prefix + "on-failure"
	KeyMaxRestarts     = Prefix + "max-restarts"
	KeyCleanup         = Prefix + "cleanup"
	KeyTTL             = Prefix + "ttl"
	KeyMaxRuntime      = Prefix + "max-runtime"
	KeyOnTimeout       = Prefix + "on-timeout"
	KeyCrashGrace      = Prefix + "crash-grace"
	KeyStartTimeout    = Prefix + "start-timeout"
	KeyAssembleTimeout = Prefix + "assemble-timeout"
	KeyStart           = Prefix + "start"
	KeyStop            = Prefix + "stop"
	KeyProgress        = Prefix + "progress"
	KeyStallTimeout    = Prefix + "stall-timeout"
)

// Keys lists every key that a user may write.
func Keys() []string {
	return []string{
		Label, KeySize, KeyMinSize, KeyRoles, KeyRole, KeyRank, KeyFramework, KeyMode, KeyProcs,
		KeyContainers, KeyAddress, KeyHostPorts, KeyHosts, KeyTopology, KeyPreferTopology, KeySegment, KeyPreemptible,
		KeySuccess, KeyOnFailure, KeyMaxRestarts, KeyCleanup, KeyTTL, KeyMaxRuntime, KeyOnTimeout, KeyCrashGrace, KeyStartTimeout,
		KeyAssembleTimeout, KeyStart, KeyStop, KeyProgress, KeyStallTimeout,
	}
}

// Declared reports whether a key is written out, as a label or as an annotation.
func Declared(meta *metav1.ObjectMeta, key string) bool {
	return metav1.HasLabel(*meta, key) || metav1.HasAnnotation(*meta, key)
}

// DeclaredValue is the text of a key that is a label or an annotation, unchecked.
func DeclaredValue(meta *metav1.ObjectMeta, key string) string {
	return strings.TrimSpace(cmp.Or(meta.Annotations[key], meta.Labels[key]))
}

// KeyError says what is wrong with one key.
type KeyError struct{ Key, Problem string }

func (e *KeyError) Error() string { return e.Key + ": " + e.Problem }

// KeyErrorf formats a KeyError.
func KeyErrorf(key, format string, args ...any) error {
	return &KeyError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

// Problems is all that is wrong with an object, so that one attempt shows every mistake.
type Problems []error

// ProblemsOf takes an error apart. It is nil for nil.
func ProblemsOf(err error) Problems {
	if problems, ok := errors.AsType[Problems](err); ok || err == nil {
		return problems
	}
	return Problems{err}
}

// maxShown bounds a message, whatever number of wrong keys an object carries.
const maxShown = 8

// Error is one line, as events and API errors need.
func (p Problems) Error() string {
	var texts []string
	for _, err := range p[:min(len(p), maxShown)] {
		texts = append(texts, err.Error())
	}
	if len(p) > maxShown {
		texts = append(texts, fmt.Sprintf("and %d more", len(p)-maxShown))
	}
	return strings.Join(texts, "; ")
}

func (p Problems) Unwrap() []error { return p }

// Err is nil when there are no problems.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	return p
}

// Quote makes a user's value fit for a message: short, and with anything unprintable escaped.
func Quote(value string) string {
	const limit = 64
	if len(value) > limit {
		value = strings.ToValidUTF8(value[:limit], "") + "…"
	}
	return fmt.Sprintf("%q", value)
}

// NotOneOf is the error for a value outside a list, with the nearest valid spelling.
func NotOneOf(key, value string, valid []string) error {
	problem := fmt.Sprintf("%s is not one of %s", Quote(value), strings.Join(valid, ", "))
	if near, distance := nearest(value, valid); distance <= max(2, len(near)/2) && distance < len(near) {
		problem += fmt.Sprintf(" (did you mean %q?)", near)
	}
	return &KeyError{Key: key, Problem: problem}
}

// nearest is the valid word that is the fewest edits away. A word that holds
// the other, as "procs-per-pod" holds "procs", counts as two edits at most.
func nearest(word string, valid []string) (near string, distance int) {
	const longest, telling = 64, 4
	word = strings.ToLower(word[:min(len(word), longest)])
	distance = longest + 1
	for _, v := range valid {
		d := levenshtein.ComputeDistance(word, v)
		if min(len(word), len(v)) >= telling && (strings.Contains(v, word) || strings.Contains(word, v)) {
			d = min(d, 2)
		}
		if d < distance || d == distance && len(v) > len(near) && strings.Contains(word, v) {
			near, distance = v, d
		}
	}
	return near, distance
}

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
