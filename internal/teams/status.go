package teams

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/versioned"
)

// The leader writes a Report to this key of this ConfigMap, in Muster's namespace.
const (
	ReportConfigMap = "muster-usage"
	ReportKey       = "usage.json"
)

const reportVersion = 1

// Report is what muster teams shows, and what a new leader takes over.
type Report struct {
	Version int      `json:"version"`
	Teams   []Status `json:"teams"`
	Usage   Usage    `json:"usage"`
	// Warnings include why the teams' ConfigMap is not in force, if it is not.
	Warnings []string `json:"warnings,omitempty"`
	// InForce is the last text of the teams that had no mistake.
	InForce string `json:"inForce,omitempty"`
}

// Encode gives the text of ReportKey.
func (r Report) Encode() string {
	r.Version = reportVersion
	text, _ := json.Marshal(r) // It is plain data.
	return string(text)
}

// DecodeReport reads that text.
func DecodeReport(text string) (Report, error) {
	return versioned.Decode[Report](ReportConfigMap, text, reportVersion)
}

// Status is one team at one moment.
type Status struct {
	Name   string `json:"name"`
	Weight int    `json:"weight"`
	// Kinds are ordered by name.
	Kinds        []KindStatus `json:"kinds,omitempty"`
	WaitingGangs int          `json:"waitingGangs,omitempty"`
	WaitingGPUs  int64        `json:"waitingGpus,omitempty"`
}

// KindStatus is a team's GPUs of one kind.
type KindStatus struct {
	Kind      Kind  `json:"kind"`
	Guarantee int64 `json:"guarantee"`
	// Cap is nil for none.
	Cap *int64 `json:"cap,omitempty"`
	// Used includes Borrowed.
	Used     int64 `json:"used"`
	Borrowed int64 `json:"borrowed"`
}

// StatusOf is that of a team which holds nothing.
func StatusOf(t *Team, gpus []corev1.ResourceName, c *Config) Status {
	s := Status{Name: t.Name, Weight: t.Weight}
	for _, kind := range t.Guarantee.Kinds {
		s.kind(kind).Guarantee = t.Guarantee.Amounts.Get(kind)
	}
	for _, kind := range t.Cap.Kinds {
		if c.Pool(kind) != nil || slices.Contains(gpus, kind) {
			s.kind(kind).Cap = new(t.Cap.Amounts.Get(kind))
		}
	}
	return s
}

// Hold sets what the team holds, and the part of that which is guaranteed.
func (s *Status) Hold(used, guaranteed place.Resources) {
	for kind, gpus := range used.All() {
		k := s.kind(kind)
		k.Used, k.Borrowed = gpus, gpus-guaranteed.Get(kind)
	}
}

func (s *Status) kind(kind Kind) *KindStatus {
	i, found := slices.BinarySearchFunc(s.Kinds, kind, func(k KindStatus, kind Kind) int { return cmp.Compare(k.Kind, kind) })
	if !found {
		s.Kinds = slices.Insert(s.Kinds, i, KindStatus{Kind: kind})
	}
	return &s.Kinds[i]
}

// Sorted orders teams by name, and keeps a report within the size of a ConfigMap.
func Sorted(byName map[string]*Status) (all []Status) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, *byName[name])
	}
	return all[:min(len(all), maxAccounts)]
}
