package offline

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/textfile"
)

// Document is one object of a file.
type Document struct {
	metav1.TypeMeta
	File string
	// Line is where the object, or the List that holds it, starts.
	Line int
	JSON []byte
}

// Read splits a file into objects with kubectl's own decoder, so that `no` and 0400 mean what they will in the cluster.
func Read(file string, r io.Reader) ([]Document, error) {
	documents, err := read(r)
	if err != nil {
		return nil, errors.New(gang.PlainText(err.Error(), 300))
	}
	for i := range documents {
		documents[i].File = file
	}
	return documents, nil
}

func read(r io.Reader) (documents []Document, err error) {
	text, err := textfile.Read(r, textfile.MaxYAMLBytes)
	if err != nil {
		return nil, err
	}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for linesBefore := 0; ; {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		objects, err := decode(part, linesBefore)
		if err != nil {
			return nil, err
		}
		documents = append(documents, objects...)
		linesBefore += bytes.Count(part, []byte("\n")) + 1 // The reader drops the --- that ends a part.
	}
}

// decode reads the text between two lines of ---.
func decode(part []byte, linesBefore int) (documents []Document, err error) {
	line := linesBefore + 1
	// Only this parser knows lines. What is malformed is for kubectl's decoder to say.
	if tree := new(yaml.Node); yaml.Unmarshal(part, tree) == nil && len(tree.Content) > 0 {
		line = linesBefore + tree.Content[0].Line
		if err := checkKeys(tree, linesBefore); err != nil {
			return nil, err
		}
	}
	for decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(part), len(part)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("the document from line %d: %w", linesBefore+1, err)
		}
		objects, err := flatten(Document{Line: line, JSON: value})
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		documents = append(documents, objects...)
	}
}

// checkKeys names the line of two slips that JSON would hide: a key written
// twice, and a value of Muster's that needs quotes.
func checkKeys(node *yaml.Node, linesBefore int) error {
	seen := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode {
			key, value, line := child.Value, node.Content[i+1], linesBefore+child.Line
			if first, twice := seen[key]; twice && key != "<<" {
				return fmt.Errorf("line %d: %s is already set on line %d: keep one", line, gang.Quote(key), first)
			}
			seen[key] = line
			if tag := value.ShortTag(); strings.HasPrefix(key, gang.Prefix) && (tag == "!!int" || tag == "!!float" || tag == "!!bool") && key != string(gang.Marker) {
				return fmt.Errorf("line %d: labels and annotations are text: write %s: %s", line, key, gang.Quote(value.Value))
			}
		}
		if err := checkKeys(child, linesBefore); err != nil {
			return err
		}
	}
	return nil
}

// flatten opens Lists and arrays. The items of a JobList, as the API sends it, have no kind of their own.
func flatten(value Document) ([]Document, error) {
	var head struct {
		metav1.TypeMeta
		Items json.RawMessage `json:"items"`
	}
	var inherited metav1.TypeMeta
	switch {
	case len(value.JSON) == 0 || string(value.JSON) == "null":
		return nil, nil
	case value.JSON[0] == '[':
		head.Items = value.JSON
	case value.JSON[0] != '{' || kjson.UnmarshalCaseSensitivePreserveInts(value.JSON, &head) != nil:
		return nil, errors.New("expected a Kubernetes object, with apiVersion and kind")
	case strings.HasSuffix(head.Kind, "List") && head.Items != nil:
		inherited = metav1.TypeMeta{APIVersion: head.APIVersion, Kind: strings.TrimSuffix(head.Kind, "List")}
	default:
		value.APIVersion, value.Kind = cmp.Or(head.APIVersion, value.APIVersion), cmp.Or(head.Kind, value.Kind)
		if value.APIVersion == "" || value.Kind == "" {
			return nil, errors.New("the object needs both apiVersion and kind")
		}
		return []Document{value}, nil
	}
	var items []json.RawMessage
	if json.Unmarshal(head.Items, &items) != nil {
		return nil, errors.New("items is not a list")
	}
	var documents []Document
	for i, item := range items {
		objects, err := flatten(Document{TypeMeta: inherited, Line: value.Line, JSON: item})
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		documents = append(documents, objects...)
	}
	return documents, nil
}
