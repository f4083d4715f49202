package place

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// slot is a node's index in every column of a Cluster.
type slot = int32

// inventory is the part of a Cluster that changes rarely: its nodes, and what
// follows from them alone. Clones share it until one of them changes a node.
type inventory struct {
	shared atomic.Bool

	slots  map[string]slot
	nodes  []*Node // nil for a node that is only known from its pods, and in a vacant slot
	vacant []slot
	known  int
	// resources names the columns: pods, then whatever any node has offered.
	resources []corev1.ResourceName
	capacity  [][]int64 // by column and slot
	// namespaces has the labels of each, by which affinity terms select them.
	namespaces map[string]labels.Set

	mu      sync.Mutex
	derived derived
}

// derived is computed on demand, and dropped when a node changes.
type derived struct {
	order   []slot
	shapes  map[shapeKey]*suitability
	domains map[string]*domains
}

// maxDerived bounds each cache, whose keys come from users.
const maxDerived = 1024

func (inv *inventory) copy() *inventory {
	return &inventory{
		slots: maps.Clone(inv.slots), nodes: slices.Clone(inv.nodes), vacant: slices.Clone(inv.vacant), known: inv.known,
		resources: slices.Clone(inv.resources), capacity: cloneColumns(inv.capacity), namespaces: maps.Clone(inv.namespaces),
	}
}

func cloneColumns(columns [][]int64) [][]int64 {
	clone := make([][]int64, len(columns))
	for i, column := range columns {
		clone[i] = slices.Clone(column)
	}
	return clone
}

// column is the index of a resource, or -1 if no node has offered it.
func (inv *inventory) column(name corev1.ResourceName) int { return slices.Index(inv.resources, name) }

// find is the slot of a node that exists.
func (inv *inventory) find(name string) (slot, bool) {
	at, ok := inv.slots[name]
	return at, ok && inv.nodes[at] != nil
}

func (inv *inventory) byName(a, b slot) int { return cmp.Compare(inv.nodes[a].Name, inv.nodes[b].Name) }

// order lists the nodes by name. The caller holds mu.
func (inv *inventory) order() []slot {
	if inv.derived.order == nil {
		order := make([]slot, 0, inv.known)
		for at, n := range inv.nodes {
			if n != nil {
				order = append(order, slot(at))
			}
		}
		slices.SortFunc(order, inv.byName)
		inv.derived.order = order
	}
	return inv.derived.order
}

func remember[K comparable, V any](cache *map[K]*V, key K, compute func() *V) *V {
	if v := (*cache)[key]; v != nil {
		return v
	}
	if *cache == nil || len(*cache) >= maxDerived {
		*cache = map[K]*V{}
	}
	v := compute()
	(*cache)[key] = v
	return v
}

func (inv *inventory) suitability(s *Shape) *suitability {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return remember(&inv.derived.shapes, s.key, func() *suitability { return s.judge(inv.nodes, inv.order()) })
}

// domains partitions the nodes by the values of some labels.
type domains struct {
	of    []int32 // by slot; noDomain for a node without the last label
	ids   map[string]int32
	nodes [][]slot // by domain, each by name
	// labelled counts the nodes that are in a domain.
	labelled int
}

const noDomain = -1

// domains takes a path of labels, because racks in two zones may have one name.
func (inv *inventory) domains(path ...string) *domains {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return remember(&inv.derived.domains, strings.Join(path, "\x00"), func() *domains {
		d := &domains{of: slices.Repeat([]int32{noDomain}, len(inv.nodes)), ids: map[string]int32{}}
		for _, at := range inv.order() {
			set := inv.nodes[at].Labels
			value, ok := set[path[len(path)-1]]
			if !ok {
				continue
			}
			for _, wider := range path[:len(path)-1] {
				value += "\x00" + set[wider]
			}
			id, seen := d.ids[value]
			if !seen {
				id = int32(len(d.nodes))
				d.ids[value], d.nodes = id, append(d.nodes, nil)
			}
			d.of[at], d.nodes[id] = id, append(d.nodes[id], at)
			d.labelled++
		}
		return d
	})
}

// labelled lists the nodes that have one of the values of a label.
func (inv *inventory) labelled(key string, values ...string) (nodes []slot) {
	d := inv.domains(key)
	for _, value := range values {
		if id, ok := d.ids[value]; ok {
			nodes = append(nodes, d.nodes[id]...)
		}
	}
	return nodes
}

// reaching keeps the nodes from which a volume can be reached. A thousand
// members may each have a local volume, so the usual selector, one label with
// some values, is looked up and not matched against every node.
func (inv *inventory) reaching(volume *corev1.NodeSelector, nodes []slot) []slot {
	if terms := volume.NodeSelectorTerms; len(terms) == 1 && len(terms[0].MatchExpressions) > 0 {
		if e := terms[0].MatchExpressions[0]; e.Operator == corev1.NodeSelectorOpIn {
			if nodes = inv.intersect(nodes, inv.labelled(e.Key, e.Values...)); len(terms[0].MatchExpressions)+len(terms[0].MatchFields) == 1 {
				return nodes
			}
		}
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(volume)
	var object corev1.Node
	return slices.DeleteFunc(slices.Clone(nodes), func(at slot) bool {
		ok, _ := selector.Match(inv.nodes[at].describe(&object))
		return !ok
	})
}

// intersect keeps those of few that are in sorted, by name and once each. It reuses few.
func (inv *inventory) intersect(sorted, few []slot) []slot {
	few = slices.DeleteFunc(few, func(at slot) bool {
		_, found := slices.BinarySearchFunc(sorted, at, inv.byName)
		return !found
	})
	slices.SortFunc(few, inv.byName)
	return slices.Compact(few)
}

// named lists the nodes that exist among some names.
func (inv *inventory) named(names []string) []slot {
	nodes := make([]slot, 0, len(names))
	for _, name := range names {
		if at, ok := inv.find(name); ok {
			nodes = append(nodes, at)
		}
	}
	return nodes
}
