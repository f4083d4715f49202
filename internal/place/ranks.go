package place

import (
	"cmp"
	"slices"
)

// gatherRanks lets like members of one segment trade nodes so that consecutive ranks are
// together: by host, and then by each level. It returns t itself where their
// ports, or the order in which a spread was checked, forbid that.
func (t *trial) gatherRanks(levels []*domains) *trial {
	if slices.ContainsFunc(t.rules, (*rule).spreads) {
		return t
	}
	// Domains and hosts keep the order of their lowest ranks.
	type place struct {
		level int
		id    int32
	}
	lowest := map[place]int{}
	paths := map[slot][]int{}
	for member, at := range t.at {
		if at == unplaced || paths[at] != nil {
			continue
		}
		for i, level := range levels {
			key := place{i, level.idOf(at)}
			if _, seen := lowest[key]; !seen {
				lowest[key] = member
			}
			paths[at] = append(paths[at], lowest[key])
		}
		paths[at] = append(paths[at], member)
	}
	gathered := t.newTrial()
	for _, k := range t.classes {
		members := slices.DeleteFunc(slices.Clone(k.members), func(member int) bool { return t.at[member] == unplaced })
		nodes := make([]slot, len(members))
		for i, member := range members {
			nodes[i] = t.at[member]
		}
		for from, to := 0, 1; from < len(members); from, to = to, to+1 {
			for to < len(members) && t.Members[members[to]].Segment == t.Members[members[from]].Segment {
				to++
			}
			slices.SortFunc(nodes[from:to], func(a, b slot) int { return cmp.Or(slices.Compare(paths[a], paths[b]), cmp.Compare(a, b)) })
		}
		for i, member := range members {
			if _, clash := gathered.clash(member, nodes[i]); clash {
				return t
			}
			gathered.put(member, &spot{at: nodes[i]})
		}
	}
	return gathered
}
