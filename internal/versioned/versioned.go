// Package versioned reads what a leader keeps as JSON in the ConfigMaps of Muster's namespace.
package versioned

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// ErrNewer is for a text that must not be overwritten.
var ErrNewer = errors.New("it was written by a later version of Muster")

// Decode reads the text of a ConfigMap, whose field "version" must not be above the newest that the caller knows.
// It gives the zero value for an empty text, and with any error.
func Decode[T any](configMap, text string, newest int) (value T, err error) {
	var header struct {
		Version int `json:"version"`
	}
	data := []byte(cmp.Or(text, "{}"))
	if err = json.Unmarshal(data, &header); header.Version > newest {
		err = ErrNewer
	}
	if err = cmp.Or(err, json.Unmarshal(data, &value)); err != nil {
		return *new(T), fmt.Errorf("ConfigMap %s: %w", configMap, err)
	}
	return value, nil
}
