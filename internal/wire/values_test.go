package wire_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/wire"
)

// TestValuesNeverChangeOnceKnown takes each address away in turn. A container
// may start as soon as its keys exist, so an early value has to be the final one.
func TestValuesNeverChangeOnceKnown(t *testing.T) {
	for name, c := range contracts {
		w := c.wire(t)
		final, _, _ := w.Values()
		for rank, peer := range w.Peers {
			address, annotations := peer.Address, w.Annotations(rank)
			peer.Address = ""
			early, complete, err := w.Values()
			if err != nil || complete != (len(early) == len(final)) || rank == 0 && complete {
				t.Errorf("%s, without rank %d: %d of %d values, complete %t, error %v", name, rank, len(early), len(final), complete, err)
			}
			for key, value := range early {
				if value == "" || value != final[key] || !strings.HasPrefix(key, gang.ValuePrefix) {
					t.Errorf("%s, without rank %d: %s is %q, and later %q", name, rank, key, value, final[key])
				}
			}
			if w.Spec.Address == gang.PodIP && !maps.Equal(annotations, w.Annotations(rank)) {
				t.Errorf("%s: the annotations of rank %d need its pod IP", name, rank)
			}
			peer.Address = address
		}
	}
}

func TestTheHostfileDoesNotWaitForThePodThatMountsIt(t *testing.T) {
	w := scene{keys: "framework: mpi; roles: launcher=1,worker=2"}.wire(t)
	w.Peers[0].Address = ""
	early, _, _ := w.Values()
	for _, item := range w.pods[0].Spec.Volumes[0].ConfigMap.Items {
		if early[item.Key] == "" {
			t.Errorf("%s is missing", item.Path)
		}
	}
}

func TestAnElasticGangIsWiredWithRanksMissing(t *testing.T) {
	w := scene{keys: "size: 4; min-size: 2"}.wire(t)
	w.Peers[1], w.Peers[3] = nil, nil
	if got := w.start(t, 2)["PET_NNODES"]; got != "2:4" {
		t.Errorf("PET_NNODES is %s", got)
	}
}

func longName(rank int) string {
	return fmt.Sprintf("pretraining-worker-%d.muster-pretraining.research.svc.cluster.local", rank)
}

func TestAGangOf1024WritesUnder2KiBAPod(t *testing.T) {
	for _, framework := range append(wire.Frameworks(), "paddle; mode: direct", "pytorch; min-size: 2") {
		w := scene{keys: "size: 1024; address: dns; framework: " + framework, hostNetwork: true, address: longName}.wire(t)
		w.start(t, 1023)
		written := w.Annotations(1023)
		maps.Copy(written, w.pods[1023].Annotations)
		bytes := 0
		for key, value := range written {
			if strings.HasPrefix(key, gang.StatusPrefix) {
				bytes += len(key) + len(value)
			}
		}
		if bytes > 2048 {
			t.Errorf("%s: %d bytes of annotations", framework, bytes)
		}
	}
}

func TestListsThatAreTooLong(t *testing.T) {
	for keys, want := range map[string]string{
		"size: 2000; framework: tensorflow":           "TF_CONFIG takes 154902 bytes or more, and Linux limits a variable to 128 KiB",
		"size: 2000; framework: paddle; mode: direct": "PADDLE_TRAINER_ENDPOINTS takes",
		"size: 4000; framework: mpi":                  "over the limit of 512 KiB",
	} {
		w := scene{keys: keys + "; address: dns", address: longName}.wire(t)
		if values, _, err := w.Values(); values != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %d values and error %v, want %s", keys, len(values), err, want)
		}
	}
}

func TestTheLargestGangFitsItsRecord(t *testing.T) {
	w := scene{keys: "framework: mpi; roles: launcher=1,worker=8191", address: func(int) string { return "255.255.255.255" }}.wire(t)
	record := gang.Record{Gang: "g"}
	var err error
	if record.Values, _, err = w.Values(); err != nil {
		t.Fatal(err)
	}
	for rank := range w.Size {
		// Each rank has many ports of the user's, and a block that does not follow its neighbour's.
		a := place.Assignment{Rank: rank, Node: fmt.Sprintf("ip-10-100-%d.ap-southeast-2.compute.internal", rank)}
		for i := range int32(20) {
			a.Demand.Ports = append(a.Demand.Ports, place.HostPort{Protocol: "TCP", Port: 8000 + 2*i})
		}
		for i := range int32(50) {
			a.Demand.Ports = append(a.Demand.Ports, place.HostPort{Protocol: "TCP", Port: 20000 + int32(rank*37%200)*50 + i})
		}
		record.State.Assigned = append(record.State.Assigned, a)
	}
	data, err := record.Encode()
	bytes := 0
	for key, value := range data {
		bytes += len(key) + len(value)
	}
	if err != nil || bytes > 1<<20 {
		t.Errorf("%d bytes, error %v", bytes, err)
	}
}
