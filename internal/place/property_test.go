package place_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/place"
)

// TestMain seeds the property tests. -rapid.seed and -rapid.checks override it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// world is a random case in plain numbers, so that it can be judged without the package under test.
type world struct {
	Hosts             []host
	Pods              []pod
	OneZone, Nearby   bool
	Apart             bool
	Skew, Min, Avoids int
}

type host struct {
	GPUs, CPUs, Slots, Zone int
	Port                    int32
}

type pod struct {
	GPUs, CPUs int
	Port       int32
	// Zone, Pin and Old count from 1, with 0 for none.
	Zone, Pin, Old int
}

func drawWorld(t *rapid.T, hosts, pods int) (w world) {
	number := func(low, high int) int { return rapid.IntRange(low, high).Draw(t, "") }
	rarely := func(high int) int { return max(number(-3*high, high), 0) * number(0, 1) }
	for range number(1, hosts) {
		w.Hosts = append(w.Hosts, host{GPUs: 8 - number(0, 8), CPUs: 8 - number(0, 6), Slots: 6 - number(0, 5), Zone: number(1, 2), Port: int32(rarely(3))})
	}
	kinds := make([]pod, number(1, 3))
	for i := range kinds {
		kinds[i] = pod{GPUs: number(0, 5), CPUs: number(0, 4), Zone: rarely(2)}
	}
	for range number(1, pods) {
		p := kinds[number(0, len(kinds)-1)]
		p.Port, p.Pin, p.Old = int32(rarely(3)), rarely(len(w.Hosts))*number(0, 1), rarely(len(w.Hosts))
		w.Pods = append(w.Pods, p)
	}
	w.OneZone, w.Nearby, w.Apart, w.Avoids = rarely(1) > 0, number(0, 1) > 0, rarely(1) > 0, rarely(len(w.Hosts))
	return w
}

func (w world) build() (*place.Cluster, place.Request) {
	var nodes []node
	for i, h := range w.Hosts {
		n := node{name: fmt.Sprint(i + 1), labels: fmt.Sprint("zone=", h.Zone, " rack=", i/2), has: fmt.Sprint("pods=", h.Slots+1), used: fmt.Sprint("gpu=", 8-h.GPUs, " cpu=", 64-h.CPUs)}
		if h.Port > 0 {
			n.ports = []int32{h.Port}
		}
		nodes = append(nodes, n)
	}
	r := place.Request{Min: w.Min, Avoid: []string{fmt.Sprint(w.Avoids)}}
	if w.OneZone {
		r.Topology = "zone"
	}
	if w.Nearby {
		r.PreferTopology = []string{"zone", "rack"}
	}
	for _, p := range w.Pods {
		edits := []edit{port(p.Port)}
		if p.Zone > 0 {
			edits = append(edits, selects(fmt.Sprint("zone=", p.Zone)))
		}
		if w.Apart {
			edits = append(edits, avoids(corev1.LabelHostname, "train"))
		}
		if w.Skew > 0 {
			edits = append(edits, spreads("zone", int32(w.Skew)))
		}
		m := member(fmt.Sprint("gpu=", p.GPUs, " cpu=", p.CPUs), edits...)
		if m.Prefer = fmt.Sprint(p.Old); p.Pin > 0 {
			m.Host = fmt.Sprint("host-", p.Pin)
		}
		r.Members = append(r.Members, m)
	}
	return clusterOf(nodes...), r
}

// allows judges the hosts of the first pods, which count from 1.
func (w world) allows(hosts []int) bool {
	left := slices.Clone(w.Hosts)
	zones := map[int]int{}
	for i, at := range hosts {
		if at == 0 {
			continue
		}
		h, p := &left[at-1], w.Pods[i]
		h.GPUs, h.CPUs, h.Slots = h.GPUs-p.GPUs, h.CPUs-p.CPUs, h.Slots-1
		zones[h.Zone]++
		if min(h.GPUs, h.CPUs, h.Slots) < 0 || p.Zone > 0 && p.Zone != h.Zone || p.Pin > 0 && p.Pin != at || p.Port > 0 && p.Port == h.Port {
			return false
		}
		for j, other := range hosts[:i] {
			if other == at && (w.Apart || p.Port > 0 && p.Port == w.Pods[j].Port) {
				return false
			}
		}
	}
	twoZones := slices.ContainsFunc(w.Hosts, func(h host) bool { return h.Zone != w.Hosts[0].Zone })
	if w.Skew > 0 && twoZones && len(hosts) == len(w.Pods) && max(zones[1]-zones[2], zones[2]-zones[1]) > w.Skew {
		return false
	}
	return !w.OneZone || len(zones) <= 1
}

func (w world) solvable(hosts []int) bool {
	if !w.allows(hosts) {
		return false
	}
	for at := 1; at <= len(w.Hosts) && len(hosts) < len(w.Pods); at++ {
		if w.solvable(append(hosts, at)) {
			return true
		}
	}
	return len(hosts) == len(w.Pods)
}

// check plans, and fails on a placement that breaks a rule.
func (w world) check(t *rapid.T) (placed int, short *place.Shortfall) {
	c, r := w.build()
	placement, short := c.Plan(r)
	if c.Fits(r) != (short == nil) {
		t.Fatalf("Fits disagrees with %s for %+v", outcome(placement, short), w)
	}
	if short != nil {
		if short.Fit >= short.Of || len(short.Causes) == 0 && short.Short.Equal(place.Resources{}) {
			t.Fatalf("%q explains nothing for %+v", short, w)
		}
		return 0, short
	}
	hosts := make([]int, len(placement))
	for i, name := range placement {
		if _, err := fmt.Sscan(name, &hosts[i]); err == nil {
			placed++
		}
	}
	if !w.allows(hosts) || hosts[0] == 0 || placed < w.Min || w.Min == 0 && placed < len(w.Pods) {
		t.Fatalf("%v breaks a rule of %+v", hosts, w)
	}
	return placed, nil
}

func TestPlanNeverOvercommitsOrBreaksARule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 16, 24)
		w.Min = rapid.IntRange(0, len(w.Pods)).Draw(t, "min")
		w.check(t)
	})
}

func TestPlanFindsWhatExhaustiveSearchFinds(t *testing.T) {
	found := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 4, 6)
		_, short := w.check(t)
		if found[short == nil]++; short != nil && w.solvable(nil) {
			t.Fatalf("%q, but %+v has a placement", short, w)
		}
	})
	if min(found[true], found[false]) < (found[true]+found[false])/5 {
		t.Errorf("the cases are one-sided: %v", found)
	}
}

func TestSpreadOfLikeMembersIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, 4, 6)
		w.Skew = rapid.IntRange(1, 2).Draw(t, "skew")
		w.Pods = slices.Repeat([]pod{{GPUs: w.Pods[0].GPUs, CPUs: w.Pods[0].CPUs}}, len(w.Pods))
		if _, short := w.check(t); short != nil && w.solvable(nil) {
			t.Fatalf("%q, but %+v has a placement", short, w)
		}
	})
}

func TestPreferenceUsesTheFewestRacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		free := rapid.SliceOfN(rapid.IntRange(1, 5), 1, 6).Draw(t, "free nodes by rack")
		layout, total := map[string][]int{}, 0
		for i, n := range free {
			layout[fmt.Sprintf("z/%c", 'a'+i)], total = slices.Repeat([]int{8}, n), total+n
		}
		size := rapid.IntRange(1, total).Draw(t, "size")
		p, _ := clusterOf(racks(layout)...).Plan(place.Request{Members: times(size, member("gpu=8")), PreferTopology: []string{"rack"}})
		slices.Sort(free)
		fewest := 0
		for left := size; left > 0; fewest++ {
			left -= free[len(free)-1-fewest]
		}
		// Counting runs of ranks also shows that each rack's ranks are consecutive.
		if runs := slices.CompactFunc(slices.Clone(p), func(a, b string) bool { return a[0] == b[0] }); len(runs) != fewest {
			t.Fatalf("%v is in %d runs, want %d", p, len(runs), fewest)
		}
	})
}
