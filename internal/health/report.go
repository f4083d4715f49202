package health

import (
	"encoding/json"

	"github.com/muster/muster/internal/versioned"
)

// The leader writes a Report to this key of this ConfigMap, in Muster's namespace.
const (
	ConfigMap = "muster-nodes"
	Key       = "nodes.json"
)

const reportVersion = 1

// Report is what only the leader knows of nodes.
type Report struct {
	Version int `json:"version"`
	// Nodes has only those of which there is something to say.
	Nodes map[string]Status `json:"nodes,omitempty"`
	Blame Blame             `json:"blame,omitempty"`
}

// Status is one node's.
type Status struct {
	// Health is the name of an Action, and Signal what led to it.
	Health string  `json:"health,omitempty"`
	Signal string  `json:"signal,omitempty"`
	Blame  float64 `json:"blame,omitempty"`
	// Reserved counts the GPUs that a head of the queue is waiting for, whether or not they are free yet.
	Reserved int64 `json:"reserved,omitempty"`
}

// TakesGangs is false for a node on which Muster places nothing.
func (s Status) TakesGangs() bool {
	return s.Health != PlaceNothing.String() && s.Health != Leave.String()
}

// Encode gives the text of Key.
func (r Report) Encode() string {
	r.Version = reportVersion
	text, _ := json.Marshal(r) // It is plain data.
	return string(text)
}

// Decode gives an empty Report for an empty text, and with any error.
func Decode(text string) (Report, error) {
	return versioned.Decode[Report](ConfigMap, text, reportVersion)
}
