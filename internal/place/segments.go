package place

import (
	"cmp"
	"maps"
	"slices"
)

// segment is the members that must share one domain of Request.SegmentLabel.
type segment struct {
	id int
	// members has those that need a node, for each of the problem's classes that has some.
	members map[*class][]int
	// anchor is the domain of those that run already, or noDomain.
	anchor int32
	// choosiest is its class with the fewest spots.
	choosiest *class
}

// segments lists those that are tied to a domain first, then the choosiest, then by rank.
func (p *problem) segments(partition *domains) []*segment {
	byID := map[int]*segment{}
	for member, k := range p.classOf {
		id := p.Members[member].Segment
		if k == nil || id == 0 {
			continue
		}
		s := byID[id]
		if s == nil {
			s = &segment{id: id, members: map[*class][]int{}, anchor: noDomain, choosiest: k}
			byID[id] = s
		}
		if s.members[k] = append(s.members[k], member); len(k.spots) < len(s.choosiest.spots) {
			s.choosiest = k
		}
	}
	for _, a := range p.anchors {
		if s := byID[p.Members[a.member].Segment]; s != nil && s.anchor == noDomain {
			s.anchor = partition.of[a.at]
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *segment) int {
		return cmp.Or(cmp.Compare(b.anchor, a.anchor), cmp.Compare(len(a.choosiest.spots), len(b.choosiest.spots)), cmp.Compare(a.id, b.id))
	})
}

// share is one class's spots in one domain. Its room is an upper bound, as other classes take from it too.
type share struct {
	domain int32
	lineup
}

// sharesOf groups a class's spots by domain: most liked and then tightest first, which keeps whole domains whole.
func sharesOf(l lineup, partition *domains) (ordered []*share, byDomain map[int32]*share) {
	byDomain = map[int32]*share{}
	for _, s := range l.spots {
		id := partition.of[s.at]
		if id == noDomain {
			continue
		}
		if byDomain[id] == nil {
			byDomain[id] = &share{domain: id, lineup: lineup{class: l.class}}
			ordered = append(ordered, byDomain[id])
		}
		byDomain[id].spots = append(byDomain[id].spots, s)
		byDomain[id].room += int64(s.room)
	}
	slices.SortStableFunc(ordered, func(a, b *share) int {
		return cmp.Or(cmp.Compare(a.spots[0].dislike, b.spots[0].dislike), cmp.Compare(a.room, b.room))
	})
	return ordered, byDomain
}

// bySegments places as many whole segments as it can, and then the members that are in none.
// Among like members that is exact: a domain holds so many segments, whatever the order.
func (p *problem) bySegments(lineups []lineup) *trial {
	t, partition := p.newTrial(), p.domains(p.SegmentLabel)
	ordered, byDomain := map[*class][]*share{}, map[*class]map[int32]*share{}
	for _, l := range lineups {
		ordered[l.class], byDomain[l.class] = sharesOf(l, partition)
	}
	for _, s := range p.segments(partition) {
		for _, candidate := range ordered[s.choosiest] {
			if candidate.room >= int64(len(s.members[s.choosiest])) && (s.anchor == noDomain || s.anchor == candidate.domain) && t.putSegment(s, candidate.domain, byDomain) {
				break
			}
		}
	}
	free := make([]lineup, len(lineups))
	for i, l := range lineups {
		free[i] = l.only(slices.DeleteFunc(slices.Clone(l.members), func(member int) bool { return p.Members[member].Segment != 0 }))
	}
	t.greedy(free, false)
	return t
}

// putSegment places all of a segment in one domain, or changes nothing.
func (t *trial) putSegment(s *segment, domain int32, shares map[*class]map[int32]*share) bool {
	var lineups []lineup
	want, dislike := t.placed, t.dislike
	for _, k := range t.classes {
		members, here := s.members[k], shares[k][domain]
		if len(members) == 0 {
			continue
		}
		if here == nil || here.room < int64(len(members)) {
			return false
		}
		lineups, want = append(lineups, here.only(members)), want+len(members)
	}
	t.greedy(lineups, true)
	whole := t.placed == want
	for k, members := range s.members {
		if whole {
			shares[k][domain].room -= int64(len(members))
			continue
		}
		for _, member := range members {
			if t.at[member] != unplaced {
				t.takeBack(member, &spot{at: t.at[member]})
			}
		}
		t.dislike = dislike
	}
	return whole
}

// only is a lineup for some members of its class.
func (l lineup) only(members []int) lineup {
	l.class = new(*l.class)
	l.members = members
	return l
}
