package gang

import "time"

// AttemptEnded is the message of the line that the leader logs for each finished attempt.
const AttemptEnded = "Attempt ended"

// AttemptLine is that line's field "attempt". muster simulate reads it back.
type AttemptLine struct {
	Namespace string `json:"namespace"`
	Gang      string `json:"gang"`
	Team      string `json:"team"`
	Run       string `json:"run"`
	Number    int    `json:"number"`
	// Reason is why it ended. It is empty if the gang was deleted.
	Reason       Reason    `json:"reason,omitempty"`
	Submitted    time.Time `json:"submitted"`
	Started      time.Time `json:"started"`
	Seconds      float64   `json:"seconds"`
	LimitSeconds float64   `json:"limitSeconds,omitempty"`
	Pods         int       `json:"pods"`
	GPUs         int64     `json:"gpus"`
	Priority     int32     `json:"priority"`
}
