package gang

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/place"
)

// Assignments is the room of a gang: the ranks that have a node, in order, with Pod empty.
// It is shared between versions of a record, and so never changed in place.
type Assignments []place.Assignment

// Node is the node of a rank, or empty.
func (as Assignments) Node(rank int) string {
	if i, found := slices.BinarySearchFunc(as, place.Assignment{Rank: rank}, place.ByRank); found {
		return as[i].Node
	}
	return ""
}

// Nodes has the node of each assignment.
func (as Assignments) Nodes() []string {
	nodes := make([]string, len(as))
	for i, a := range as {
		nodes[i] = a.Node
	}
	return nodes
}

// storedAssignments has a demand once for each stretch of like ranks, so that the largest gang fits in a ConfigMap.
type storedAssignments struct {
	// Nodes is indexed by rank, and empty for a rank that has none.
	Nodes  []string      `json:"nodes,omitempty"`
	Shapes []storedShape `json:"shapes,omitempty"`
}

// storedShape is the demand of the ranks from From up to the next shape.
type storedShape struct {
	From     int                 `json:"from"`
	Requests corev1.ResourceList `json:"requests"`
	Ports    []portRange         `json:"ports,omitempty"`
}

// portRange is Count consecutive host ports.
type portRange struct {
	IP       string          `json:"ip,omitempty"`
	Protocol corev1.Protocol `json:"protocol"`
	Count    uint16          `json:"count"`
	// First has the first port of each of the shape's ranks that has a node. Its last entry also stands for all later ranks.
	First []int32 `json:"first"`
}

func rangesOf(ports []place.HostPort) []portRange {
	var ranges []portRange
	for i, p := range ports {
		if i > 0 && ports[i-1] == (place.HostPort{IP: p.IP, Protocol: p.Protocol, Port: p.Port - 1}) {
			ranges[len(ranges)-1].Count++
		} else {
			ranges = append(ranges, portRange{p.IP, p.Protocol, 1, []int32{p.Port}})
		}
	}
	return ranges
}

// MarshalJSON gives the stored form.
func (as Assignments) MarshalJSON() ([]byte, error) {
	var stored storedAssignments
	var shape *storedShape
	alike := func(a, b portRange) bool { return a.IP == b.IP && a.Protocol == b.Protocol && a.Count == b.Count }
	for i, a := range as {
		stored.Nodes = append(append(stored.Nodes, make([]string, a.Rank-len(stored.Nodes))...), a.Node)
		ports := rangesOf(a.Demand.Ports)
		if i == 0 || !a.Demand.Resources.Equal(as[i-1].Demand.Resources) || !slices.EqualFunc(ports, shape.Ports, alike) {
			stored.Shapes = append(stored.Shapes, storedShape{a.Rank, a.Demand.Resources.List(), ports})
			shape = &stored.Shapes[len(stored.Shapes)-1]
			continue
		}
		for j, r := range ports {
			shape.Ports[j].First = append(shape.Ports[j].First, r.First...)
		}
	}
	for _, shape := range stored.Shapes {
		for j := range shape.Ports {
			for r := &shape.Ports[j]; len(r.First) > 1 && r.First[len(r.First)-1] == r.First[len(r.First)-2]; {
				r.First = r.First[:len(r.First)-1]
			}
		}
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads the stored form.
func (as *Assignments) UnmarshalJSON(text []byte) error {
	var stored storedAssignments
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	*as = nil
	var resources place.Resources
	ports := func(int) []place.HostPort { return nil }
	first := 0
	for rank, node := range stored.Nodes {
		for ; len(stored.Shapes) > 0 && stored.Shapes[0].From <= rank; stored.Shapes = stored.Shapes[1:] {
			shape := stored.Shapes[0]
			if err := shape.checkPorts(); err != nil {
				return err
			}
			resources, ports, first = place.ResourcesOf(shape.Requests), shape.portLists(), len(*as)
		}
		if node != "" {
			*as = append(*as, place.Assignment{Rank: rank, Node: node, Demand: place.Demand{Resources: resources, Ports: ports(len(*as) - first)}})
		}
	}
	return nil
}

func (s storedShape) checkPorts() error {
	total := 0
	for _, r := range s.Ports {
		if total += int(r.Count); len(r.First) == 0 || total > math.MaxUint16 {
			return fmt.Errorf("the host ports from rank %d have no first port, or are too many", s.From)
		}
	}
	return nil
}

// portLists gives the ports of a shape's nth rank. Ranks that have the same share one list.
func (s storedShape) portLists() func(n int) []place.HostPort {
	lists := map[string][]place.HostPort{}
	return func(n int) []place.HostPort {
		if len(s.Ports) == 0 {
			return nil
		}
		firsts := make([]int32, len(s.Ports))
		for i, r := range s.Ports {
			firsts[i] = r.First[min(n, len(r.First)-1)]
		}
		key := fmt.Sprint(firsts)
		if lists[key] == nil {
			for i, r := range s.Ports {
				for offset := range int32(r.Count) {
					lists[key] = append(lists[key], place.HostPort{IP: r.IP, Protocol: r.Protocol, Port: firsts[i] + offset})
				}
			}
		}
		return slices.Clip(lists[key])
	}
}
