package manifests

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/muster/muster/internal/textfile"
)

// values is a tree as Helm has it. values.schema.json is its type.
type values = map[string]any

// overrides merges the operator's values in Helm's order. Helm's own function
// for this also fetches URLs, and would link its registry client.
func (o Options) overrides() (values, error) {
	merged := values{}
	for _, file := range o.Files {
		some, err := readValues(file.Data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		merged = loader.MergeMaps(merged, some)
	}
	for _, flag := range []struct {
		name  string
		lines []string
		parse func(string, values) error
	}{
		{"--set-json", o.SetJSON, parseJSONInto},
		{"--set", o.Set, strvals.ParseInto},
		{"--set-string", o.SetString, strvals.ParseIntoString},
		{"--set-file", o.SetFile, parseFileInto},
		{"--set-literal", o.SetLiteral, strvals.ParseLiteralInto},
	} {
		for _, line := range flag.lines {
			if err := flag.parse(line, merged); err != nil {
				return nil, fmt.Errorf("%s %q: %w", flag.name, line, err)
			}
		}
	}
	return merged, nil
}

func readValues(data []byte) (values, error) {
	text, err := textfile.Read(bytes.NewReader(data), textfile.MaxYAMLBytes)
	if err != nil {
		return nil, err
	}
	return loader.LoadValues(strings.NewReader(text))
}

// parseJSONInto takes both forms of --set-json: key=JSON, and a whole object.
func parseJSONInto(line string, into values) error {
	if !strings.HasPrefix(strings.TrimSpace(line), "{") {
		return strvals.ParseJSON(line, into)
	}
	object, err := loader.LoadValues(strings.NewReader(line))
	maps.Copy(into, loader.MergeMaps(into, object))
	return err
}

func parseFileInto(line string, into values) error {
	return strvals.ParseIntoFile(line, into, func(path []rune) (any, error) {
		data, err := os.ReadFile(string(path))
		if err != nil {
			return nil, err
		}
		return textfile.Read(bytes.NewReader(data), textfile.MaxYAMLBytes)
	})
}
