package manifests

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/gang"
)

// values is a tree as Helm has it. values.schema.json is its type.
type values = map[string]any

// values lays the operator's values over the chart's, and checks the result.
func (o Options) values() (values, error) {
	given := values{}
	for _, file := range o.Files {
		if err := readValues(file.Data, given); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	for _, flag := range []struct {
		name  string
		lines []string
		parse scalarParser
	}{{"--set", o.Set, typed}, {"--set-string", o.SetString, verbatim}, {"--set-file", o.SetFile, fileContents}} {
		for _, line := range flag.lines {
			if err := assign(given, line, flag.parse); err != nil {
				return nil, fmt.Errorf("%s %q: %w", flag.name, line, err)
			}
		}
	}
	var all values
	if err := decodeChartFile("values.yaml", &all); err != nil {
		return nil, err
	}
	overlay(all, given)
	dropNulls(all)
	return all, checkSchema(all)
}

// readValues lays each document of a file over into.
func readValues(data []byte, into values) error {
	text := transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop))
	documents := utilyaml.NewYAMLReader(bufio.NewReader(text))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var tree any
		if err := yaml.UnmarshalStrict(document, &tree); err != nil {
			return err
		}
		if mapping, ok := tree.(values); ok {
			overlay(into, mapping)
		} else if tree != nil {
			return errors.New("expected a mapping of values, such as replicas: 2")
		}
	}
}

// overlay merges mappings and replaces all else.
func overlay(base, top values) {
	for key, value := range top {
		under, wasMapping := base[key].(values)
		if over, isMapping := value.(values); isMapping && wasMapping {
			overlay(under, over)
		} else {
			base[key] = value
		}
	}
}

// dropNulls applies Helm's rule that null removes a default.
func dropNulls(tree values) {
	for key, value := range tree {
		if mapping, ok := value.(values); ok {
			dropNulls(mapping)
		} else if value == nil {
			delete(tree, key)
		}
	}
}

func checkSchema(tree values) error {
	const name = "values.schema.json"
	var document any
	if err := decodeChartFile(name, &document); err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(name, document); err != nil {
		return err
	}
	schema, err := compiler.Compile(name)
	if err != nil {
		return err
	}
	err = schema.Validate(tree)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		problems := explain(invalid)
		slices.Sort(problems)
		return fmt.Errorf("wrong values:\n  %s", strings.Join(problems, "\n  "))
	}
	return err
}

// explain names each wrong value as --set would.
func explain(e *jsonschema.ValidationError) (problems []string) {
	for _, cause := range e.Causes {
		problems = append(problems, explain(cause)...)
	}
	report := func(why string, key ...string) {
		name := strings.Join(slices.Concat(e.InstanceLocation, key), ".")
		problems = append(problems, gang.PlainText(name, 100)+": "+gang.PlainText(why, 200))
	}
	switch k := e.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		for _, key := range k.Properties {
			report("no such value (`muster manifests --show-values` lists them)", key)
		}
	case *kind.Required:
		for _, key := range k.Missing {
			report("must have a value", key)
		}
	default:
		if len(e.Causes) == 0 {
			report(k.LocalizedString(message.NewPrinter(language.English)))
		}
	}
	return problems
}

// DefaultValues is the chart's values.yaml, with its comments.
func DefaultValues() (string, error) { return chartFiles{}.Get("values.yaml") }
