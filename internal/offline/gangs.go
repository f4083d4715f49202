package offline

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	kjson "sigs.k8s.io/json"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/internal/workload"
)

// part is one object's share of a gang.
type part struct {
	*Result
	spec      *gang.Spec
	index     int
	isOrdinal bool
}

// checkGangs finds what the webhook cannot, as it sees one object at a time.
// The objects are admitted, and their gang then waits or is Invalid.
func checkGangs(d gang.Defaults, results []Result) {
	gangs := map[gang.Key][]part{}
	for i := range results {
		r, pod := &results[i], &corev1.Pod{}
		if r.Pod == nil || kjson.UnmarshalCaseSensitivePreserveInts(r.Pod, pod) != nil {
			continue
		}
		if spec, err := wire.Parse(pod, d); err == nil {
			key := gang.Key{Namespace: r.Namespace, Name: spec.Name}
			index, isOrdinal := workload.IndexOf(pod)
			gangs[key] = append(gangs[key], part{r, spec, index, isOrdinal})
		}
	}
	for _, parts := range gangs {
		if agree(parts) {
			addUp(parts)
		}
	}
}

func (p part) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p part) invalidate(format string, args ...any) {
	p.Verdict, p.Problems = Invalid, append(p.Problems, "the gang will be Invalid: "+fmt.Sprintf(format, args...))
}

func agree(parts []part) bool {
	type rank struct {
		role  string
		index int
	}
	first, agreed := parts[0], true
	ranks := map[rank]part{}
	for i, p := range parts {
		at := rank{p.spec.Role, p.index}
		key, mine, theirs := p.spec.Disagreement(first.spec)
		switch other, taken := ranks[at]; {
		case key != "":
			p.invalidate("%s is %s here, but %s in %s", key, mine, theirs, first.title())
		case i > 0 && p.spec.Auto:
			p.invalidate("auto gives it the same name as that of %s", first.title())
		case taken && at.index != gang.NoIndex && !p.isOrdinal:
			p.invalidate("%s also has %s %d", other.title(), at.role, at.index)
		default:
			ranks[at] = p
			continue
		}
		agreed = false
	}
	return agreed
}

func addUp(parts []part) {
	last, made := parts[len(parts)-1], map[string]int{}
	for _, p := range parts {
		if p.templated {
			// The webhook has compared each of its templates with their role.
			return
		}
		made[p.spec.Role] += p.pods
	}
	if last.spec.Size == 0 || last.spec.Auto || last.spec.Group != "" {
		return
	}
	for _, role := range last.spec.Layout(last.spec.Size) {
		const text = "the gang %s has %d %s pods, and these files make %d"
		if n := made[role.Name]; n > role.Count {
			last.invalidate(text, last.spec.Name, role.Count, role.Name, n)
		} else if n < cmp.Or(last.spec.MinSize, role.Count) {
			last.warn(text, last.spec.Name, role.Count, role.Name, n)
		}
	}
}
