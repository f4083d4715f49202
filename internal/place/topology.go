package place

import (
	"cmp"
	"slices"
	"sort"
)

// maxCompared is how many domains that hold the whole gang are compared in full. The tightest come first.
const maxCompared = 48

// layout chooses domains, level by level. The first level is the required one, if there is one.
type layout struct {
	*problem
	levels []*domains
	// weight is the room on each node, for the class that needs the most nodes
	// and then for the others; dislike is the node's best grade.
	weight  []int64
	dislike []int64
	usable  scope
}

// keys lists the labels that shape this placement, widest first.
func (p *problem) keys() (keys []string) {
	add := func(more ...string) {
		for _, key := range more {
			if !slices.Contains(keys, key) && (key == p.Topology || len(p.domains(key).nodes) > 0) {
				keys = append(keys, key)
			}
		}
	}
	if p.Topology != "" {
		add(p.Topology)
	}
	for _, r := range p.tallied {
		if r.kind == joins {
			add(r.key)
		}
	}
	add(p.PreferTopology...)
	return keys
}

func (p *problem) levels() (levels []*domains) {
	keys := p.keys()
	for i := range keys {
		levels = append(levels, p.domains(keys[:i+1]...))
	}
	return levels
}

func (p *problem) newLayout(levels []*domains) *layout {
	l := &layout{problem: p, levels: levels, weight: make([]int64, len(p.nodes)), dislike: make([]int64, len(p.nodes))}
	nodesNeeded := func(k *class) int64 { return int64(len(k.members)*len(k.spots)) << 10 / max(k.total, 1) }
	main := slices.MaxFunc(p.classes, func(a, b *class) int { return cmp.Compare(nodesNeeded(a), nodesNeeded(b)) })
	for _, k := range p.classes {
		for _, s := range k.spots {
			if l.weight[s.at] == 0 || s.dislike < l.dislike[s.at] {
				l.dislike[s.at] = s.dislike
			}
			if l.weight[s.at]++; k == main {
				l.weight[s.at] += int64(s.room) << 20
			}
		}
	}
	for at, weight := range l.weight {
		if weight > 0 {
			l.usable = append(l.usable, slot(at))
		}
	}
	return l
}

// domain is the usable part of one value of a label.
type domain struct {
	id       int32
	nodes    scope
	weight   int64
	dislike  int64
	anchored bool
}

// idOf makes a node without the label a domain of its own: nothing is known to be near it.
func (d *domains) idOf(at slot) int32 {
	if d.of[at] == noDomain {
		return int32(len(d.nodes)) + at
	}
	return d.of[at]
}

// split groups a scope by a level, most liked and then tightest first.
func (l *layout) split(s scope, level int) []*domain {
	partition := l.levels[level]
	required := level == 0 && l.Topology != ""
	byID := map[int32]*domain{}
	var all []*domain
	for _, at := range s {
		if required && !l.inDomain(partition, at) {
			continue
		}
		id := partition.idOf(at)
		d := byID[id]
		if d == nil {
			d = &domain{id: id, dislike: l.dislike[at]}
			byID[id], all = d, append(all, d)
		}
		d.nodes, d.weight, d.dislike = append(d.nodes, at), d.weight+l.weight[at], min(d.dislike, l.dislike[at])
	}
	for _, a := range l.anchors {
		if d := byID[partition.idOf(a.at)]; d != nil {
			d.anchored = true
		}
	}
	slices.SortFunc(all, func(a, b *domain) int {
		return cmp.Or(cmp.Compare(a.dislike, b.dislike), cmp.Compare(a.weight, b.weight), cmp.Compare(a.id, b.id))
	})
	return all
}

// choice is a whole placement with its cost.
type choice struct {
	*trial
	// cost is compared in order: the pods' own preferences, the number of domains
	// at each level, the unused nodes that get a pod, and the room in the chosen
	// domains from the narrowest level up.
	cost []int64
}

// choose places the gang in as few domains of a level as it can, and then of the levels below.
func (l *layout) choose(s scope, level int) *choice {
	if level == len(l.levels) {
		return l.assess(l.fill(s))
	}
	all := l.split(s, level)
	required := level == 0 && l.Topology != ""
	if required || !slices.ContainsFunc(all, func(d *domain) bool { return d.anchored }) {
		if best := l.chooseOne(all, level); best != nil || required {
			return best
		}
	}
	several := l.chooseSeveral(all)
	if several == nil {
		return nil
	}
	return l.choose(several, level+1)
}

func (l *layout) chooseOne(all []*domain, level int) (best *choice) {
	compared := 0
	for _, d := range all {
		if l.simple() && d.weight>>20 < int64(l.wanted) {
			continue
		}
		c := l.choose(d.nodes, level+1)
		if c == nil {
			continue
		}
		if c.cost = append(c.cost, d.weight); best == nil || slices.Compare(c.cost, best.cost) < 0 {
			best = c
		}
		if compared++; compared == maxCompared {
			break
		}
	}
	return best
}

// chooseSeveral takes the domains where members already run, then the roomiest
// others, and as the last the tightest that will do.
func (l *layout) chooseSeveral(all []*domain) scope {
	slices.SortStableFunc(all, func(a, b *domain) int {
		if a.anchored != b.anchored {
			if a.anchored {
				return -1
			}
			return 1
		}
		return cmp.Compare(b.weight, a.weight)
	})
	holds := func(chosen ...*domain) bool { return l.fill(union(chosen)) != nil }
	if len(all) == 0 || !holds(all...) {
		return nil
	}
	last := sort.Search(len(all)-1, func(i int) bool { return holds(all[:i+1]...) })
	chosen := slices.Clone(all[:last+1])
	if !chosen[last].anchored {
		with := func(d *domain) []*domain { return append(chosen[:last:last], d) }
		rest := all[last+1:]
		if n := sort.Search(len(rest), func(i int) bool { return !holds(with(rest[i])...) }); n > 0 {
			// Of equally tight domains, the first.
			first := slices.IndexFunc(all[last:], func(d *domain) bool { return d.weight == rest[n-1].weight })
			if tighter := with(all[last+first]); holds(tighter...) {
				chosen = tighter
			}
		}
	}
	// A member that is tied to a small domain draws in every larger one on the way.
	if len(l.classes) > 1 && len(chosen) <= maxCompared {
		for i := len(chosen) - 2; i >= 0; i-- {
			if fewer := slices.Delete(slices.Clone(chosen), i, i+1); holds(fewer...) {
				chosen = fewer
			}
		}
	}
	return union(chosen)
}

func union(domains []*domain) scope {
	s := scope{}
	for _, d := range domains {
		s = append(s, d.nodes...)
	}
	slices.Sort(s)
	return s
}

func (l *layout) assess(t *trial) *choice {
	if t == nil {
		return nil
	}
	nodes := slices.DeleteFunc(slices.Clone(t.at), func(at slot) bool { return at == unplaced })
	slices.Sort(nodes)
	nodes = slices.Compact(nodes)
	cost := []int64{t.dislike}
	ids := make([]int32, len(nodes))
	for _, level := range l.levels {
		for i, at := range nodes {
			ids[i] = level.idOf(at)
		}
		slices.Sort(ids)
		cost = append(cost, int64(len(slices.Compact(ids))))
	}
	var opened int64
	columns := l.gpuColumns()
	for _, at := range nodes {
		if !slices.ContainsFunc(columns, func(column int) bool { return l.used[column][at] > 0 }) {
			opened++
		}
	}
	return &choice{t, append(cost, opened)}
}
