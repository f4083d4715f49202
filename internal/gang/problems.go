package gang

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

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
