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

// Encode gives the data of the record's ConfigMap. Equal records give equal data.
func (r *Record) Encode() (map[string]string, error) {
	data := map[string]string{
		"version":  RecordVersion,
		"gang":     r.Gang,
		"phase":    string(r.Phase),
		"reason":   string(r.Reason),
		"message":  r.Message,
		"size":     strconv.Itoa(r.Size),
		"attempt":  strconv.Itoa(r.Attempt),
		"restarts": strconv.Itoa(r.Restarts),
	}
	if r.Position > 0 {
		data["position"] = strconv.Itoa(r.Position)
	}
	if !r.NextStart.IsZero() {
		data["next-start"] = r.NextStart.UTC().Format(time.RFC3339)
	}
	if r.Progress != "" {
		data["progress"] = r.Progress
	}
	maps.Copy(data, r.Values)
	err := putJSON(data, "state", r.State)
	if len(r.Demand) > 0 {
		err = errors.Join(err, putJSON(data, "demand", r.Demand))
	}
	if r.Failure != nil {
		err = errors.Join(err, putJSON(data, "failure", r.Failure))
	}
	return data, err
}

// DecodeRecord reads the data of a record's ConfigMap.
func DecodeRecord(data map[string]string) (*Record, error) {
	if version, err := strconv.Atoi(data["version"]); err != nil || version < 1 {
		return nil, fmt.Errorf("record key version: %q is no format version", data["version"])
	} else if data["version"] != RecordVersion {
		return nil, fmt.Errorf("%w, in format %d", ErrNewerRecord, version)
	}
	r := &Record{
		Gang:     data["gang"],
		Phase:    Phase(data["phase"]),
		Reason:   Reason(data["reason"]),
		Message:  data["message"],
		Progress: data["progress"],
	}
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
	err := errors.Join(
		getJSON(data, "size", &r.Size),
		getJSON(data, "attempt", &r.Attempt),
		getJSON(data, "restarts", &r.Restarts),
		getJSON(data, "position", &r.Position),
		getJSON(data, "demand", &r.Demand),
		getJSON(data, "failure", &r.Failure),
		getJSON(data, "state", &r.State),
	)
	if text, ok := data["next-start"]; ok {
		if bad := r.NextStart.UnmarshalText([]byte(text)); bad != nil {
			err = errors.Join(err, fmt.Errorf("record key next-start: %w", bad))
		}
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func putJSON[T any](data map[string]string, key string, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("record key %s: %w", key, err)
	}
	data[key] = string(text)
	return nil
}

func getJSON[T any](data map[string]string, key string, into *T) error {
	text, ok := data[key]
	if !ok {
		return nil
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return fmt.Errorf("record key %s: %w", key, err)
	}
	return nil
}
