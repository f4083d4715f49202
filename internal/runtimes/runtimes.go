// Package runtimes remembers how long recent gangs ran, to guess how long the next will. It has no client, clock or logger.
package runtimes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/queue"
	"github.com/muster/muster/internal/versioned"
)

// The leader keeps a History in this key of this ConfigMap, in Muster's namespace.
const (
	ConfigMap = "muster-runtimes"
	Key       = "runtimes.json"
)

const (
	format = 1
	// kept is how many runs are remembered of each likeness.
	kept = 5
	// maxPerNamespace keeps one tenant from pushing the others out of the maxLikenesses that are remembered.
	maxPerNamespace, maxLikenesses = 200, 5000
	// shortest is the least that is guessed: starting and stopping take time too.
	shortest = time.Minute
	// A limit is tight if the run took at least this part of it.
	tightShare = 0.4
)

// Likeness is digests of what a gang has in common with others, from the most to the least: all of it, its namespace and shape, its namespace.
type Likeness [3]string

// Like leaves out what tends to change from run to run: the image's tag, and the parts of the name that have digits.
func Like(namespace, name, image string, pods, procs int) Likeness {
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	words = slices.DeleteFunc(words, func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
	image, _, _ = strings.Cut(image, "@")
	if tag := strings.LastIndexByte(image, ':'); tag > strings.LastIndexByte(image, '/') {
		image = image[:tag]
	}
	shape := fmt.Sprint(pods, procs)
	return Likeness{gang.Digest(namespace, shape, strings.Join(words, "-"), image), gang.Digest(namespace, shape), gang.Digest(namespace)}
}

func (l Likeness) namespace() string { return l[len(l)-1] }

// History is empty as a zero value.
type History struct {
	// byNamespace has the runs of each likeness under the digest of its namespace, which is a likeness too.
	byNamespace map[string]map[string]*runs
	size        int
	version     uint64
}

type runs struct {
	Seconds []int64 `json:"s"`
	// Tight is how many of the latest, in a row, had a tight limit.
	Tight int `json:"t,omitempty"`
	// Version is that of the History when the last was added.
	Version uint64 `json:"v"`
}

// Version changes with each run that is added.
func (h *History) Version() uint64 { return h.version }

// Add takes a limit of 0 for none.
func (h *History) Add(l Likeness, ran, limit time.Duration) {
	if h.byNamespace == nil {
		h.byNamespace = map[string]map[string]*runs{}
	}
	if h.byNamespace[l.namespace()] == nil {
		h.byNamespace[l.namespace()] = map[string]*runs{}
	}
	own := h.byNamespace[l.namespace()]
	h.version++
	for _, key := range l {
		if own[key] == nil {
			own[key], h.size = &runs{}, h.size+1
		}
		r := own[key]
		r.Seconds, r.Version = append(r.Seconds[max(len(r.Seconds)+1-kept, 0):], int64(ran.Round(time.Second)/time.Second)), h.version
		if r.Tight = min(r.Tight+1, kept); limit == 0 || ran.Seconds() < tightShare*limit.Seconds() {
			r.Tight = 0
		}
	}
	for len(own) > maxPerNamespace {
		delete(own, oldest(own, func(r *runs) uint64 { return r.Version }, l.namespace()))
		h.size--
	}
	for h.size > maxLikenesses {
		idle := oldest(h.byNamespace, latest, l.namespace())
		h.size -= len(h.byNamespace[idle])
		delete(h.byNamespace, idle)
	}
}

func latest(own map[string]*runs) (version uint64) {
	for _, r := range own {
		version = max(version, r.Version)
	}
	return version
}

// oldest is the key, other than one that is spared, of the value with the lowest version.
func oldest[T any](values map[string]T, version func(T) uint64, spared string) string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(values)), func(key string) bool { return key == spared })
	return slices.MinFunc(keys, func(a, b string) int {
		return cmp.Or(cmp.Compare(version(values[a]), version(values[b])), cmp.Compare(a, b))
	})
}

// Guess is the mean of the runs of the closest likeness. If all of those had tight limits, limits say more than their mean would, and there is none.
func (h *History) Guess(l Likeness) queue.Guess {
	for _, key := range l {
		r := h.byNamespace[l.namespace()][key]
		if r == nil {
			continue
		}
		if r.Tight >= len(r.Seconds) {
			return queue.Guess{}
		}
		var sum int64
		for _, seconds := range r.Seconds {
			sum += seconds
		}
		return queue.Guess{Runtime: max(time.Duration(sum)*time.Second/time.Duration(len(r.Seconds)), shortest)}
	}
	return queue.Guess{Newcomer: true}
}

type stored struct {
	Version    int                         `json:"version"`
	Namespaces map[string]map[string]*runs `json:"namespaces"`
}

// Encode gives the text of Key.
func (h *History) Encode() string {
	text, _ := json.Marshal(stored{format, h.byNamespace}) // It is plain data.
	return string(text)
}

// Decode gives an empty History for an empty text, and with any error.
func Decode(text string) (History, error) {
	s, err := versioned.Decode[stored](ConfigMap, text, format)
	if err != nil {
		return History{}, err
	}
	h := History{byNamespace: s.Namespaces}
	for _, own := range s.Namespaces {
		maps.DeleteFunc(own, func(_ string, r *runs) bool { return r == nil })
		h.size, h.version = h.size+len(own), max(h.version, latest(own))
	}
	return h, nil
}
