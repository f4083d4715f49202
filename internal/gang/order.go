package gang

import (
	"encoding/json"
	"time"

	"github.com/muster/muster/internal/versioned"
)

// Front is how many of the first gangs in the queue have their position in their record. Each start moves all of them.
const Front = 50

// The leader writes the Order to this key of this ConfigMap, in Muster's namespace.
const (
	OrderConfigMap = "muster-queue"
	OrderKey       = "queue.json"
)

// MaxOrder is how many gangs an Order lists at most, so that it fits its ConfigMap.
const MaxOrder = 10_000

const orderVersion = 1

// Order is a queue that is longer than Front. Every user may read it, so it names no gang and no namespace.
type Order struct {
	Version int    `json:"version"`
	Waiting []Turn `json:"waiting,omitempty"`
}

// Turn is one gang in the queue. Its fields are those of the record: State.Run, NextStart and State.Guessed.
type Turn struct {
	Run     string    `json:"run"`
	Start   time.Time `json:"start,omitzero"`
	Guessed bool      `json:"guessed,omitempty"`
}

// Encode gives the text of OrderKey.
func (o Order) Encode() string {
	o.Version = orderVersion
	text, _ := json.Marshal(o) // It is plain data.
	return string(text)
}

// DecodeOrder reads that text.
func DecodeOrder(text string) (Order, error) {
	return versioned.Decode[Order](OrderConfigMap, text, orderVersion)
}
