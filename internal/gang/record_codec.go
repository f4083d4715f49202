package gang

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// RecordVersion is the format that this build reads and writes.
const RecordVersion = "1"

// ErrNewerRecord is returned for a format that only a later release knows.
var ErrNewerRecord = errors.New("the record was written by a newer Muster")

// IsRecord reports whether a ConfigMap is a record of Muster's.
func IsRecord(cm *corev1.ConfigMap) bool {
	name := cm.Data["gang"]
	return cm.Labels[LabelManagedBy] == Manager && name != "" && cm.Name == RecordName(name)
}

// jsonKey is a key of the ConfigMap that holds a field as JSON.
type jsonKey struct {
	name    string
	field   any
	present bool
}

func (r *Record) jsonKeys() []jsonKey {
	return []jsonKey{
		{"size", &r.Size, true}, {"attempt", &r.Attempt, true}, {"restarts", &r.Restarts, true}, {"state", &r.State, true},
		{"position", &r.Position, r.Position > 0}, {"demand", &r.Demand, len(r.Demand) > 0}, {"failure", &r.Failure, r.Failure != nil},
		{"history", &r.History, len(r.History) > 0},
	}
}

// Encode gives the data of the record's ConfigMap. Equal records give equal data.
func (r *Record) Encode() (map[string]string, error) {
	data := map[string]string{"version": RecordVersion, "gang": r.Gang, "phase": string(r.Phase), "reason": string(r.Reason), "message": r.Message}
	if !r.NextStart.IsZero() {
		data["next-start"] = r.NextStart.UTC().Format(time.RFC3339)
	}
	if r.Progress != "" {
		data["progress"] = r.Progress
	}
	maps.Copy(data, r.Values)
	for _, key := range r.jsonKeys() {
		if text, err := json.Marshal(key.field); err != nil {
			return nil, fmt.Errorf("record key %s: %w", key.name, err)
		} else if key.present {
			data[key.name] = string(text)
		}
	}
	return data, nil
}

// DecodeRecord reads the data of a record's ConfigMap.
func DecodeRecord(data map[string]string) (*Record, error) {
	if version, err := strconv.Atoi(data["version"]); err != nil || version < 1 {
		return nil, fmt.Errorf("record key version: %q is no format version", data["version"])
	} else if data["version"] != RecordVersion {
		return nil, fmt.Errorf("%w, in format %d", ErrNewerRecord, version)
	}
	r := &Record{Gang: data["gang"], Phase: Phase(data["phase"]), Reason: Reason(data["reason"]), Message: data["message"], Progress: data["progress"]}
	if !slices.Contains(Phases(), r.Phase) {
		return nil, fmt.Errorf("record key phase: %q is no phase", r.Phase)
	}
	for key, value := range data {
		if strings.HasPrefix(key, ValuePrefix) {
			if r.Values == nil {
				r.Values = Values{}
			}
			r.Values[key] = value
		}
	}
	for _, key := range r.jsonKeys() {
		if text, ok := data[key.name]; ok {
			if err := json.Unmarshal([]byte(text), key.field); err != nil {
				return nil, fmt.Errorf("record key %s: %w", key.name, err)
			}
		}
	}
	if r.History == nil {
		r.History = historyOf(r.Failure)
	}
	if text, ok := data["next-start"]; ok {
		if err := r.NextStart.UnmarshalText([]byte(text)); err != nil {
			return nil, fmt.Errorf("record key next-start: %w", err)
		}
	}
	return r, nil
}
