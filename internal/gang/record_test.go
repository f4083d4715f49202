package gang_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

// formatOne is a record as format 1 stores it. Every later release has to open it whole: add to it, never change it.
var formatOne = map[string]string{
	"version": "1", "gang": "llama", "phase": "Running", "reason": "Replacing", "message": "waiting", "size": "2",
	"attempt": "1", "restarts": "1", "position": "3", "next-start": "2026-01-02T03:04:05Z", "progress": "step 7",
	"demand":   `{"nvidia.com/gpu":"8"}`,
	"failure":  `{"reason":"MemberFailed","message":"exited","attempt":1,"rank":1,"pod":"p","uid":"u","node":"b","container":"c","exitCode":3,"spent":true}`,
	"env.size": "2",
	"state": `{"run":"r","owners":[{"apiVersion":"apps/v1","kind":"StatefulSet","name":"llama","uid":"o","revision":"v2"}],` +
		`"created":"2026-01-02T03:04:05Z","since":"2026-01-02T03:04:05Z","started":"2026-01-02T03:04:05Z","retryAt":"2026-01-02T03:04:05Z",` +
		`"emptied":"2026-01-02T03:04:05Z","wired":"2026-01-02T03:04:05Z","mark":"m","moved":"2026-01-02T03:04:05Z",` +
		`"policy":{"onFailure":"replace","maxRestarts":3,"maxRuntime":60000000000,"ttl":1000000000,"priority":5},` +
		`"seats":{"nodes":["a","b"],"shapes":[{"from":0,"requests":{"nvidia.com/gpu":"8"}}]},"done":[0],` +
		`"vacancies":[{"rank":1,"since":"2026-01-02T03:04:05Z","lost":"u","fenced":true}],"streak":2,"suspects":["b"],"yieldsTo":"other","services":["svc"]}`,
}

func TestRecordFormatOne(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	gpus := corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")}
	demand := place.Demand{Resources: place.ResourcesOf(gpus)}
	want := &gang.Record{
		Gang: "llama", Phase: gang.Running, Reason: gang.ReasonReplacing, Message: "waiting", Size: 2, Attempt: 1, Restarts: 1,
		Demand: gpus, Position: 3, NextStart: at, Progress: "step 7", Values: gang.Values{"env.size": "2"},
		Failure: &gang.Failure{Reason: gang.ReasonMemberFailed, Message: "exited", Attempt: 1, Rank: 1, Pod: "p", UID: "u", Node: "b", Container: "c", ExitCode: 3, Spent: true},
		State: gang.State{
			Run: "r", Owners: []gang.OwnerRef{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "llama", UID: "o", Revision: "v2"}},
			Created: at, Since: at, Started: at, RetryAt: at, Emptied: at, Wired: at, Mark: "m", Moved: at,
			Policy:   gang.Policy{OnFailure: gang.Replace, MaxRestarts: ptr.To(3), MaxRuntime: time.Minute, TTL: ptr.To(time.Second), Priority: 5},
			Assigned: gang.Assignments{{Rank: 0, Node: "a", Demand: demand}, {Rank: 1, Node: "b", Demand: demand}}, Done: []int{0},
			Vacancies: []gang.Vacancy{{Rank: 1, Since: at, Lost: "u", Fenced: true}},
			Streak:    2, Suspects: []string{"b"}, YieldsTo: "other", Services: []string{"svc"},
		},
	}
	data, err := want.Encode()
	if diff := cmp.Diff(formatOne, data); err != nil || diff != "" {
		t.Errorf("Encode: error %v, -want +got:\n%s", err, diff)
	}
	want.History = gang.History{{Attempt: 1, Reason: gang.ReasonMemberFailed, Message: "exited", Culprit: true, Rank: 1, Pod: "p", UID: "u", Container: "c"}}
	got, err := gang.DecodeRecord(formatOne)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("DecodeRecord: error %v, -want +got:\n%s", err, diff)
	}
}

func TestRanksAreStoredAsRanges(t *testing.T) {
	for text, want := range map[string]gang.Ranks{"": nil, "0": {0}, "0-2,5,7-8": {0, 1, 2, 5, 7, 8}} {
		if got, err := gang.ParseRanks(text); err != nil || !cmp.Equal(got, want) || got.String() != text {
			t.Errorf("%q is read as %v, with error %v", text, []int(got), err)
		}
	}
	for _, text := range []string{"0-999999999", "3,2", "1-", "a"} {
		if _, err := gang.ParseRanks(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestTheHistoryKeepsTheFirstAndTheLatest(t *testing.T) {
	var history gang.History
	for attempt := range 20 {
		history = history.With(gang.Ending{Attempt: attempt, UID: types.UID(fmt.Sprint(attempt))})
	}
	var attempts, kept gang.Ranks
	for _, e := range history {
		if attempts = append(attempts, e.Attempt); history.Keeps(e.UID) {
			kept = append(kept, e.Attempt)
		}
	}
	if attempts.String() != "0,13-19" || kept.String() != "0,18-19" {
		t.Errorf("it has the attempts %s, and keeps the pods of %s", attempts, kept)
	}
}

func TestAssignmentsAreStoredWhole(t *testing.T) {
	demand := func(gpus string, ports ...int32) place.Demand {
		d := place.Demand{Resources: place.ResourcesOf(corev1.ResourceList{"nvidia.com/gpu": resource.MustParse(gpus)})}
		for _, port := range ports {
			d.Ports = append(d.Ports, place.HostPort{Protocol: corev1.ProtocolTCP, Port: port})
		}
		return d
	}
	udp := demand("8", 53, 54)
	udp.Ports[1].IP, udp.Ports[1].Protocol = "10.0.0.1", corev1.ProtocolUDP
	for name, c := range map[string]struct {
		stored string
		want   gang.Assignments
	}{
		"with gaps, as the first release wrote them": {
			`{"nodes":["a","","c","d",""],"shapes":[{"from":0,"requests":{"nvidia.com/gpu":"1"}},{"from":1,"requests":{"nvidia.com/gpu":"8"}}]}`,
			gang.Assignments{{Rank: 0, Node: "a", Demand: demand("1")}, {Rank: 2, Node: "c", Demand: demand("8")}, {Rank: 3, Node: "d", Demand: demand("8")}},
		},
		"with host ports": {
			`{"nodes":["a","","c","d"],"shapes":[{"from":0,"requests":{"nvidia.com/gpu":"8"},"ports":[{"protocol":"TCP","count":1,"first":[80]},{"protocol":"TCP","count":2,"first":[20004,20000]}]},` +
				`{"from":3,"requests":{"nvidia.com/gpu":"8"},"ports":[{"protocol":"TCP","count":1,"first":[53]},{"ip":"10.0.0.1","protocol":"UDP","count":1,"first":[54]}]}]}`,
			gang.Assignments{{Rank: 0, Node: "a", Demand: demand("8", 80, 20004, 20005)}, {Rank: 2, Node: "c", Demand: demand("8", 80, 20000, 20001)}, {Rank: 3, Node: "d", Demand: udp}},
		},
	} {
		written, err := json.Marshal(c.want)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{c.stored, string(written)} {
			var got gang.Assignments
			err := json.Unmarshal([]byte(text), &got)
			if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
				t.Errorf("%s: %s gives error %v, -want +got:\n%s", name, text, err, diff)
			}
		}
	}
	if err := json.Unmarshal([]byte(`{"nodes":["a"],"shapes":[{"ports":[{"count":1}]}]}`), new(gang.Assignments)); err == nil {
		t.Error("a range of ports with no first port was read")
	}
}

func TestDamagedRecordNamesItsKey(t *testing.T) {
	for key, value := range map[string]string{"version": "x", "phase": "Done", "size": "two", "state": "{", "next-start": "soon"} {
		data := map[string]string{"version": "1", "phase": "Queued"}
		data[key] = value
		if _, err := gang.DecodeRecord(data); err == nil || !strings.Contains(err.Error(), "key "+key) || errors.Is(err, gang.ErrNewerRecord) {
			t.Errorf("%s=%q: got %v", key, value, err)
		}
	}
	if _, err := gang.DecodeRecord(map[string]string{"version": "2"}); !errors.Is(err, gang.ErrNewerRecord) {
		t.Errorf("format 2: got %v", err)
	}
}

func TestObjectNames(t *testing.T) {
	if got := gang.RecordName("llama.v2"); got != "muster-llama.v2" {
		t.Errorf("a valid name became %q", got)
	}
	seen := map[string]bool{}
	for _, name := range []string{"a_b", "a-b", "A-b", "a.b", strings.Repeat("x", 63), strings.Repeat("x", 250), strings.Repeat("x", 251)} {
		record, service := gang.RecordName(name), gang.ServiceName(name)
		if len(validation.IsDNS1123Subdomain(record))+len(validation.IsDNS1035Label(service)) > 0 || seen["r"+record] || seen["s"+service] {
			t.Errorf("%q gives %q and %q, which is invalid or taken", name, record, service)
		}
		seen["r"+record], seen["s"+service] = true, true
	}
}

func TestPlainText(t *testing.T) {
	for text, want := range map[string]string{
		"a\r\n\tb":            "a b",
		"\x1b[2Jgone\u202e":   "[2Jgone",
		"bad \xff byte":       "bad ? byte",
		"übermäßig lang, weh": "übermäßig l…",
	} {
		if got := gang.PlainText(text, 12); got != want {
			t.Errorf("PlainText(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestAnEvictedPodIsNoCulprit(t *testing.T) {
	for reason, want := range map[gang.Reason]int{gang.ReasonMemberFailed: 1, gang.ReasonMemberEvicted: 0} {
		data, err := (&gang.Record{Gang: "g", Phase: gang.Running, Failure: &gang.Failure{Reason: reason, Pod: "p"}}).Encode()
		if err != nil {
			t.Fatal(err)
		}
		if rec, err := gang.DecodeRecord(data); err != nil || len(rec.History) != want {
			t.Errorf("%s: got %+v and %v, want %d endings", reason, rec, err, want)
		}
	}
}
