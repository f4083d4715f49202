package webhook

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
)

// patch is a JSON patch that names only what Muster owns. A diff of two typed
// objects would also drop the fields that a newer API server has and this build lacks.
type patch []jsonpatch.Operation

// add also replaces a field that exists.
func (p *patch) add(path string, value any) {
	*p = append(*p, jsonpatch.NewOperation("add", path, value))
}

func (p *patch) remove(path string) { *p = append(*p, jsonpatch.NewOperation("remove", path, nil)) }

// setString changes a field that is left out when empty.
func (p *patch) setString(path, have, want string) {
	switch want {
	case have:
	case "":
		p.remove(path)
	default:
		p.add(path, want)
	}
}

// setStrings changes labels or annotations key by key.
func (p *patch) setStrings(path string, have, want map[string]string) {
	if len(have) == 0 {
		if len(want) > 0 {
			p.add(path, want)
		}
		return
	}
	for _, key := range slices.Sorted(maps.Keys(have)) {
		if _, kept := want[key]; !kept {
			p.remove(path + "/" + escape(key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if value, ok := have[key]; !ok || value != want[key] {
			p.add(path+"/"+escape(key), want[key])
		}
	}
}

// escape makes a key one step of a JSON pointer.
func escape(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// splice changes a list so that front and back stand around the user's items.
// Those that an earlier admission added go. A list that is right already is left alone.
func splice[T any](p *patch, path string, have []T, injected func(i int) bool, front, back []T) {
	var kept, dropped []T
	for i, item := range have {
		if injected(i) {
			dropped = append(dropped, item)
		} else {
			kept = append(kept, item)
		}
	}
	want := slices.Concat(front, kept, back)
	switch {
	case len(dropped)+len(front)+len(back) == 0, reflect.DeepEqual(have, want):
		return
	case len(kept) == 0 && len(want) > 0:
		p.add(path, want)
		return
	}
	for i := len(have) - 1; i >= 0; i-- {
		if injected(i) {
			p.remove(path + "/" + strconv.Itoa(i))
		}
	}
	for i, item := range front {
		p.add(path+"/"+strconv.Itoa(i), item)
	}
	for _, item := range back {
		p.add(path+"/-", item)
	}
}
