package wire_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/wire"
)

func TestPortRangeFlag(t *testing.T) {
	for text, want := range map[string]string{"1-65535": "1-65535", "30 - 30": "30-30", "30": "", "0-9": "", "9-8": "", "1-65536": "", "-1-2": "", "": ""} {
		r := wire.DefaultPortRange()
		if err := r.Set(text); (err == nil) != (want != "") || err == nil && r.String() != want || err != nil && r != wire.DefaultPortRange() {
			t.Errorf("%q gives %s and error %v, want %q", text, r, err, want)
		}
	}
}

func TestSiblingsNeverShareAPort(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 300 {
		r := wire.PortRange{First: 20000, Last: 20200 + random.Int32N(200)}
		size, key := 1+random.IntN(20), gang.Key{Namespace: "n", Name: fmt.Sprint(round)}
		own := []int32{80, 19999, r.First + random.Int32N(200), r.First + random.Int32N(200), r.Last + 1}
		used := map[int32]bool{}
		for position := range int(r.Last-r.First+1)/size - 2 {
			ports, err := r.Block(key, size, uint64(position), own)
			if err != nil || !r.Holds(ports, size, own) {
				t.Fatalf("in %s beside %v, position %d got %v and error %v", r, own, position, ports, err)
			}
			for _, port := range ports {
				if used[port] {
					t.Fatalf("in %s, port %d is given twice", r, port)
				}
				used[port] = true
			}
		}
	}
}

func TestGangsStartAtDifferentBlocks(t *testing.T) {
	starts := map[int32]bool{}
	for i := range 100 {
		ports, err := wire.DefaultPortRange().Block(gang.Key{Namespace: "n", Name: fmt.Sprint("job-", i)}, 1, 0, nil)
		if err != nil {
			t.Fatal(err)
		}
		// Eight members fit a node, so gangs whose starts are nearer than that would clash.
		starts[ports[0]/8] = true
	}
	if len(starts) < 90 {
		t.Errorf("100 gangs with similar names have %d places", len(starts))
	}
}

func TestABlockLargerThanTheRange(t *testing.T) {
	_, err := wire.PortRange{First: 100, Last: 109}.Block(gang.Key{}, 20, 0, []int32{105})
	if !strings.Contains(fmt.Sprint(err), "host-ports: the range 100-109 has no free block of 20 ports") {
		t.Errorf("got %v", err)
	}
}
