package gang

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// The history has the first ending and the latest few. Fewer still keep their pod.
const (
	latestEndings = 7
	latestKept    = 2
)

// History says how attempts failed, timed out or were preempted, from the first.
// It is shared between versions of a record, and so never changed in place.
type History []Ending

// Ending is the end of an attempt, or the crash of a member that was then replaced.
type Ending struct {
	Attempt int    `json:"attempt"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`

	// The rest names the log that speaks for it: the culprit's, or else that of the lowest rank.
	Culprit   bool      `json:"culprit,omitempty"`
	Rank      int       `json:"rank"`
	Pod       string    `json:"pod"`
	UID       types.UID `json:"uid"`
	Container string    `json:"container,omitempty"`
	// Log is the end of that log, as the kubelet reported it. It is the workload's own text, and not plain.
	Log string `json:"log,omitempty"`
}

// With is the history with one more ending.
func (h History) With(e Ending) History {
	if len(h) > latestEndings {
		return slices.Concat(h[:1], h[len(h)-latestEndings+1:], History{e})
	}
	return slices.Concat(h, History{e})
}

// Keeps reports whether a pod is to stay for the sake of its log.
func (h History) Keeps(pod types.UID) bool {
	for i, e := range h {
		if e.UID == pod && (i == 0 || i >= len(h)-latestKept) {
			return true
		}
	}
	return false
}

// HasCulprit is false for a pod that was only in the wrong place. Its log says no more than any other.
func (f *Failure) HasCulprit() bool {
	return f.Reason == ReasonMemberFailed || f.Reason == ReasonStartTimeout
}

// historyOf is that of a record which has none stored: its one failure, if that was a pod's own.
func historyOf(f *Failure) History {
	if f == nil || f.Pod == "" || !f.HasCulprit() {
		return nil
	}
	return History{{Attempt: f.Attempt, Reason: f.Reason, Message: f.Message, Culprit: true, Rank: f.Rank, Pod: f.Pod, UID: f.UID, Container: f.Container}}
}
