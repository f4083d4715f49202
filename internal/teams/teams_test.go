package teams_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/teams"
	"github.com/muster/muster/internal/versioned"
)

const example = `
pools:
- {name: h100, nodeSelector: {nvidia.com/gpu.product: H100, example.com/fast: true}}
teams:
- {name: vision, namespaces: [vision, vision-dev], weight: 2, guarantee: {h100: 32}, cap: {h100: 64, memory: 1Ti}}
- {name: speech, namespaces: [2024], guarantee: {nvidia.com/gpu: "16"}}
minRuntime: 10m
usageHalfLife: 3d
`

func parse(t *testing.T, text string) *teams.Config {
	t.Helper()
	c, err := teams.Parse(text, gang.DefaultGPUs())
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestParse(t *testing.T) {
	for _, text := range []string{example, "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"), "---" + example} {
		c := parse(t, text)
		vision := c.Of("vision-dev")
		got := fmt.Sprint(vision.Weight, "; ", vision.Guarantee.Amounts, "; ", vision.Cap.Amounts, "; ", c.MinRuntime, c.ReclaimGrace, c.UsageHalfLife, []string{c.NameOf("2024"), c.NameOf("other"), c.NameOf("speech")})
		if want := "2; 32 h100; 64 h100, 1Ti memory; 10m0s 2m0s 72h0m0s [speech other namespace/speech]"; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if parse(t, "# nothing yet\n").Guarantees() {
		t.Error("an empty file has guarantees")
	}
}

func TestNamesAndLabelsStayAsTheyWereWritten(t *testing.T) {
	c := parse(t, `pools: [{name: new, nodeSelector: {cuda: 12.0}}]
teams:
- {name: no, namespaces: [007], weight: &two 2.0, cap: {new: *two}}
- {name: 1e3, namespaces: [y], weight: *two, cap: {new: *two}}`)
	if got, want := fmt.Sprint([]any{c.Pools[0].Selector, c.NameOf("007"), c.NameOf("y"), c.Of("y").Weight, c.Of("y").Cap.Amounts}), "[cuda=12.0 no 1e3 2 2 new]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func team(fields string) string { return "teams: [{name: a, namespaces: [a], " + fields + "}]" }

var mistakes = map[string]string{
	"teams: {":                                  "line 1",
	"teams: []\nteams: []":                      "already set",
	"- name: a":                                 "expected a mapping",
	"minruntime: 1m":                            "minruntime: no such field: expected pools, teams, minRuntime",
	"minRuntime: 10":                            `minRuntime: "10" is not a duration`,
	"usageHalfLife: 0s":                         "usageHalfLife: ",
	"teams: [{namespaces: [a]}]":                "teams[0].name: required",
	"teams: [{name: a}]":                        "teams[0].namespaces: required",
	"teams: [{name: a, namespaces: a}]":         "teams[0].namespaces: expected a list",
	`teams: [{name: "\e[2J", namespaces: [a]}]`: "teams[0].name: ",
	team("weight: 0.5"):                         `teams[0].weight: "0.5" is not a whole number`,
	team("guarantees: {}"):                      "teams[0].guarantees: no such field",
	team("guarantee: 8"):                        "teams[0].guarantee: expected a mapping",
	team("guarantee: {h100: 8}"):                "teams[0].guarantee.h100: neither a pool",
	team("guarantee: {cpu: 8}"):                 "teams[0].guarantee.cpu: neither a pool",
	team("cap: {gpu: 8}"):                       "teams[0].cap.gpu: neither a pool",
	team("cap: {nvidia.com/gpu: -1}"):           "not an amount of 0 or more",
	team("cap: {nvidia.com/gpu: 1.5}"):          "not a whole number of GPUs",
	team("guarantee: {nvidia.com/gpu: 9}, cap: {nvidia.com/gpu: 8}"):  "9 nvidia.com/gpu is above the team's cap of 8",
	"teams: [{name: a, namespaces: [x]}, {name: b, namespaces: [x]}]": `teams[1].namespaces[0]: "x" is in team "a" already`,
	"teams: [{name: a, namespaces: [x]}, {name: a, namespaces: [z]}]": "teams[1].name: there are two teams",
	"pools: [{name: a}]":                         "pools[0].nodeSelector: required",
	"pools: [{name: cpu, nodeSelector: {a: b}}]": "pools[0].name: ",
	"pools: [{name: a, nodeSelector: {a: b c}}]": "pools[0].nodeSelector.a: not a label",
}

func TestParseNamesTheField(t *testing.T) {
	for text, want := range mistakes {
		if _, err := teams.Parse(text, gang.DefaultGPUs()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	if _, err := teams.FromConfigMap(map[string]string{"teams.yml": example}, nil); err == nil || !strings.Contains(err.Error(), "the key must be teams.yaml") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(example)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := teams.Parse(text, gang.DefaultGPUs())
		if err != nil && strings.ContainsFunc(err.Error(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Fatalf("control characters in %q", err)
		}
	})
}

func TestShortfalls(t *testing.T) {
	c, cluster := parse(t, example), place.NewCluster(gang.DefaultGPUs())
	for i, want := range [][]string{
		{"the guarantees of h100 add up to 32, but the cluster has 20"},
		{"all guarantees add up to 48 GPUs, but the cluster has 40"},
		nil,
	} {
		labels := map[string]string{"nvidia.com/gpu.product": "H100", "example.com/fast": "true"}
		cluster.SetNode(&place.Node{Name: fmt.Sprint(i), Labels: labels, Allocatable: place.Amount("nvidia.com/gpu", 20)})
		if diff := cmp.Diff(want, c.Shortfalls(cluster, gang.DefaultGPUs())); diff != "" {
			t.Error(diff)
		}
	}
}

func TestUsageHalvesAndIsBounded(t *testing.T) {
	const halfLife = 1000 * time.Hour
	now, u := time.Unix(1, 0), teams.Usage{}
	u.Advance(now, nil, halfLife)
	u.Advance(now.Add(time.Hour), map[string]int64{"a": 8}, halfLife)
	u.Advance(now.Add(time.Hour+halfLife), nil, halfLife)
	if math.Abs(u.Hours["a"]-4) > 0.01 {
		t.Errorf("8 GPU-hours have become %v", u.Hours)
	}
	many := map[string]int64{}
	for i := range 5000 {
		many[fmt.Sprint(i)] = int64(i)
	}
	if u.Advance(u.At.Add(time.Hour), many, halfLife); len(u.Hours) != 2000 || u.Hours["4999"] == 0 {
		t.Errorf("%d teams are remembered", len(u.Hours))
	}
}

func TestALaterReportIsRecognised(t *testing.T) {
	if _, err := teams.DecodeReport(`{"version": 2, "teams": {}}`); !errors.Is(err, versioned.ErrNewer) {
		t.Errorf("got %v", err)
	}
}
