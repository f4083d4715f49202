package schedconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/muster/muster/internal/textfile"
)

// file is a configuration as the operator saved it.
type file struct {
	isJSON    bool
	documents []*yaml.RNode
	// root is the document to edit, and before what it meant when it was read.
	root   *yaml.RNode
	before schedulerv1.KubeSchedulerConfiguration
}

func parseFile(r io.Reader) (*file, error) {
	text, err := textfile.Read(r, textfile.MaxYAMLBytes)
	if err != nil {
		return nil, err
	}
	f := &file{isJSON: json.Valid([]byte(text))}
	if f.documents, err = parseDocuments(text, f.isJSON); err != nil {
		return nil, err
	}
	if f.root, err = findConfiguration(f.documents); err != nil {
		return nil, err
	}
	// This also finds repeated keys, and aliases that contain themselves, on which DeAnchor would not end.
	asJSON, err := f.root.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(asJSON, &f.before); err != nil {
		return nil, err
	}
	if f.before.APIVersion != apiVersion {
		return nil, fmt.Errorf("apiVersion is %q: expected %s", f.before.APIVersion, apiVersion)
	}
	// kube-scheduler would take a file that starts with a brace for JSON.
	f.root.YNode().Style = 0
	return f, f.root.DeAnchor()
}

func parseDocuments(text string, isJSON bool) (documents []*yaml.RNode, err error) {
	if isJSON {
		document, err := yaml.ConvertJSONToYamlNode(text)
		return []*yaml.RNode{document}, err
	}
	// Without a last line end the parser would tie a last comment to the line above it.
	for decoder := yaml.NewDecoder(strings.NewReader(strings.TrimSuffix(text, "\n") + "\n")); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, yaml.NewRNode(&document))
	}
}

func findConfiguration(documents []*yaml.RNode) (found *yaml.RNode, err error) {
	for _, document := range documents {
		switch {
		case document.YNode().Kind != yaml.MappingNode:
		case document.GetKind() == "ConfigMap" && len(documents) == 1:
			return nil, fmt.Errorf("this is a ConfigMap: pass the %s that it holds", kind)
		case document.GetKind() == kind && found != nil:
			return nil, fmt.Errorf("line %d: a second %s", document.YNode().Line, kind)
		case document.GetKind() == kind:
			found = document
		}
	}
	if found == nil {
		return nil, fmt.Errorf("found no document with kind: %s", kind)
	}
	return found, nil
}

// section returns the list or mapping under a key of the root, made if it is missing or empty.
func (f *file) section(key string, kind yaml.Kind) *yaml.RNode {
	field := f.root.Field(key)
	if field == nil {
		root := f.root.YNode()
		root.Content = append(root.Content, yaml.NewStringRNode(key).YNode(), &yaml.Node{})
		field = f.root.Field(key)
	}
	if value := field.Value.YNode(); len(value.Content) == 0 {
		field.Key.YNode().LineComment += value.LineComment
		*value = yaml.Node{Kind: kind}
	}
	return field.Value
}

// encode writes the file in the format that it came in.
func (f *file) encode() ([]byte, error) {
	if f.isJSON {
		data, err := json.MarshalIndent(f.root, "", "  ")
		return append(data, '\n'), err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	for _, document := range f.documents {
		if err := encoder.Encode(document.Document()); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}
