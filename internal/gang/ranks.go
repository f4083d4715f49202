package gang

import (
	"fmt"
	"slices"
	"strings"
)

// Ranks is a set of ranks or of a Job's completion indexes, in order. Its text is "0-3,7".
// It is shared between versions of a record, and so never changed in place.
type Ranks []int

// Has reports whether a rank is in the set.
func (r Ranks) Has(rank int) bool {
	_, found := slices.BinarySearch(r, rank)
	return found
}

// With is the set with more ranks.
func (r Ranks) With(more ...int) Ranks {
	if !slices.ContainsFunc(more, func(rank int) bool { return !r.Has(rank) }) {
		return r
	}
	all := slices.Concat(r, more)
	slices.Sort(all)
	return slices.Compact(all)
}

func (r Ranks) String() string { return Ranges(r, ",", len(r)) }

// MarshalText gives the stored form.
func (r Ranks) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads the stored form.
func (r *Ranks) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRanks(string(text))
	return err
}

// ParseRanks reads ranges that are in order.
func ParseRanks(text string) (Ranks, error) { return ParseRanges(text, MaxSize) }

// ParseRanges is ParseRanks for numbers below another limit.
func ParseRanges(text string, limit int) (r Ranks, err error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstOK := ParseIndex(from)
		last, lastOK := ParseIndex(to)
		if !firstOK || !lastOK || last >= limit || len(r) > 0 && first <= r[len(r)-1] {
			return nil, fmt.Errorf("%s is no range of ranks", Quote(item))
		}
		for rank := first; rank <= last; rank++ {
			r = append(r, rank)
		}
	}
	return r, nil
}
